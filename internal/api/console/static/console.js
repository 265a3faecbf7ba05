// Every page works without this script. It keeps a hasty press from acting, copies a token, and
// keeps the pages that have [data-live] current.
const content = document.querySelector("#content");
const offline = document.querySelector("#offline");
const sending = () => document.body.classList.contains("sending");

// The second click of a double click may land on what the first one put there.
addEventListener("click", (click) => {
  if (click.detail > 1 && click.target.closest("button")) click.preventDefault();
});

// One form is sent at a time. The wait ends, because the operator may have stopped the page.
addEventListener("submit", (submit) => {
  if (sending()) return submit.preventDefault();
  document.body.classList.add("sending");
  setTimeout(() => document.body.classList.remove("sending"), 5000);
});

// The Back button can bring a page back from memory, as it was.
addEventListener("pageshow", (show) => show.persisted && location.reload());

document.querySelector("#copy")?.addEventListener("click", ({ target }) => {
  document.querySelector("#token").select();
  // Unlike navigator.clipboard, this also works on a console that is served over plain HTTP.
  if (document.execCommand("copy")) target.textContent = "Copied";
  target.focus();
});

// A dry run's buttons act on the filter that was counted, so they go when the filter is edited.
document.querySelector(".filter")?.addEventListener("input", () => document.querySelector("#dry-run")?.setAttribute("hidden", ""));

const purpose = (node) => [node.nodeName, ...["id", "formaction", "commandfor"].map((name) => node.getAttribute?.(name))].join();

// update changes only what differs, so that focus, selection and scrolling stay. A button that
// would do something else is replaced, and so loses the focus.
function update(shown, fresh) {
  if (purpose(shown) != purpose(fresh)) return shown.replaceWith(fresh);
  if (shown.nodeType != Node.ELEMENT_NODE) {
    if (shown.data != fresh.data) shown.data = fresh.data;
    return;
  }
  for (const name of shown.getAttributeNames()) if (name != "open" && !fresh.hasAttribute(name)) shown.removeAttribute(name);
  for (const { name, value } of fresh.attributes) if (shown.getAttribute(name) != value) shown.setAttribute(name, value);
  const [old, children] = [[...shown.childNodes], [...fresh.childNodes]];
  children.forEach((child, i) => (old[i] ? update(old[i], child) : shown.append(child)));
  for (const child of old.slice(children.length)) child.remove();
}

const busy = () => document.hidden || sending() || document.querySelector("dialog[open]");
const buttons = () => [...content.querySelectorAll("button")].map((button) => purpose(button) + button.offsetTop).join();

async function refresh() {
  const answer = await fetch(location.href, { headers: { "X-Refresh": "1" }, signal: AbortSignal.timeout(10_000) });
  if (answer.redirected) return location.reload(); // The session has ended, or the list has become shorter.
  if (answer.status >= 500) throw new Error(answer.statusText);
  const fresh = new DOMParser().parseFromString(await answer.text(), "text/html");
  if (busy()) return;
  const before = buttons();
  for (const part of ["#content", "#sections"]) update(document.querySelector(part), fresh.querySelector(part));
  // Buttons that have just moved under the pointer take no press for a moment.
  if (buttons() != before) content.animate({ pointerEvents: ["none", "none"] }, 500);
}

// The first look comes early, because what an action started has often ended by then.
for (let wait = 500; content.querySelector("[data-live]"); wait = 2000) {
  await new Promise((resolve) => setTimeout(resolve, wait));
  if (busy()) continue;
  offline.hidden = await refresh().then(() => true, () => false);
}
