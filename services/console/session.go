package console

import (
	"errors"
	"net"
	"net/http"
	"net/url"
	"path"
	"strings"
	"time"

	"github.com/threadkeep/threadkeep/pkg/client"
)

const sessionLife = 30 * 24 * time.Hour

// keyCookie holds the API key itself, so that every replica can serve every
// visitor, and revoking the key signs them out.
func (v *visit) keyCookie(key string, life time.Duration) *http.Cookie {
	// Browsers share cookies between ports, and two installations may run side by side.
	name := "threadkeep_key"
	if _, port, err := net.SplitHostPort(v.r.Host); err == nil {
		name += "_" + port
	}
	return &http.Cookie{
		Name: name, Value: url.QueryEscape(key), Path: root, MaxAge: int(life.Seconds()),
		HttpOnly: true, SameSite: http.SameSiteLaxMode,
		Secure: v.r.TLS != nil || v.r.Header.Get("X-Forwarded-Proto") == "https" || strings.HasPrefix(v.r.Header.Get("Origin"), "https:"),
	}
}

func (v *visit) useKey(key string) (err error) {
	if key == "" || strings.ContainsFunc(key, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return errSignedOut
	}
	v.api = client.New(v.apiURL(), key)
	v.identity, err = v.api.Identity(v.ctx())
	return err
}

func signedIn(handle func(*visit) error) func(*visit) error {
	return func(v *visit) error {
		cookie, err := v.r.Cookie(v.keyCookie("", 0).Name)
		if err != nil {
			return errSignedOut
		}
		key, _ := url.QueryUnescape(cookie.Value) // A broken one is empty, and is refused.
		if err := v.useKey(key); err != nil {
			return err
		}
		return handle(v)
	}
}

func (v *visit) askToSignIn() {
	to := root + "/sign-in"
	if wanted := v.r.URL.RequestURI(); v.r.Method == http.MethodGet && wanted != root+"/" {
		to += "?" + url.Values{"next": {wanted}}.Encode()
	}
	http.Redirect(v.w, v.r, to, http.StatusSeeOther)
}

// localPage returns the address if it is one of the console's, and else the
// first page, so that no link can send a visitor to another site.
func localPage(address string) string {
	parsed, err := url.Parse(address)
	if err != nil || !strings.HasPrefix(address, root+"/") || !strings.HasPrefix(path.Clean(parsed.Path), root) || strings.Contains(address, `\`) {
		return root + "/"
	}
	return address
}

type signInPage struct{ Next, Problem string }

func (v *visit) renderSignIn(status int, problem string) error {
	return v.render(status, "sign-in", frame{Title: "Sign in", Main: signInPage{v.field("next"), problem}})
}

func showSignIn(v *visit) error { return v.renderSignIn(http.StatusOK, "") }

func signIn(v *visit) error { return v.startSession(strings.TrimSpace(v.r.PostForm.Get("key"))) }

func (v *visit) startSession(key string) error {
	switch err := v.useKey(key); {
	case errors.Is(err, client.ErrUnauthorized):
		return v.renderSignIn(http.StatusUnauthorized, "That key is unknown, revoked or expired.")
	case errors.Is(err, client.ErrForbidden):
		return v.renderSignIn(http.StatusForbidden, "The admin key reads no data. Use a tenant key or a bound key.")
	case err != nil:
		return err
	}
	http.SetCookie(v.w, v.keyCookie(key, sessionLife))
	return v.redirect(localPage(v.field("next")))
}

func enterByLink(v *visit) error {
	if key, ok := v.links.redeem(v.field("token")); ok {
		return v.startSession(key)
	}
	// Whoever opens their link a second time is signed in already.
	if signedIn(func(v *visit) error { return v.redirect(root + "/") })(v) == nil {
		return nil
	}
	return v.renderSignIn(http.StatusUnauthorized, "That link has been used or has expired. Sign in with the key instead.")
}

func signOut(v *visit) error {
	http.SetCookie(v.w, v.keyCookie("", -time.Second))
	return v.redirect(root + "/sign-in")
}
