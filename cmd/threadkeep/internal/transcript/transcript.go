// Package transcript is what the histories of other programs are read into, with the pieces that
// their formats share. The formats are in exports and logs, and reader chooses among them.
package transcript

import (
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/threadkeep/threadkeep/internal/msgformat"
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
	// Whole is true if one record holds all of the conversation.
	Whole bool
}

// Role says who spoke.
type Role string

// The roles.
const (
	User      Role = "user"
	Assistant Role = "assistant"
	System    Role = "system"
	Tool      Role = "tool"
)

// Message is something that was said or done. Its ID is unique within its chat.
// If the input gives none, that of a message with text is a [DerivedID].
type Message struct {
	ID       string
	Role     Role
	Name     string
	Text     string
	Metadata json.RawMessage
	// CreatedAt is zero if the input does not say.
	CreatedAt time.Time

	// Parts is nil unless there is reasoning, a call or a result. The text is then among them.
	Parts    []Part
	Original *msgformat.Original
	// Follows is the ID of its parent, or empty for a new start. If nil, it follows the message before it.
	Follows *string
	// OffBranch is true if it is not on the branch that the input marks as current.
	OffBranch bool
}

// HasText is false for a message that has only reasoning, calls or results.
func (m Message) HasText() bool { return strings.TrimSpace(m.Text) != "" }

// Size is about the bytes that the message takes.
func (m Message) Size() int {
	size := len(m.Text) + len(m.Metadata)
	for _, part := range m.Parts {
		size += len(part.Text) + len(part.Arguments) + len(part.Result)
	}
	if m.Original != nil {
		size += len(m.Original.JSON)
	}
	return size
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
	SkipTool         Reason = "tool calls and reasoning that are sealed or of an unknown shape"
	SkipHidden       Reason = "hidden from the conversation"
	SkipOversize     Reason = "the ends of tool calls, results and reasoning past 3 MiB in a message"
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
