package console

import (
	"cmp"
	"encoding/json"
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

func showNewChat(v *visit) error {
	scope, err := v.scope()
	if err != nil {
		return err
	}
	history, err := readSample()
	if err != nil {
		return err
	}
	return v.show("chat", frame{Title: "New chat", Section: "chat", Scope: scope, Main: chatPage{Sample: history}})
}

func showChat(v *visit) error {
	chat, err := v.api.GetChat(v.ctx(), v.id())
	if err != nil {
		return err
	}
	page := chatPage{Chat: chat, HandoffAgent: v.handoffAgent}
	if err := page.load(v); err != nil {
		return err
	}
	return v.show("chat", frame{Title: cmp.Or(chat.Title, "Untitled chat"), Section: "chat", Scope: scopeOf(chat), Main: page})
}

// load reads the latest messages, those before or after a position, or those around one.
func (p *chatPage) load(v *visit) error {
	at, before, after := v.seq("at"), v.seq("before"), v.seq("after")
	if at > 0 {
		before, after = at+1, at
	}
	var messages []client.Message
	if before > 0 || after == 0 {
		older, err := v.api.ListMessages(v.ctx(), p.Chat.ID, client.MessageQuery{Kinds: shownKinds, BeforeSeq: before, Limit: messagesPerPage})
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
		newer, err := v.api.ListMessages(v.ctx(), p.Chat.ID, client.MessageQuery{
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
			Inspectable: !v.identity.Bound() && message.Budget.Window > 0,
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

func renameChat(v *visit) error {
	if _, err := v.api.UpdateChat(v.ctx(), v.id(), client.ChatPatch{Title: new(strings.TrimSpace(v.field("title")))}); err != nil {
		return err
	}
	return v.redirect("")
}

func deleteChat(v *visit) error {
	chat, err := v.api.GetChat(v.ctx(), v.id())
	if err != nil {
		return err
	}
	if err := v.api.DeleteChat(v.ctx(), chat.ID); err != nil {
		return err
	}
	return v.redirect(scopeOf(chat).Link(""))
}

func handOffChat(v *visit) error {
	handoff, err := v.api.HandOff(v.ctx(), v.id(), v.handoffAgent)
	if err != nil {
		return err
	}
	if v.identity.AgentID != "" && v.identity.AgentID != v.handoffAgent {
		return v.redirect(chatLink(v.id()) + "?notice=handed-off")
	}
	return v.redirect(chatLink(handoff.TargetChatID))
}

func consolidateChat(v *visit) error {
	if err := v.api.Consolidate(v.ctx(), v.id()); err != nil {
		return err
	}
	return v.redirect(chatLink(v.id()) + "?notice=consolidated")
}
