package transcript

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/threadkeep/threadkeep/internal/shorten"
)

var derivedForm = regexp.MustCompile(`^(\d{1,15})-([0-9a-f]{20})$`)

// A DerivedID stands in where the input gives a message no id. The number keeps
// two equal messages apart; the digest keeps a rewritten file from hiding a new one.
type DerivedID struct {
	Number int64
	Digest string
}

func (d DerivedID) String() string { return strconv.FormatInt(d.Number, 10) + "-" + d.Digest }

// ParseDerivedID reports whether an id is a [DerivedID], and returns its parts.
func ParseDerivedID(id string) (DerivedID, bool) {
	parts := derivedForm.FindStringSubmatch(id)
	if parts == nil {
		return DerivedID{}, false
	}
	number, err := strconv.ParseInt(parts[1], 10, 64)
	return DerivedID{number, parts[2]}, err == nil
}

// DeriveID returns the [DerivedID] of a message at a position.
func DeriveID(position int, parts ...string) string {
	return DerivedID{int64(position), Digest(parts...)}.String()
}

// Digest is a short hash of some texts. Stored ids hold it, so it cannot change.
func Digest(parts ...string) string {
	hash := sha256.New()
	for _, part := range parts {
		fmt.Fprintf(hash, "%d:%s", len(part), part)
	}
	return hex.EncodeToString(hash.Sum(nil)[:10])
}

// fitID shortens an id that is too long for the store, keeping it distinct.
func fitID(id string) string {
	if utf8.RuneCountInString(id) <= maxIDChars {
		return id
	}
	tail := "-" + Digest(id)
	return shorten.Start(id, maxIDChars-len(tail)) + tail
}

var extensions = regexp.MustCompile(`(?i)(\.(jsonl|ndjson|json|txt|gz|zst))+$`)

// NameWithoutExtension is what a chat is called if only its file names it.
func NameWithoutExtension(name string) string {
	return extensions.ReplaceAllString(name[strings.LastIndexAny(name, `/\`)+1:], "")
}
