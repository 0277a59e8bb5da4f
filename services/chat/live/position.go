package live

import (
	"cmp"
	"fmt"
	"hash/crc32"
	"strconv"

	"github.com/threadkeep/threadkeep/internal/apperr"
	"github.com/threadkeep/threadkeep/services/chat/domain"
)

// Position is how far a stream has come. Each event carries it, so that a client can go on from there.
type Position struct {
	// Seq covers new messages, Revision what happened to older ones, and Step the steps of turns.
	Seq, Revision, Step int64
	// Settings is a checksum of what a patch of the chat can change.
	Settings uint32
	// InTurn is true from a turn's first step until its outcome.
	InTurn bool
}

const positionFormat = "%d-%d-%d-%d-%t"

func (p Position) String() string {
	return fmt.Sprintf(positionFormat, p.Seq, p.Revision, p.Step, p.Settings, p.InTurn)
}

// Start says where a stream begins. With neither field set, that is now.
type Start struct {
	AfterSeq *int64
	// EventID is a Position, or a bare seq.
	EventID string
}

func (s Start) position(chat domain.Chat) (Position, error) {
	p := Position{Seq: *cmp.Or(s.AfterSeq, &chat.LastSeq), Revision: chat.Revision, Settings: settingsOf(chat)}
	field := "afterSeq"
	if s.EventID != "" {
		field = "Last-Event-ID"
		_, _ = fmt.Sscanf(s.EventID, positionFormat, &p.Seq, &p.Revision, &p.Step, &p.Settings, &p.InTurn)
		if s.EventID != p.String() && s.EventID != strconv.FormatInt(p.Seq, 10) {
			return p, apperr.Field(field, "must be the id of an event")
		}
	}
	if p.Seq < 0 || p.Seq > chat.LastSeq || p.Revision > chat.Revision {
		return p, apperr.Field(field, "lies outside the chat, whose last seq is %d", chat.LastSeq)
	}
	return p, nil
}

func settingsOf(chat domain.Chat) uint32 {
	settings := fmt.Appendf(nil, "%q %s %t %d %t %s %q", chat.Title, chat.Metadata, chat.Memory, chat.WindowAfterSeq, chat.Shared, chat.Role, chat.Pins)
	return crc32.ChecksumIEEE(settings)
}
