package sink

import (
	"crypto/ecdsa"
	"fmt"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"github.com/coreos/go-oidc/v3/oidc/oidctest"

	"github.com/a2apush/a2apush/test/bench/child"
)

const (
	// Audience is what the JWTs of [Service.Issue] are for.
	Audience = "agents"

	issuerKeyID = "benchmark"
)

// issuer is an OIDC provider. It shares the receiver's first address, which spares a process.
type issuer struct {
	oidctest.Server
	url string
	key *ecdsa.PrivateKey
}

func (i *issuer) start(url string, key *ecdsa.PrivateKey) {
	i.url, i.key = url, key
	i.PublicKeys = []oidctest.PublicKey{{PublicKey: key.Public(), KeyID: issuerKeyID, Algorithm: oidc.ES256}}
	i.SetIssuer(url)
}

// Issue returns a caller's JWT, whose issuer is the receiver's first URL.
func (s *Service) Issue(_ child.None, jwt *string) error {
	claims := fmt.Sprintf(`{"iss":%q,"aud":%q,"sub":"caller","exp":%d}`, s.issuer.url, Audience, time.Now().Add(time.Hour).Unix())
	*jwt = oidctest.SignIDToken(s.issuer.key, issuerKeyID, oidc.ES256, claims)
	return nil
}
