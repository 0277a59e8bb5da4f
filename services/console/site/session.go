package site

import (
	"crypto/rand"
	"errors"
	"net"
	"net/http"
	"net/url"
	"path"
	"strings"
	"sync"
	"time"

	"github.com/threadkeep/threadkeep/pkg/client"
)

const sessionLife = 30 * 24 * time.Hour

// keyCookie holds the API key itself, so that every replica can serve every
// visitor, and revoking the key signs them out.
func (r *Request) keyCookie(key string, life time.Duration) *http.Cookie {
	// Browsers share cookies between ports, and two installations may run side by side.
	name := "threadkeep_key"
	if _, port, err := net.SplitHostPort(r.In.Host); err == nil {
		name += "_" + port
	}
	return &http.Cookie{
		Name: name, Value: url.QueryEscape(key), Path: Root, MaxAge: int(life.Seconds()),
		HttpOnly: true, SameSite: http.SameSiteLaxMode,
		Secure: r.In.TLS != nil || r.In.Header.Get("X-Forwarded-Proto") == "https" || strings.HasPrefix(r.In.Header.Get("Origin"), "https:"),
	}
}

func (r *Request) useKey(key string) (err error) {
	if key == "" || strings.ContainsFunc(key, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return errSignedOut
	}
	r.API = client.New(r.APIURL(), key)
	r.Identity, err = r.API.Identity(r.Ctx())
	return err
}

func signedIn(handle func(*Request) error) func(*Request) error {
	return func(r *Request) error {
		cookie, err := r.In.Cookie(r.keyCookie("", 0).Name)
		if err != nil {
			return errSignedOut
		}
		key, _ := url.QueryUnescape(cookie.Value) // A broken one is empty, and is refused.
		if err := r.useKey(key); err != nil {
			return err
		}
		return handle(r)
	}
}

func (r *Request) askToSignIn() {
	to := Root + "/sign-in"
	if wanted := r.In.URL.RequestURI(); r.In.Method == http.MethodGet && wanted != Root+"/" {
		to += "?" + url.Values{"next": {wanted}}.Encode()
	}
	http.Redirect(r.Out, r.In, to, http.StatusSeeOther)
}

// localPage returns the address if it is one of the console's, and else the
// first page, so that no link can send a visitor to another site.
func localPage(address string) string {
	parsed, err := url.Parse(address)
	if err != nil || !strings.HasPrefix(address, Root+"/") || !strings.HasPrefix(path.Clean(parsed.Path), Root) || strings.Contains(address, `\`) {
		return Root + "/"
	}
	return address
}

type signInPage struct{ Next, Problem string }

func (r *Request) renderSignIn(status int, problem string) error {
	return r.Render(status, "sign-in", Layout{Title: "Sign in", Main: signInPage{r.Field("next"), problem}})
}

func showSignIn(r *Request) error { return r.renderSignIn(http.StatusOK, "") }

func signIn(r *Request) error { return r.startSession(strings.TrimSpace(r.In.PostForm.Get("key"))) }

func (r *Request) startSession(key string) error {
	switch err := r.useKey(key); {
	case errors.Is(err, client.ErrUnauthorized):
		return r.renderSignIn(http.StatusUnauthorized, "That key is unknown, revoked or expired.")
	case errors.Is(err, client.ErrForbidden):
		return r.renderSignIn(http.StatusForbidden, "The admin key reads no data. Use a tenant key or a bound key.")
	case err != nil:
		return err
	}
	http.SetCookie(r.Out, r.keyCookie(key, sessionLife))
	return r.Redirect(localPage(r.Field("next")))
}

func enterByLink(r *Request) error {
	if key, ok := r.Links.redeem(r.Field("token")); ok {
		return r.startSession(key)
	}
	// Whoever opens their link a second time is signed in already.
	if signedIn(func(r *Request) error { return r.Redirect(Root + "/") })(r) == nil {
		return nil
	}
	return r.renderSignIn(http.StatusUnauthorized, "That link has been used or has expired. Sign in with the key instead.")
}

func signOut(r *Request) error {
	http.SetCookie(r.Out, r.keyCookie("", -time.Second))
	return r.Redirect(Root + "/sign-in")
}

const linkLife = 24 * time.Hour

// SignInLinks are links that sign in once, so that a key never stands in a URL
// or a browser's history. They live in this process's memory alone.
type SignInLinks struct{ byToken sync.Map }

type signInLink struct {
	key     string
	expires time.Time
}

// NewSignInLinks returns an empty set of links.
func NewSignInLinks() *SignInLinks { return &SignInLinks{} }

// Mint returns the path of a link that signs in with the key.
func (l *SignInLinks) Mint(key string) string {
	token := rand.Text()
	l.byToken.Store(token, signInLink{key, time.Now().Add(linkLife)})
	return Root + "/enter?token=" + token
}

func (l *SignInLinks) redeem(token string) (key string, ok bool) {
	stored, _ := l.byToken.LoadAndDelete(token)
	link, ok := stored.(signInLink)
	return link.key, ok && time.Now().Before(link.expires)
}
