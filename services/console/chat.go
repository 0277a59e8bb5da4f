package console

import (
	"cmp"
	"encoding/json"
	"errors"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/threadkeep/threadkeep/pkg/client"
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
}

// An entry is a message and how to show it.
type entry struct {
	client.Message
	Speaker string
	// Found marks the message that a link led to.
	Found bool
	// Retry is set on a chat's last entry if its turn did not finish.
	Retry       bool
	Inspectable bool
	// Degraded is what the turn had to do without.
	Degraded []string
}

func chatLink(id string) string { return root + "/chats/" + url.PathEscape(id) }

func showNewChat(r *request) error {
	scope, err := r.scope()
	if err != nil {
		return err
	}
	history, err := readSample()
	if err != nil {
		return err
	}
	return r.show("chat", layout{Title: "New chat", Section: "chat", Scope: scope, Main: chatPage{Sample: history}})
}

func showChat(r *request) error {
	chat, err := r.api.GetChat(r.ctx(), r.id())
	if err != nil {
		return err
	}
	page := chatPage{Chat: chat}
	if page.HandoffAgent, err = r.handoffTarget(chat); err != nil {
		return err
	}
	if err := page.load(r); err != nil {
		return err
	}
	return r.show("chat", layout{Title: cmp.Or(chat.Title, "Untitled chat"), Section: "chat", Scope: scopeOf(chat), Main: page})
}

// load reads the latest messages, those before or after a position, or those around one.
func (p *chatPage) load(r *request) error {
	at, before, after := r.seq("at"), r.seq("before"), r.seq("after")
	if at > 0 {
		before, after = at+1, at
	}
	var messages []client.Message
	if before > 0 || after == 0 {
		older, err := r.api.ListMessages(r.ctx(), p.Chat.ID, client.MessageQuery{Kinds: shownKinds, BeforeSeq: before, Limit: messagesPerPage})
		if err != nil {
			return err
		}
		messages = older.Items
		slices.Reverse(messages)
		if older.NextCursor != "" {
			p.Older = chatLink(p.Chat.ID) + "?before=" + strconv.FormatInt(messages[0].Seq, 10)
		}
	}
	if after > 0 {
		newer, err := r.api.ListMessages(r.ctx(), p.Chat.ID, client.MessageQuery{
			Kinds: shownKinds, AfterSeq: after, Order: client.OldestFirst, Limit: messagesPerPage,
		})
		if err != nil {
			return err
		}
		messages = append(messages, newer.Items...)
		if newer.NextCursor != "" {
			p.Newer = chatLink(p.Chat.ID) + "?after=" + strconv.FormatInt(messages[len(messages)-1].Seq, 10)
		}
	}

	reachesEnd := p.Newer == "" && (before == 0 || at > 0) && p.Chat.ActiveTurn == nil
	for i, message := range messages {
		unfinished := message.Kind == client.KindFailure || message.Status == client.MessageInterrupted
		p.Entries = append(p.Entries, entry{
			Message:     message,
			Speaker:     speakerOf(message, p.Chat),
			Found:       message.Seq == at,
			Retry:       reachesEnd && i == len(messages)-1 && unfinished && message.ReplyToSeq > 0,
			Inspectable: !r.identity.Bound() && message.Budget.Window > 0,
			Degraded:    degradedOf(message),
		})
	}
	return nil
}

func speakerOf(message client.Message, chat client.Chat) string {
	switch message.Role {
	case client.RoleUser:
		return cmp.Or(message.Name, chat.UserID)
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

func renameChat(r *request) error {
	if _, err := r.api.UpdateChat(r.ctx(), r.id(), client.ChatPatch{Title: new(strings.TrimSpace(r.field("title")))}); err != nil {
		return err
	}
	return r.redirect("")
}

func deleteChat(r *request) error {
	chat, err := r.api.GetChat(r.ctx(), r.id())
	if err != nil {
		return err
	}
	if err := r.api.DeleteChat(r.ctx(), chat.ID); err != nil {
		return err
	}
	return r.redirect(scopeOf(chat).Link(""))
}

// handoffTarget returns the agent that a chat is handed to.
func (r *request) handoffTarget(chat client.Chat) (string, error) {
	record, err := r.api.GetAgent(r.ctx(), chat.AgentID)
	if errors.Is(err, client.ErrNotFound) {
		err = nil
	}
	return cmp.Or(record.HandoffTo, r.handoffAgent), err
}

func handOffChat(r *request) error {
	chat, err := r.api.GetChat(r.ctx(), r.id())
	if err != nil {
		return err
	}
	target, err := r.handoffTarget(chat)
	if err != nil {
		return err
	}
	handoff, err := r.api.HandOff(r.ctx(), r.id(), target)
	if err != nil {
		return err
	}
	if r.identity.AgentID != "" && r.identity.AgentID != target {
		return r.redirect(chatLink(r.id()) + "?notice=handed-off")
	}
	return r.redirect(chatLink(handoff.TargetChatID))
}

func consolidateChat(r *request) error {
	if err := r.api.Consolidate(r.ctx(), r.id()); err != nil {
		return err
	}
	return r.redirect(chatLink(r.id()) + "?notice=consolidated")
}
