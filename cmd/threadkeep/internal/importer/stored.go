package importer

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"io"
	"time"

	"github.com/threadkeep/threadkeep/cmd/threadkeep/internal/transcript"
	"github.com/threadkeep/threadkeep/internal/cleantext"
)

// numberDrift is how far from its expected value the number in a deleted message's id is looked for.
const numberDrift = 8

// storedMessage is what recognises a message that the server has, or had.
type storedMessage struct {
	externalID string
	// key is its contentKey. It is empty if the message was deleted.
	key       string
	createdAt time.Time
	system    bool
	// Of a deleted message only the hash of its id is left. If that id was derived, its number is likely one of these.
	externalHash [sha256.Size]byte
	numbers      []int64
}

// storedState is what has become of a message on the server.
type storedState struct {
	key                       string
	hasParts, edited, deleted bool
}

// storedLog holds those of a chat's messages that an import can have written: the ones with an external id.
type storedLog struct {
	// byHash has them all, by the hash of that id.
	byHash map[[sha256.Size]byte]storedState
	// messages has those with text, and the deleted ones.
	messages []storedMessage
	// These give places in messages.
	byKey   map[string][]int
	byID    map[string]int
	deleted map[[sha256.Size]byte]int

	lastSeq int64
	// headSeq is nil if the head is the last message.
	headSeq *int64
	headID  string
	// lastNumber is the number that a derived id would have at lastSeq.
	lastNumber int64
}

// contentKey is the same for a message wherever it stands in a file.
func contentKey(m transcript.Message) string {
	if derived, ok := transcript.ParseDerivedID(m.ID); ok {
		return derived.Digest
	}
	return transcript.Digest(m.ID, string(m.Role), cleantext.String(m.Text))
}

// readLogs reads chats from their export, which alone tells of their deleted messages.
func (s *storedChats) readLogs(ctx context.Context, chats []*storedChat) error {
	var externalIDs []string
	for _, chat := range chats {
		externalIDs = append(externalIDs, chat.externalID)
		chat.log = &storedLog{
			byHash: map[[sha256.Size]byte]storedState{}, byKey: map[string][]int{}, byID: map[string]int{}, deleted: map[[sha256.Size]byte]int{},
		}
	}
	export, out := io.Pipe()
	defer export.Close()
	go func() { out.CloseWithError(s.api.ExportChats(ctx, s.whose, externalIDs, out)) }()

	var chat *storedChat
	for decoder := json.NewDecoder(export); ; {
		var record exportRecord
		switch err := decoder.Decode(&record); {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return err
		case record.Type == "chat":
			if chat = s.byID[record.ExternalID]; chat != nil {
				chat.log.headSeq = record.HeadSeq
			}
		case record.Seq > 0 && chat != nil:
			chat.log.add(record)
		}
	}
}

// exportRecord is a chat, a message or a deletedMessage of an export.
type exportRecord struct {
	Type         string
	ID, Kind     string
	Seq          int64
	HeadSeq      *int64
	ExternalID   string
	ExternalHash []byte
	Role         transcript.Role
	Content      struct {
		Text  string
		Parts []struct{}
	}
	CreatedAt, EditedAt time.Time
}

func (l *storedLog) add(record exportRecord) {
	l.lastSeq = record.Seq
	if record.Kind == "message" && (l.headSeq == nil || *l.headSeq == record.Seq) {
		l.headID = record.ID
	}
	place := len(l.messages)
	switch {
	case len(record.ExternalHash) == sha256.Size:
		l.lastNumber++
		m := storedMessage{externalHash: [sha256.Size]byte(record.ExternalHash), numbers: []int64{record.Seq}}
		for drift := range int64(numberDrift) {
			m.numbers = append(m.numbers, l.lastNumber+drift, l.lastNumber-drift-1)
		}
		l.messages, l.deleted[m.externalHash] = append(l.messages, m), place
		l.byHash[m.externalHash] = storedState{deleted: true}
	case record.ExternalID == "":
		l.lastNumber++
	default:
		key := contentKey(transcript.Message{ID: record.ExternalID, Role: record.Role, Text: record.Content.Text})
		l.byHash[sha256.Sum256([]byte(record.ExternalID))] = storedState{
			key: key, hasParts: len(record.Content.Parts) > 0, edited: !record.EditedAt.IsZero(),
		}
		if record.Role == transcript.Tool || record.Content.Text == "" && len(record.Content.Parts) > 0 {
			return
		}
		l.messages = append(l.messages, storedMessage{
			externalID: record.ExternalID, key: key, createdAt: record.CreatedAt, system: record.Role == transcript.System,
		})
		l.byKey[key], l.byID[record.ExternalID] = append(l.byKey[key], place), place
		derived, _ := transcript.ParseDerivedID(record.ExternalID)
		l.lastNumber = cmp.Or(derived.Number, l.lastNumber+1)
	}
}
