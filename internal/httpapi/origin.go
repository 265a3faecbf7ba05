package httpapi

import (
	"net/http"
	"net/netip"
	"net/url"
	"path"
	"strings"

	"github.com/a2apush/a2apush/internal/apierr"
)

// RefuseForeignOrigins keeps web pages from using a visitor's browser to register, or to reach MCP,
// on a server that only the visitor can reach. Other requests with a credential pass, since their
// routes refuse one that a page has made up.
func RefuseForeignOrigins(next http.Handler, publicURL string) http.Handler {
	public, _ := url.Parse(publicURL) // the server has checked it
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		origin := r.Header.Get("Origin")
		exposed := r.Method == http.MethodPost && (r.Header.Get("Authorization") == "" || isAlwaysChecked(r.URL.Path))
		if origin != "" && exposed && !isOwnOrigin(origin, public, r) {
			Refuse(w, apierr.New(http.StatusForbidden, "foreign_origin", "this request comes from another site's page: its Origin must be the server's --public-url"))
			return
		}
		next.ServeHTTP(w, r)
	})
}

// isAlwaysChecked names the routes at which a credential is no excuse: MCP demands the check, and
// registration does not look at the credential.
func isAlwaysChecked(route string) bool {
	route = path.Clean(route)
	return route == "/mcp" || route == "/v1/agents/register"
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
