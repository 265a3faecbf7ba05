package conformance

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/lestrrat-go/jwx/v2/jwa"
	"github.com/lestrrat-go/jwx/v2/jwk"
	"github.com/lestrrat-go/jwx/v2/jws"
)

const (
	jwtHeader  = "X-DoubleAgent-Signature"
	hmacHeader = "X-Digit-Signature"
	// signatureLife is how long either kind of signature is good for.
	signatureLife = 5 * time.Minute
	clockSkew     = time.Minute
)

var signingKeys = &scenario[jwk.Set]{func(t *trial) jwk.Set {
	r := t.do(request{method: http.MethodGet, url: t.serverURL("/.well-known/jwks.json")})
	keys, err := jwk.Parse(r.answer.body)
	if r.status != http.StatusOK || err != nil {
		t.fail(r, "got %s and no JWKS", r)
	}
	return keys
}}

// endpointPath matches the JSON-RPC paths of an a2apush server, and captures a proxy's prefix.
var endpointPath = regexp.MustCompile(`^(.*)/a2a(/[^/]*)?$`)

// serverURL returns the URL of one of an a2apush server's routes, which all lie beside its endpoint.
func (t *trial) serverURL(path string) string {
	base := origin(t.target)
	if match := endpointPath.FindStringSubmatch(strings.TrimPrefix(t.endpoint, base)); match != nil {
		base += match[1]
	}
	return base + path
}

// expectJWT verifies a delivery as its receiver would, and returns the claims.
func (t *trial) expectJWT(d delivery, hook *webhook, taskID string) value {
	token := []byte(d.header(jwtHeader))
	if len(token) == 0 {
		t.fail(d, "there is no %s", jwtHeader)
	}
	parsed, err := jws.Parse(token)
	if err != nil || len(parsed.Signatures()) != 1 {
		t.fail(d, "%s is not a JWT", jwtHeader)
	}
	keyID := parsed.Signatures()[0].ProtectedHeaders().KeyID()
	key, ok := signingKeys.judge(t).LookupKeyID(keyID)
	if !ok {
		t.fail(d, "the JWKS has no key %q", keyID)
	}
	payload, err := jws.Verify(token, jws.WithKey(jwa.ES256, key))
	if err != nil {
		t.fail(d, "the JWT does not verify as ES256: %v", err)
	}

	claims, digest := value(payload), sha256.Sum256(d.body())
	t.expectText(d, "the claim sha256", claims.text("sha256"), base64.RawURLEncoding.EncodeToString(digest[:]))
	t.expectText(d, "the claim aud", claims.text("aud"), hook.url)
	t.expectText(d, "the claim task_id", claims.text("task_id"), taskID)
	if issuer := claims.text("iss") + "/"; !strings.HasPrefix(t.advertised.String(), issuer) && !strings.HasPrefix(t.endpoint, issuer) {
		t.fail(d, "the claim iss is %s, which is not the server's URL", claims.get("iss"))
	}
	if claims.text("jti") == "" {
		t.fail(d, "the claim jti is missing")
	}
	issued, expires := time.Unix(claims.number("iat"), 0), time.Unix(claims.number("exp"), 0)
	if expires.Sub(issued) != signatureLife || issued.After(d.arrived.Add(clockSkew)) || expires.Before(d.arrived) {
		t.fail(d, "iat %s and exp %s are not five minutes around the time of arrival", claims.get("iat"), claims.get("exp"))
	}
	return claims
}

// expectHMAC verifies a callback's signature as its receiver would.
func (t *trial) expectHMAC(d delivery, secret string) {
	stamp, signature, _ := strings.Cut(strings.TrimPrefix(d.header(hmacHeader), "t="), ",v1=")
	signedAt, err := strconv.ParseInt(stamp, 10, 64)
	if err != nil {
		t.fail(d, "%s is not t=SECONDS,v1=HEX", hmacHeader)
	}
	mac := hmac.New(sha256.New, []byte(secret))
	mac.Write([]byte(stamp + "."))
	mac.Write(d.body())
	if signature != hex.EncodeToString(mac.Sum(nil)) {
		t.fail(d, "%s is not the HMAC-SHA256 of the time and the body", hmacHeader)
	}
	if age := d.arrived.Sub(time.Unix(signedAt, 0)); age.Abs() > signatureLife {
		t.fail(d, "the signature is %s old", age.Round(time.Second))
	}
}
