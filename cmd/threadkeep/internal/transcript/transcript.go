// Package transcript reads the chat histories of other programs. It detects
// the format, and holds one conversation in memory at most.
package transcript

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"time"
)

// Chat is one conversation. Reading the same input again gives the same ids.
type Chat struct {
	ID        string
	Title     string
	CreatedAt time.Time
	// NoMemory marks a chat that its user kept out of memory.
	NoMemory bool
	// Unnamed is true if the input does not name the chat. Its ID is then made from
	// the file's name or its first message, which another conversation may share.
	Unnamed bool
	// Plain is true for a plain transcript, whose ids its writer can mend.
	Plain bool
	// Alias is a second id, for a chat whose ID changes when it moves within its file.
	Alias string
}

// Role says who spoke.
type Role string

// The roles.
const (
	User      Role = "user"
	Assistant Role = "assistant"
	System    Role = "system"
)

// Message is something that was said. Its ID is unique within its chat,
// and is a [DerivedID] if the input gives none.
type Message struct {
	ID       string
	Role     Role
	Name     string
	Text     string
	Metadata json.RawMessage
	// CreatedAt is zero if the input does not say.
	CreatedAt time.Time
}

// Fact is a decision, or a note about a file.
type Fact struct {
	Key       string
	Decision  bool
	Text      string
	Details   json.RawMessage
	CreatedAt time.Time
}

// Sink receives what is read, in order. The line is where the record starts.
// An error from it ends the reading and is returned as it is.
type Sink interface {
	Message(line int, chat Chat, message Message) error
	Fact(line int, fact Fact) error
	// Export takes over an input that is one of Threadkeep's own exports, as UTF-8.
	Export(export io.Reader) error
	// Skip counts something that is left out on purpose.
	Skip(reason Reason)
}

// Reason says why something was left out.
type Reason string

// The reasons.
const (
	SkipEmpty        Reason = "without text"
	SkipTool         Reason = "tool calls, tool results and reasoning"
	SkipHidden       Reason = "hidden from the conversation"
	SkipBranch       Reason = "on a branch that was edited or regenerated"
	SkipHousekeeping Reason = "heartbeats and other housekeeping"
	SkipOther        Reason = "entries that are not conversation"
	SkipRole         Reason = "from neither the user nor the assistant"
	SkipEmptyFile    Reason = "empty files"
	SkipUnfinished   Reason = "half-written last line"
)

// Error is a fault in the input.
type Error struct {
	Line  int
	Cause error
}

func (e *Error) Error() string { return fmt.Sprintf("line %d: %v", e.Line, e.Cause) }
func (e *Error) Unwrap() error { return e.Cause }

var (
	// ErrUnknownFormat is the cause when the input is JSON, but no transcript.
	ErrUnknownFormat = errors.New("not a known format: `threadkeep import --help` lists them")
	// ErrUnknownConversation is the cause when the input looks like a transcript of a format that has no reader.
	ErrUnknownConversation = errors.New(`not a known format, though it seems to hold a conversation; ` +
		`write it as one {"role": ..., "content": ...} a line`)
	// ErrSeveralUsers is the cause when the input mixes the histories of different people.
	ErrSeveralUsers = errors.New("one user's memory must not get another's messages, so import each user's by themselves, with --user")
)

// Read sends the input's contents to the sink. The name is the file's, or empty
// if it has none; a plain transcript takes its chat's id from it.
//
// Each fault is an [*Error]. Where a record is a whole conversation, reading
// goes on past a bad one, and the faults are joined. Where a record is a
// message, it stops, so that a second run after a repair keeps the order.
func Read(name string, input io.Reader, sink Sink) error {
	text, err := decodeText(input)
	if err != nil {
		return &Error{Line: 1, Cause: err}
	}
	if isExport(text) {
		return sink.Export(text)
	}

	var (
		chosen format
		faults []error
		user   string
		// undecided counts the entries of a log before the one that tells its format.
		undecided int
	)
	for record, err := range records(text) {
		if errors.Is(err, errUnfinishedLine) && chosen.read != nil {
			sink.Skip(SkipUnfinished)
			break
		}
		if err == nil && chosen.read == nil {
			if chosen, err = detect(name, record.json); err == nil && chosen.read == nil {
				undecided++
				continue
			}
			for ; undecided > 0 && err == nil; undecided-- {
				sink.Skip(SkipOther)
			}
		}
		if err != nil {
			return errors.Join(append(faults, &Error{Line: record.line, Cause: err})...)
		}
		content, err := chosen.read(record.json)
		if err != nil {
			if faults = append(faults, &Error{Line: record.line, Cause: explain(err)}); chosen.wholeChats && len(faults) < maxFaults {
				continue
			}
			break
		}
		if user = cmp.Or(user, content.user); content.user != "" && content.user != user {
			cause := fmt.Errorf("the file holds both %.40q and %.40q: %w", user, content.user, ErrSeveralUsers)
			return errors.Join(append(faults, &Error{Line: record.line, Cause: cause})...)
		}
		if err := content.send(record.line, sink); err != nil {
			return errors.Join(append(faults, err)...)
		}
	}
	if undecided > 0 {
		return &Error{Line: 1, Cause: ErrUnknownFormat}
	}
	if chosen.read == nil {
		sink.Skip(SkipEmptyFile)
	}
	return errors.Join(faults...)
}

// maxFaults ends the reading of a file in which nothing is right.
const maxFaults = 50
