package console

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/a2apush/a2apush/internal/apierr"
	"github.com/a2apush/a2apush/internal/db"
	"github.com/a2apush/a2apush/store"
)

const (
	sessionCookie   = "a2apush_session"
	sessionLifetime = 12 * time.Hour
	signInPath      = Root + "/sign-in"

	// signedOut holds the ends of sessions that were closed early, by session id.
	signedOut = db.Table[map[string]int64]("signed-out")
)

// session is what the cookie holds, sealed with the key that all nodes share. Signing in
// writes nothing to the store.
type session struct {
	// ID is also what every form must repeat: a page of another site cannot know it.
	ID   string `json:"id"`
	Ends int64  `json:"ends"`
}

// sessionOf returns the request's session, or nil.
func (c *Console) sessionOf(r *http.Request) (*session, error) {
	// A cookie goes to every port of a host, so another installation's may come too.
	for _, cookie := range r.CookiesNamed(sessionCookie) {
		if s := unseal[session](c, "", cookie.Value); s != nil && s.Ends > c.options.DB.Now().Unix() {
			closed, err := signedOut.Read(r.Context(), c.options.DB, store.System, "")
			if err != nil || closed != nil && (*closed)[s.ID] != 0 {
				return nil, err
			}
			return s, nil
		}
	}
	return nil, nil
}

func setCookie(w http.ResponseWriter, r *http.Request, name, value string, life time.Duration) {
	http.SetCookie(w, &http.Cookie{
		Name: name, Value: value, Path: Root, MaxAge: int(life / time.Second), HttpOnly: true,
		SameSite: http.SameSiteLaxMode, // A link in an alert has to open its page.
		// Behind a proxy that ends TLS, the browser's Origin header still shows the scheme.
		Secure: r.TLS != nil || strings.HasPrefix(r.Header.Get("Origin"), "https:"),
	})
}

// withSession leads a request that has no session to the page for signing in.
func (c *Console) withSession(handler handlerFunc) handlerFunc {
	return func(w http.ResponseWriter, r *request) (err error) {
		if r.session, err = c.sessionOf(r.Request); err != nil {
			return err
		}
		if r.session == nil {
			http.Redirect(w, r.Request, signInPath+"?"+url.Values{"back": {r.back()}}.Encode(), http.StatusSeeOther)
			return nil
		}
		return handler(w, r)
	}
}

// ownForm lets through only the forms that this session was given. Signing out does without it,
// so that it also works from a tab that was opened in an earlier session.
func ownForm(handler handlerFunc) handlerFunc {
	return func(w http.ResponseWriter, r *request) error {
		if subtle.ConstantTimeCompare([]byte(r.PostFormValue("csrf")), []byte(r.session.ID)) != 1 {
			return errForeignForm()
		}
		return handler(w, r)
	}
}

func errForeignForm() error {
	return apierr.New(http.StatusForbidden, "forbidden",
		"the form came from another site or an earlier sign-in, so nothing was changed: open the page again and repeat it")
}

type signInPage struct {
	Back    string
	Refused bool
}

func (c *Console) askForToken(w http.ResponseWriter, r *request) error {
	return render(c, w, r, http.StatusOK, "sign-in", signInPage{Back: within(r.FormValue("back"))})
}

func (c *Console) signIn(w http.ResponseWriter, r *request) error {
	if !c.admin.Authorized(r.Request, r.PostFormValue("token")) {
		return render(c, w, r, http.StatusForbidden, "sign-in", signInPage{r.back(), true})
	}
	next := session{rand.Text(), c.options.DB.Now().Add(sessionLifetime).Unix()}
	// Signing in from a second tab prolongs the session, so that the first tab's forms still work
	// and one sign-out ends both cookies.
	if current, _ := c.sessionOf(r.Request); current != nil {
		next.ID = current.ID
	}
	sealed, err := seal(c, "", next)
	if err != nil {
		return err
	}
	setCookie(w, r.Request, sessionCookie, sealed, sessionLifetime)
	http.Redirect(w, r.Request, r.back(), http.StatusSeeOther)
	return nil
}

func (c *Console) signOut(w http.ResponseWriter, r *request) error {
	if err := c.end(r.Context(), r.session); err != nil {
		return err
	}
	setCookie(w, r.Request, sessionCookie, "", -time.Second)
	http.Redirect(w, r.Request, signInPath, http.StatusSeeOther)
	return nil
}

// end makes every node refuse a session, and so any copy of its cookie.
func (c *Console) end(ctx context.Context, s *session) error {
	return c.options.DB.Update(ctx, store.System, func(tx *db.Tx) error {
		tx.AllowWhenFull()
		closed := map[string]int64{s.ID: tx.Now().Add(sessionLifetime).Unix()} // Its latest cookie ends by then.
		for id, ends := range *signedOut.GetOrZero(tx, "") {
			if ends > tx.Now().Unix() {
				closed[id] = ends
			}
		}
		signedOut.Put(tx, "", &closed)
		return nil
	})
}
