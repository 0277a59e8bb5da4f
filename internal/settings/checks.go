package settings

import (
	"fmt"
	"net/url"
	"slices"
	"strings"
)

// minSecretLength keeps guessable tokens out of production.
const minSecretLength = 16

// CheckURL returns a problem if a set variable is not a URL with one of the
// schemes. It never repeats the value, which may hold a password.
func CheckURL(name, value string, schemes ...string) []string {
	if value == "" {
		return nil
	}
	if parsed, err := url.Parse(value); err == nil && slices.Contains(schemes, parsed.Scheme) {
		return nil
	}
	return []string{fmt.Sprintf("%s must be a URL that starts with %s://", name, strings.Join(schemes, ":// or "))}
}

// CheckSecret returns a problem if a set variable is too short to be a secret.
func CheckSecret(name, value string) []string {
	if value == "" || len(value) >= minSecretLength {
		return nil
	}
	return []string{fmt.Sprintf("%s must be at least %d characters long", name, minSecretLength)}
}
