// Package proof checks that an agent controls a host or a domain, in any of five ways.
//
// A [Checker] makes one check and keeps no state. The [Verifier] stores each agent's proofs, limits
// how often they are checked, and checks each verified one daily. A proof's status, the hosts that
// its agent owns by it, and the push that tells of a change are one commit.
//
// Every lookup and request goes through the egress guard, and no redirect is followed.
package proof

import (
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/a2apush/a2apush/internal/egress"
)

// checkTimeout bounds a whole check, however many requests it takes.
const checkTimeout = 10 * time.Second

// Method is a way of proving control.
type Method string

// The methods.
const (
	DNS            Method = "dns"              // a TXT record holds the secret
	MCPRegistryKey Method = "mcp_registry_key" // a key in a TXT record signs the nonce
	WellKnown      Method = "well_known"       // a file on the host holds the secret
	A2ACallback    Method = "a2a_callback"     // the A2A agent shows that it knows the secret
	MCPCallback    Method = "mcp_callback"     // an MCP tool shows that it knows the secret
)

// Methods lists every method.
var Methods = []Method{DNS, MCPRegistryKey, WellKnown, A2ACallback, MCPCallback}

// ParseMethod reads a method's name, in any letter case.
func ParseMethod(name string) (Method, error) {
	method := Method(strings.ReplaceAll(strings.ToLower(strings.TrimSpace(name)), "-", "_"))
	if !slices.Contains(Methods, method) {
		return "", fmt.Errorf("must be one of %v", Methods)
	}
	return method, nil
}

// OfDomain reports whether the method proves a domain with its subdomains, and not one host.
func (m Method) OfDomain() bool { return m == DNS || m == MCPRegistryKey }

// Proof is all that a check needs. The caller stores it, with Secret sealed.
type Proof struct {
	ID     string
	Method Method
	// Target is the domain or the URL that a check asks.
	Target string
	// Subject is the normalized domain or host that the proof is about. The first pass of an
	// [A2ACallback] sets it to the host that answered, which need not be the card's.
	Subject string
	Secret  string
	// Nonce is what an [MCPRegistryKey] proof signs. Callbacks get a new one at each check.
	Nonce string
	// Pin is what the first pass rested on, and later checks must find again: the key that
	// signed an [MCPRegistryKey] proof, or the host that answered an [A2ACallback].
	Pin string
}

// Attempt is what one check is given besides the proof.
type Attempt struct {
	// Signature is needed until an [MCPRegistryKey] proof has passed once.
	Signature string
	// Admit, if set, is asked once about each host before any HTTP request to it, unless the host
	// is under AllowPrivate. A card can name anyone's host, so this is the place for a rate limit
	// by host. Its error ends the check and is returned as it is.
	Admit func(ctx context.Context, host string) error
}

// Checker starts and checks proofs. It is safe for concurrent use.
type Checker struct {
	egress *egress.Client
}

// NewChecker returns a checker that reaches out through client.
func NewChecker(client *egress.Client) *Checker { return &Checker{egress: client} }

// Start returns a proof with a new secret, without using the network. An error says what is
// wrong with the method or the target, in words for the agent.
func (c *Checker) Start(id string, method Method, target string) (Proof, error) {
	method, err := ParseMethod(string(method))
	if err != nil {
		return Proof{}, err
	}
	p := Proof{ID: id, Method: method, Secret: randomText()}
	if p.Target, p.Subject, err = c.parseTarget(method, strings.TrimSpace(target)); err != nil {
		return Proof{}, err
	}
	if method == MCPRegistryKey {
		p.Nonce = randomText()
	}
	return p, nil
}

// Check tries a proof, and returns it as it must be stored if it passes. The error is a
// [*Failure], unless it is that of ctx or of [Attempt.Admit], or the egress client was closed.
func (c *Checker) Check(ctx context.Context, p Proof, attempt Attempt) (Proof, error) {
	limited, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	run := &check{egress: c.egress, proof: p, attempt: attempt}
	var err error
	switch p.Method {
	case DNS:
		err = run.txtSecret(limited)
	case MCPRegistryKey:
		err = run.registryKey(limited)
	case WellKnown:
		err = run.wellKnownFile(limited)
	case A2ACallback:
		err = run.askAgent(limited)
	case MCPCallback:
		err = run.callTool(limited)
	default:
		_, err = ParseMethod("")
	}
	var unreachable *egress.Error
	switch {
	case err == nil:
		return run.proof, nil
	case ctx.Err() != nil:
		return p, ctx.Err()
	case errors.As(err, &unreachable) && unreachable.Reason == egress.Overloaded:
		return p, errOverloaded
	case errors.As(err, &unreachable) && !errors.Is(err, context.Canceled):
		return p, egressFailure(unreachable)
	}
	return p, err
}

// Answer returns the "hmac" with which a callback answers a nonce.
func Answer(secret, nonce string) (string, error) {
	key, err := base64.RawURLEncoding.DecodeString(secret)
	if err != nil || len(key) == 0 {
		return "", errors.New("a proof's secret must be unpadded base64url")
	}
	mac := hmac.New(sha256.New, key)
	mac.Write([]byte(nonce))
	return base64.RawURLEncoding.EncodeToString(mac.Sum(nil)), nil
}

func randomText() string {
	random := make([]byte, 32)
	rand.Read(random)
	return base64.RawURLEncoding.EncodeToString(random)
}
