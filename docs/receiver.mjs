// A webhook for a2apush, with no dependencies. It answers both challenges, verifies both
// signatures and drops duplicates. It needs only fetch and WebCrypto.
//
// Run it with Node 20 or later, and it prints each push as a line of JSON:
//
//   ISSUER=https://push.example.com WEBHOOK_URL=https://agent.example.com/hook \
//   NOTIFICATION_TOKEN=... TASK_ID=... node receiver.mjs
//
// Or import createReceiver. receiving.md lists the settings.

const WINDOW_S = 300;
const CLOCK_SKEW_S = 60;
const REFETCH_MS = 60_000;
const KEYS_LIFETIME_MS = 600_000;
const FETCH_TIMEOUT_MS = 3_000;
const MAX_BODY = 16 << 20;
const REMEMBER = 100_000;
const JWT_CHALLENGE = 'doubleagent.webhook.verify';
const HMAC_CHALLENGE = 'digit.challenge';

class Refusal extends Error {
  constructor(status, reason) {
    super(reason);
    this.status = status;
  }
}

function demand(condition, status, reason) {
  if (!condition) throw new Refusal(status, reason);
}

const utf8 = (text) => new TextEncoder().encode(text);
const sha256 = async (bytes) => new Uint8Array(await crypto.subtle.digest('SHA-256', bytes));

function decodeBase64url(text) {
  const binary = atob(text.replaceAll('-', '+').replaceAll('_', '/'));
  return Uint8Array.from(binary, (character) => character.charCodeAt(0));
}

function parseObject(bytes) {
  try {
    return Object(JSON.parse(new TextDecoder().decode(bytes)));
  } catch {
    throw new Refusal(400, 'the body is not JSON');
  }
}

// Digests have one length and every byte is visited, so the time taken tells nothing.
async function matchesSecret(given, expected) {
  const [left, right] = [await sha256(utf8(given ?? '')), await sha256(utf8(expected))];
  let difference = 0;
  for (let i = 0; i < left.length; i++) difference |= left[i] ^ right[i];
  return difference === 0;
}

async function readBody(request) {
  const chunks = [];
  let size = 0;
  for await (const chunk of request.body?.values({ preventCancel: true }) ?? []) {
    size += chunk.length;
    demand(size <= MAX_BODY, 413, `the body is larger than ${MAX_BODY} bytes`);
    chunks.push(chunk);
  }
  return new Uint8Array(await new Blob(chunks).arrayBuffer());
}

// The object that holds the ids: inside a 1.0 body, or the bare Task of 0.3.
const eventOf = (body) => body.task ?? body.statusUpdate ?? body.artifactUpdate ?? body.message ?? body;

// Returns a lookup of the issuer's keys by id. Once it has keys, it fetches at most once a minute.
function keyFinder(url) {
  let keys = new Map();
  let [fetchedAt, triedAt, failed, fetching] = [0, 0, false, null];

  async function refetch() {
    triedAt = Date.now();
    try {
      const response = await fetch(url, { signal: AbortSignal.timeout(FETCH_TIMEOUT_MS) });
      if (!response.ok) throw new Error(`HTTP ${response.status}`);
      const fresh = new Map();
      for (const jwk of (await response.json()).keys.filter((key) => key.crv === 'P-256')) {
        fresh.set(jwk.kid, await crypto.subtle.importKey('jwk', jwk, { name: 'ECDSA', namedCurve: 'P-256' }, false, ['verify']));
      }
      [keys, fetchedAt, failed] = [fresh, triedAt, false];
    } catch (error) {
      console.error(`cannot fetch ${url}: ${error.message}`);
      failed = true;
    }
  }

  return async (kid) => {
    if (!keys.has(kid) || Date.now() - fetchedAt >= KEYS_LIFETIME_MS) {
      if (keys.size === 0 || Date.now() - triedAt >= REFETCH_MS) fetching ??= refetch().finally(() => (fetching = null));
      await fetching;
    }
    demand(keys.has(kid) || !failed, 503, "the issuer's keys could not be fetched");
    demand(keys.has(kid), 401, "the issuer does not publish the JWT's key");
    return keys.get(kid);
  };
}

function splitJWT(token) {
  try {
    const parts = token.split('.');
    const [header, claims, signature] = parts.map(decodeBase64url);
    const { alg, kid, crit } = parseObject(header);
    if (parts.length === 3 && alg === 'ES256' && crit === undefined) {
      return { kid, claims: parseObject(claims), signature, signed: utf8(`${parts[0]}.${parts[1]}`) };
    }
  } catch {
    // Refused below.
  }
  throw new Refusal(401, 'the signature header is malformed');
}

async function verifyJWT(request, settings, findKey) {
  const token = request.headers.get('X-A2A-Notification-Token') ?? request.headers.get('A2A-Notification-Token');
  demand(await matchesSecret(token, settings.token), 401, 'the notification token is wrong');
  const { kid, claims, signature, signed } = splitJWT(request.headers.get('X-DoubleAgent-Signature'));
  const authentic = await crypto.subtle.verify({ name: 'ECDSA', hash: 'SHA-256' }, await findKey(kid), signature, signed);
  demand(authentic, 401, 'the signature does not match');

  const bytes = await readBody(request);
  const now = Date.now() / 1000;
  demand(String(decodeBase64url(claims.sha256 ?? '')) === String(await sha256(bytes)), 401, 'the signature does not match');
  demand(claims.iss === settings.issuer, 401, 'the JWT has another issuer');
  demand(claims.aud === settings.url, 401, 'the JWT has another audience');
  demand(claims.iat - CLOCK_SKEW_S <= now && now < Math.min(claims.exp, claims.iat + WINDOW_S), 401, 'the signature is stale');

  const body = parseObject(bytes);
  const event = eventOf(body);
  demand((body.task_id ?? event.taskId ?? event.id ?? claims.task_id) === claims.task_id, 403, 'the body and the JWT name different tasks');
  demand(body.type !== HMAC_CHALLENGE, 400, 'the challenge has the wrong kind of signature');
  checkTask(settings, claims.task_id, body);
  return { verifiedBy: 'jwt', eventId: claims.jti, taskId: claims.task_id, sequence: claims.seq, body };
}

async function verifyHMAC(request, settings) {
  const [, timestamp, hex] = /^t=(\d+), ?v1=([0-9a-f]{64})$/i.exec(request.headers.get('X-Digit-Signature')) ?? [];
  demand(hex, 401, 'the signature header is malformed');
  const bytes = await readBody(request);
  const key = await crypto.subtle.importKey('raw', utf8(settings.secret), { name: 'HMAC', hash: 'SHA-256' }, false, ['verify']);
  const signature = Uint8Array.from(hex.match(/../g), (pair) => parseInt(pair, 16));
  const signed = await new Blob([`${timestamp}.`, bytes]).arrayBuffer();
  demand(await crypto.subtle.verify('HMAC', key, signature, signed), 401, 'the signature does not match');
  demand(Math.abs(Date.now() / 1000 - Number(timestamp)) <= WINDOW_S, 401, 'the signature is stale');

  const body = parseObject(bytes);
  demand(body.type !== JWT_CHALLENGE, 400, 'the challenge has the wrong kind of signature');
  const push = { verifiedBy: 'hmac', eventId: body.eventId, sequence: Number(request.headers.get('X-Push-Sequence')), body };
  if (body.type) return push; // A challenge or a plain callback, neither of which has a task.

  const bearer = /^Bearer +(.*)$/i.exec(request.headers.get('Authorization'))?.[1];
  demand(await matchesSecret(bearer, settings.secret), 401, 'the Bearer secret is wrong');
  const event = eventOf(body);
  const taskId = event.taskId ?? event.id;
  checkTask(settings, taskId, body);
  return { ...push, eventId: event.metadata?.eventId, taskId };
}

function checkTask({ taskIds, contextId }, taskId, body) {
  demand(taskId && (taskIds.includes(taskId) || taskIds.includes('*')), 403, 'this webhook does not expect the task');
  demand(!contextId || body.type === JWT_CHALLENGE || eventOf(body).contextId === contextId, 403, 'the task has another context id');
}

function readSettings(env) {
  const read = (name) => (env[name] ?? '').trim();
  const settings = {
    issuer: read('ISSUER').replace(/\/+$/, ''),
    url: read('WEBHOOK_URL'),
    token: read('NOTIFICATION_TOKEN'),
    secret: read('CALLBACK_SECRET'),
    taskIds: read('TASK_ID').split(/[\s,]+/).filter(Boolean),
    contextId: read('CONTEXT_ID'),
  };
  if (!settings.issuer && !settings.secret) throw new Error('set ISSUER for JWT pushes, or CALLBACK_SECRET for HMAC pushes');
  const missing = ['WEBHOOK_URL', 'NOTIFICATION_TOKEN', 'TASK_ID'].filter((name) => settings.issuer && !read(name));
  if (missing.length > 0) throw new Error(`ISSUER also needs ${missing.join(' and ')}`);
  return settings;
}

/**
 * Returns a handler from a Request to a Response. onPush is awaited for each new, verified push:
 * { verifiedBy, eventId, taskId, sequence, attempt, body }. If it throws, the push is sent again.
 */
export function createReceiver(env, onPush) {
  const settings = readSettings(env);
  const findKey = keyFinder(`${settings.issuer}/.well-known/jwks.json`);
  // A duplicate shares the outcome of the attempt being handled. Failures are not kept.
  const outcomes = new Map();

  function handleOnce(push) {
    const key = `${push.taskId} ${push.eventId}`;
    if (!outcomes.has(key)) {
      const outcome = Promise.resolve(push).then(onPush).then(() => {});
      outcome.catch(() => outcomes.delete(key));
      outcomes.set(key, outcome);
      if (outcomes.size > REMEMBER) outcomes.delete(outcomes.keys().next().value);
    }
    return outcomes.get(key);
  }

  function verify(request) {
    demand(request.method === 'POST', 405, 'a push is a POST');
    if (settings.issuer && request.headers.has('X-DoubleAgent-Signature')) return verifyJWT(request, settings, findKey);
    demand(settings.secret && request.headers.has('X-Digit-Signature'), 401, 'the request has no signature that this webhook verifies');
    return verifyHMAC(request, settings);
  }

  return async (request) => {
    try {
      const push = await verify(request);
      if ([JWT_CHALLENGE, HMAC_CHALLENGE].includes(push.body.type)) return Response.json({ challenge: push.body.challenge });
      demand(push.eventId, 400, 'the push has no event id');
      await handleOnce({ ...push, attempt: Number(request.headers.get('X-Push-Attempt')) });
      return new Response(null, { status: 204 });
    } catch (error) {
      if (error instanceof Refusal) return new Response(error.message, { status: error.status });
      console.error(error);
      return new Response('the push could not be handled', { status: 500 });
    }
  };
}

const printPush = (push) => console.log(JSON.stringify(push));

let worker;
// The entry point of runtimes that call fetch(request, env).
export default { fetch: (request, env) => (worker ??= createReceiver(env, printPush))(request) };

async function serveIfMain({ argv, env }) {
  // The names are computed so that bundlers for other runtimes do not look for these modules.
  const [fs, http, url] = await Promise.all(['fs', 'http', 'url'].map((name) => import(`node:${name}`)));
  if (!fs.existsSync(argv[1]) || fs.realpathSync(argv[1]) !== url.fileURLToPath(import.meta.url)) return;

  const receive = createReceiver(env, printPush);
  const server = http.createServer(async (incoming, outgoing) => {
    const init = incoming.method === 'POST' ? { method: 'POST', headers: incoming.headers, body: incoming, duplex: 'half' } : {};
    const response = await receive(new Request('http://localhost/', init));
    const text = await response.text();
    if (!response.ok) console.error(`refused with ${response.status}: ${text}`);
    // A refused request may have an unread body, so its connection is not used again.
    outgoing.writeHead(response.status, { ...Object.fromEntries(response.headers), ...(!response.ok && { connection: 'close' }) }).end(text);
  });
  const host = env.LISTEN_HOST || '127.0.0.1';
  server.listen(Number(env.PORT || 9000), host, () => console.error(`listening on http://${host}:${server.address().port}`));
}

if (globalThis.process?.argv?.[1]) {
  serveIfMain(process).catch((error) => {
    console.error(error.message);
    process.exitCode = 2;
  });
}
