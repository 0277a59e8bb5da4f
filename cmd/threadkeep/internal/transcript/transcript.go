// Package transcript is what the histories of other programs are read into, with the pieces that
// their formats share. The formats are in exports and logs, and reader chooses among them.
package transcript

import (
	"encoding/json"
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
