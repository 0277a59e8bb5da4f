// Package entityid mints and parses public ids of the form <entity>-<uuid>.
package entityid

import (
	"strings"

	"github.com/google/uuid"
)

// Entity is the prefix of an id, such as "chat".
type Entity string

// NewUUID returns a UUIDv7, which sorts by the server's time.
func NewUUID() uuid.UUID {
	// NewV7 fails only if crypto/rand does, which never returns an error.
	return uuid.Must(uuid.NewV7())
}

// New mints an id.
func (e Entity) New() string { return e.Format(NewUUID()) }

// Format returns the public id for a stored UUID.
func (e Entity) Format(id uuid.UUID) string { return string(e) + "-" + id.String() }

// Parse returns the UUID inside a public id. It accepts only the spelling that
// Format writes, so that one record never has two ids.
func (e Entity) Parse(id string) (uuid.UUID, bool) {
	parsed, err := uuid.Parse(strings.TrimPrefix(id, string(e)+"-"))
	if err != nil || e.Format(parsed) != id {
		return uuid.Nil, false
	}
	return parsed, true
}

// Among returns those of some ids that are this entity's.
func (e Entity) Among(ids []string) (own []string) {
	for _, id := range ids {
		if _, ok := e.Parse(id); ok {
			own = append(own, id)
		}
	}
	return own
}
