package console

import (
	"crypto/rand"
	"sync"
	"time"
)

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
	return root + "/enter?token=" + token
}

func (l *SignInLinks) redeem(token string) (key string, ok bool) {
	stored, _ := l.byToken.LoadAndDelete(token)
	link, ok := stored.(signInLink)
	return link.key, ok && time.Now().Before(link.expires)
}
