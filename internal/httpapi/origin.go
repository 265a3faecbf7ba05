package httpapi

import (
	"net/http"
	"net/netip"
	"net/url"
	"path"
	"strings"

	"github.com/a2apush/a2apush/internal/apierr"
)

// RefuseForeignOrigins keeps web pages from using a visitor's browser on a server that only the visitor
// can reach. Of the POSTs that come from another site, it refuses those that are exposed.
func RefuseForeignOrigins(next http.Handler, public *url.URL, exposed func(*http.Request) bool) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		origin := r.Header.Get("Origin")
		if origin != "" && r.Method == http.MethodPost && exposed(r) && !isOwnOrigin(origin, public, r) {
			Refuse(w, apierr.New(http.StatusForbidden, "foreign_origin", "this request comes from another site's page: its Origin must be the server's --public-url"))
			return
		}
		next.ServeHTTP(w, r)
	})
}

// NeedsNoCredential reports whether a page could have a request served without knowing a credential.
// It counts /mcp, for which MCP demands the check, and registration, which does not look at one.
func NeedsNoCredential(r *http.Request) bool {
	route := path.Clean(r.URL.Path)
	return r.Header.Get("Authorization") == "" || route == "/mcp" || route == "/v1/agents/register"
}

// IsLocal reports whether a URL leads to the machine on which it is used.
func IsLocal(u *url.URL) bool {
	address, _ := netip.ParseAddr(u.Hostname()) // A name is no loopback address.
	return address.IsLoopback() || strings.EqualFold(u.Hostname(), "localhost")
}

// isOwnOrigin does not trust the Host header alone: with DNS rebinding a foreign name leads here too.
func isOwnOrigin(origin string, public *url.URL, r *http.Request) bool {
	from, err := url.Parse(origin)
	if err != nil {
		return false
	}
	if strings.EqualFold(shortHost(from), shortHost(public)) {
		return from.Scheme == public.Scheme
	}
	_, notAddress := netip.ParseAddr(from.Hostname())
	return strings.EqualFold(from.Host, r.Host) && (notAddress == nil || strings.EqualFold(from.Hostname(), "localhost"))
}

// shortHost leaves out the scheme's default port, as a browser does.
func shortHost(u *url.URL) string {
	if u.Scheme == "https" {
		return strings.TrimSuffix(u.Host, ":443")
	}
	return strings.TrimSuffix(u.Host, ":80")
}
