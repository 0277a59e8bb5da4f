package domain

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/threadkeep/threadkeep/internal/gist"
)

// Digest recognises a fact without holding its text. Digests are stored, so how they are made cannot change.
type Digest [sha256.Size]byte

func digestOf(parts ...string) Digest {
	// No stored text holds a NUL, so parts cannot run into each other.
	return sha256.Sum256([]byte(strings.Join(parts, "\x00")))
}

// Fingerprint is equal for two statements if one is an exact repeat of the other.
func (s Statement) Fingerprint() Digest {
	details := canonical(s.Details)
	if details == "{}" {
		details = ""
	}
	return digestOf(string(s.Kind), s.Key, s.Text, details)
}

// Gist finds the statements that this one may reword.
func (s Statement) Gist() Digest { return digestOf(gist.Of(s.Text)) }

// Wording is equal for two statements whose texts differ only in how they name the user.
func (s Statement) Wording() Digest { return digestOf(gist.Wording(s.Text)) }

// IdentityAt tells apart the times that one thing was said.
func (s Statement) IdentityAt(createdAt time.Time) Digest {
	return digestOf(fmt.Sprintf("%x", s.Fingerprint()), createdAt.Format(time.RFC3339Nano))
}

// canonical writes compact JSON with the members of each object in order.
func canonical(value json.RawMessage) string {
	var (
		members  map[string]json.RawMessage
		elements []json.RawMessage
		parts    []string
	)
	switch {
	case json.Unmarshal(value, &members) == nil && members != nil:
		for _, name := range slices.Sorted(maps.Keys(members)) {
			parts = append(parts, fmt.Sprintf("%+q:%s", name, canonical(members[name])))
		}
		return "{" + strings.Join(parts, ",") + "}"
	case json.Unmarshal(value, &elements) == nil && elements != nil:
		for _, element := range elements {
			parts = append(parts, canonical(element))
		}
		return "[" + strings.Join(parts, ",") + "]"
	default:
		return string(value)
	}
}
