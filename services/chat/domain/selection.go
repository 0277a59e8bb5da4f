package domain

import (
	"slices"

	access "github.com/threadkeep/threadkeep/services/access/domain"
)

// ChatTarget names a chat, which counts as missing unless its owner, or its agent and a participant, are within Binding.
type ChatTarget struct {
	ChatID  string
	Binding access.Filter
	// Restricted is true for a key that may sit in the user's browser. To it, a chat that its user has deleted is missing,
	// and its changes spare the operator's pins and directives.
	Restricted bool
	// Needs is the right that a change needs. Reading ignores it.
	Needs Right
}

// Needing returns the target for a change that needs a right.
func (t ChatTarget) Needing(right Right) ChatTarget {
	t.Needs = right
	return t
}

// MayChange reports whether the target's caller may edit a message. A
// key of the chat's own user may change any unless it is restricted, and a participant's only their own.
func (t ChatTarget) MayChange(chat Chat, m Draft) bool {
	user := t.Binding.UserID
	return user == "" || user == chat.UserID && !t.Restricted || m.Kind == KindMessage && chat.AuthorOf(m) == user
}

// LogQuery asks for a chat and some selections from its log.
type LogQuery struct {
	Target     ChatTarget
	Selections []Selection
	// ChangedAfter and ChangeLimit ask for what happened to messages after a revision, oldest first.
	ChangedAfter int64
	ChangeLimit  int
}

// Log answers a LogQuery.
type Log struct {
	// Found is false if the chat is missing, and then the rest is empty.
	Found bool
	Chat  Chat
	// Selected has one list for each selection. All are empty if the chat is archived.
	Selected [][]Message
	Changes  []MessageChange
}

// Selection picks messages from one chat's current branch, wherever its log is stored.
type Selection struct {
	Ascending bool
	AfterSeq  int64
	// BeforeSeq is no bound if zero.
	BeforeSeq int64
	// Kinds is every kind if empty.
	Kinds []Kind
	// Role is any if empty.
	Role Role
	// MessageID, ExternalID and ReplyToSeq, if set, pick the messages that have them.
	MessageID  string
	ExternalID string
	ReplyToSeq int64
	// Seqs, if set, picks the messages that have them.
	Seqs []int64
	// AllBranches also picks messages that are off the current branch.
	AllBranches bool
	// Window keeps only what follows the chat's WindowAfterSeq.
	Window bool
	// Instructions lifts the bounds of the branch and the window in a chat that is MovedByUser.
	Instructions bool
	// Recallable keeps only what Chat.Recalls.
	Recallable bool
	// Events widens Recallable to the events that the index holds.
	Events bool
	// Restricted keeps only what a restricted key may see.
	Restricted bool
	Limit      int
	// MaxBytes, if set, ends the selection with the message that brings it to that size.
	MaxBytes int
	// FirstChars, if set, cuts each text to that length and leaves out the parts.
	FirstChars int
}

// Matches is the selection's filter, for logs that no database can filter.
func (s Selection) Matches(chat Chat, m Message) bool {
	inView := (s.AllBranches || !m.OffBranch) && (!s.Window || m.Seq > chat.WindowAfterSeq)
	return m.Seq > s.AfterSeq &&
		(inView || s.Instructions && chat.MovedByUser) &&
		(len(s.Seqs) == 0 || slices.Contains(s.Seqs, m.Seq)) &&
		(s.BeforeSeq == 0 || m.Seq < s.BeforeSeq) &&
		(len(s.Kinds) == 0 || slices.Contains(s.Kinds, m.Kind)) &&
		(s.Role == "" || m.Role == s.Role) &&
		(s.MessageID == "" || m.ID == s.MessageID) &&
		(s.ExternalID == "" || m.ExternalID == s.ExternalID) &&
		(s.ReplyToSeq == 0 || m.ReplyToSeq == s.ReplyToSeq) &&
		(!s.Restricted || !m.HiddenFromUser()) &&
		(!s.Recallable || chat.Recalls(m) || s.Events && chat.IndexesEvent(m))
}

// Full reports whether messages reach one of the selection's limits, so that more may follow.
func (s Selection) Full(messages []Message) bool {
	size := 0
	for _, m := range messages {
		size += m.Size()
	}
	return s.Reached(len(messages), size)
}

// Reached reports whether so many messages of such a size reach one of the limits.
func (s Selection) Reached(count, size int) bool {
	return count >= s.Limit || s.MaxBytes > 0 && size >= s.MaxBytes
}

// TargetOf names a chat as a caller may reach it.
func TargetOf(caller access.Caller, chatID string) ChatTarget {
	return ChatTarget{ChatID: chatID, Binding: caller.Binding(), Restricted: caller.Restricted()}
}
