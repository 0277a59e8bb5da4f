package chatsql

import (
	"crypto/sha256"
	"encoding/binary"
	"time"

	"github.com/google/uuid"

	"github.com/threadkeep/threadkeep/internal/entityid"
)

// The entities in ids.
const (
	ChatEntity    entityid.Entity = "chat"
	MessageEntity entityid.Entity = "message"
)

// Key returns the stored form of an id. A malformed id becomes the nil UUID, which names nothing.
func Key(entity entityid.Entity, id string) [16]byte {
	parsed, _ := entity.Parse(id)
	return parsed
}

// NewKey mints the stored form of a new id.
func NewKey() [16]byte { return entityid.NewUUID() }

// PublicID is the reverse of Key.
func PublicID(entity entityid.Entity, stored [16]byte) string {
	return entity.Format(uuid.UUID(stored))
}

// Hash returns the SHA-256 of a caller's string, or nil for none.
func Hash(text string) []byte {
	if text == "" {
		return nil
	}
	sum := sha256.Sum256([]byte(text))
	return sum[:]
}

// AgentHash stands for an agent's id in each row of message.
func AgentHash(agentID string) int32 {
	sum := sha256.Sum256([]byte(agentID))
	return int32(binary.BigEndian.Uint32(sum[:]) >> 1)
}

// OrHash returns the first of two hashes that is set.
func OrHash(first, second []byte) []byte {
	if len(first) > 0 {
		return first
	}
	return second
}

// MintedAt returns the time inside a UUIDv7.
func MintedAt(id [16]byte) time.Time {
	return time.Unix(uuid.UUID(id).Time().UnixTime()).UTC()
}
