package chatpages

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"

	"github.com/threadkeep/threadkeep/pkg/client"
	"github.com/threadkeep/threadkeep/services/console/site"
)

// messagesPerPage is all that opening a chat reads, however long the chat is.
const messagesPerPage = 40

var shownKinds = []client.MessageKind{client.KindMessage, client.KindHandoffContext, client.KindFailure}

type chatPage struct {
	// Chat is zero until the first message is sent.
	Chat    client.Chat
	Entries []entry
	// Older and Newer are the addresses of the messages on either side, if there are any.
	Older, Newer string
	HandoffAgent string
	Sample       *sample
	Participants []client.Participant
	// Manages is for the chat's own user, and Writes for its members too.
	Manages, Writes bool
}

// An entry is a message and how to show it.
type entry struct {
	client.Message
	Speaker, Link string
	// Found marks the message that a link led to.
	Found bool
	// Retry is set on a chat's last entry if its turn did not finish.
	Retry       bool
	Inspectable bool
	// Degraded is what the turn had to do without.
	Degraded []string
	// Folds holds the reasoning, tool calls and results.
	Folds []fold
	// Writable is false for a viewer. Editable is for the visitor's own messages.
	Writable, Editable, Pinned, Mentioned bool
}

// Version differs whenever the entry looks different, so that the page replaces only those.
func (e entry) Version() string {
	return fmt.Sprint(e.Revision, e.Feedback, e.SiblingSeqs, e.Status, e.Retry, e.Writable, e.Pinned, e.Speaker)
}

// A branchStep says which of its alternatives a message is. Previous and Next are 0 at the ends.
type branchStep struct {
	Place, Count   int
	Previous, Next int64
}

// Branch returns nil for a message that has no alternative.
func (e entry) Branch() *branchStep {
	at := slices.Index(e.SiblingSeqs, e.Seq)
	if at < 0 {
		return nil
	}
	padded := slices.Concat([]int64{0}, e.SiblingSeqs, []int64{0})
	return &branchStep{Place: at + 1, Count: len(e.SiblingSeqs), Previous: padded[at], Next: padded[at+2]}
}

// Rated reports whether the reply has a rating.
func (e entry) Rated(rating client.Rating) bool {
	return e.Feedback != nil && e.Feedback.Rating == rating
}

func showNewChat(r *site.Request) error {
	scope, err := r.Scope()
	if err != nil {
		return err
	}
	history, err := readSample()
	if err != nil {
		return err
	}
	return r.Show("chat", site.Layout{Title: "New chat", Section: "chat", Scope: scope, Main: chatPage{Sample: history, Writes: true}})
}

// openChat reads the chat that the path names, and what the visitor may do in it.
func openChat(r *site.Request) (page chatPage, err error) {
	if page.Chat, err = r.API.GetChat(r.Ctx(), r.ID()); err != nil {
		return page, err
	}
	if page.Chat.Shared {
		participants, err := r.API.ListParticipants(r.Ctx(), page.Chat.ID)
		if err != nil {
			return page, err
		}
		page.Participants = participants.Items
	}
	visitor := r.ScopeOf(page.Chat).User
	page.Manages = visitor == page.Chat.UserID
	page.Writes = page.Manages || slices.ContainsFunc(page.Participants, func(p client.Participant) bool { return p.UserID == visitor && p.Role == client.Member })
	return page, nil
}

func showChat(r *site.Request) error {
	page, err := openChat(r)
	if err != nil {
		return err
	}
	chat, scope := page.Chat, r.ScopeOf(page.Chat)
	if page.HandoffAgent, err = handoffTarget(r, chat); err != nil {
		return err
	}
	if err := page.load(r); err != nil {
		return err
	}
	layout := site.Layout{Title: cmp.Or(chat.Title, "Untitled chat"), Section: "chat", Scope: scope, Main: page}
	if layout.Notice, layout.Working, err = readingNotice(r); err != nil {
		return err
	}
	return r.Show("chat", layout)
}

// load reads the latest messages, those before or after a position, or those around one.
func (p *chatPage) load(r *site.Request) error {
	at, before, after := r.Seq("at"), r.Seq("before"), r.Seq("after")
	if at > 0 {
		before, after = at+1, at
	}
	var messages []client.Message
	if before > 0 || after == 0 {
		older, err := r.API.ListMessages(r.Ctx(), p.Chat.ID, client.MessageQuery{Kinds: shownKinds, BeforeSeq: before, Limit: messagesPerPage})
		if err != nil {
			return err
		}
		messages = older.Items
		slices.Reverse(messages)
		if older.NextCursor != "" {
			p.Older = r.ScopeOf(p.Chat).Link("chats/"+p.Chat.ID) + "&before=" + strconv.FormatInt(messages[0].Seq, 10)
		}
	}
	if after > 0 {
		newer, err := r.API.ListMessages(r.Ctx(), p.Chat.ID, client.MessageQuery{
			Kinds: shownKinds, AfterSeq: after, Order: client.OldestFirst, Limit: messagesPerPage,
		})
		if err != nil {
			return err
		}
		messages = append(messages, newer.Items...)
		if newer.NextCursor != "" {
			p.Newer = r.ScopeOf(p.Chat).Link("chats/"+p.Chat.ID) + "&after=" + strconv.FormatInt(messages[len(messages)-1].Seq, 10)
		}
	}

	if err := describeAttachments(r, messages); err != nil {
		return err
	}
	visitor := r.ScopeOf(p.Chat).User
	reachesEnd := p.Newer == "" && (before == 0 || at > 0) && p.Chat.ActiveTurn == nil
	for i, message := range messages {
		unfinished := message.Kind == client.KindFailure || message.Status == client.MessageInterrupted
		p.Entries = append(p.Entries, entry{
			Message:     message,
			Speaker:     speakerOf(message, p.Chat),
			Link:        r.ChatAt(p.Chat.ID, message.Seq),
			Found:       message.Seq == at,
			Retry:       p.Writes && reachesEnd && i == len(messages)-1 && unfinished && message.ReplyToSeq > 0,
			Inspectable: !r.Identity.Bound() && message.Budget.Window > 0,
			Degraded:    degradedOf(message),
			Folds:       foldsOf(message.Content),
			Writable:    p.Writes,
			Editable:    p.Writes && message.Role == client.RoleUser && cmp.Or(message.AuthorID, p.Chat.UserID) == visitor,
			Pinned:      slices.Contains(p.Chat.Pins, message.ID),
			Mentioned:   slices.Contains(message.Mentions, visitor),
		})
	}
	return nil
}

func speakerOf(message client.Message, chat client.Chat) string {
	switch message.Role {
	case client.RoleUser:
		if chat.Shared {
			return message.AuthorID // A name is its writer's to choose.
		}
		return cmp.Or(message.Name, message.AuthorID, chat.UserID)
	case client.RoleAssistant:
		return cmp.Or(message.Name, chat.AgentID)
	default:
		return cmp.Or(message.Name, string(message.Role))
	}
}

func degradedOf(message client.Message) []string {
	var notes struct{ Degraded []string }
	if message.ReplyToSeq == 0 || json.Unmarshal(message.Metadata, &notes) != nil {
		return nil // Only a turn's reply has metadata of a known shape.
	}
	return notes.Degraded
}
