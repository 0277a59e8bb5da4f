package site

import (
	"cmp"
	"errors"
	"net/http"
	"net/url"
	"strconv"

	"github.com/threadkeep/threadkeep/pkg/client"
)

const (
	firstAgent   = "assistant"
	defaultUser  = "default"
	sidebarChats = 30
)

// notices are named in a URL rather than written in it, so that no link can put words on a page.
var notices = map[string]string{
	"sample":     "The sample history is loaded. Ask one of the questions below.",
	"handed-off": "The chat was handed off. This key cannot open the other agent's chats.",
	"saved":      "Saved.",
}

// A Layout is what surrounds a page.
type Layout struct {
	Title string
	// Section is the page's address below Root, or "chat".
	Section string
	Scope   Scope
	// Main is the page's own data.
	Main   any
	Notice string
	// Working makes the page ask for a newer Notice until it is false.
	Working bool

	Identity client.Identity
	Sidebar  sidebar
	Theme    string
	request  *Request
}

// ChatAt is [Request.ChatAt] for templates.
func (l Layout) ChatAt(id string, seq int64) string { return l.request.ChatAt(id, seq) }

// A Scope is the agent and user whose chats and memory are on show.
type Scope struct{ Agent, User string }

// Link returns the address of a console page for this scope.
func (s Scope) Link(page string) string {
	return Root + "/" + page + "?" + url.Values{"agent": {s.Agent}, "user": {s.User}}.Encode()
}

// ChatLink returns the address of a chat.
func ChatLink(id string) string { return Root + "/chats/" + url.PathEscape(id) }

// ChatAt returns the address of a message. It keeps the visitor's user, as whom a tenant key takes part in a shared chat.
func (r *Request) ChatAt(id string, seq int64) string {
	query := url.Values{"at": {strconv.FormatInt(seq, 10)}}
	if user := r.Field("user"); user != "" {
		query.Set("user", user)
	}
	return ChatLink(id) + "?" + query.Encode()
}

// Scope is the one that the request names, or else that of the latest chat.
func (r *Request) Scope() (Scope, error) {
	s := Scope{cmp.Or(r.Identity.AgentID, r.Field("agent")), cmp.Or(r.Identity.UserID, r.Field("user"))}
	if s.Agent == "" || s.User == "" && !r.In.Form.Has("user") {
		latest, err := r.API.ListChats(r.Ctx(), client.ChatQuery{AgentID: s.Agent, UserID: s.User, Limit: 1})
		if err != nil {
			return Scope{}, err
		}
		if len(latest.Items) > 0 {
			return Scope{latest.Items[0].AgentID, cmp.Or(s.User, latest.Items[0].UserID)}, nil
		}
	}
	return Scope{cmp.Or(s.Agent, firstAgent), cmp.Or(s.User, defaultUser)}, nil
}

// ScopeOf returns a chat's agent, and the user as whom the visitor takes part in it.
func (r *Request) ScopeOf(chat client.Chat) Scope {
	if chat.Shared {
		return Scope{chat.AgentID, cmp.Or(r.Identity.UserID, r.Field("user"), chat.UserID)}
	}
	return Scope{chat.AgentID, chat.UserID}
}

// Agent returns an agent's record, which is empty if it has none.
func (r *Request) Agent(id string) (client.Agent, error) {
	agent, err := r.API.GetAgent(r.Ctx(), id)
	if errors.Is(err, client.ErrNotFound) {
		return client.Agent{ID: id}, nil
	}
	return agent, err
}

type sidebar struct {
	Chats      []client.Chat
	OpenChatID string
	MoreChats  string
	// Empty is true if the key reaches no chat at all.
	Empty bool
}

// Show renders a page beside the sidebar.
func (r *Request) Show(name string, page Layout) error {
	chats, err := r.API.ListChats(r.Ctx(), client.ChatQuery{AgentID: page.Scope.Agent, UserID: page.Scope.User, Limit: sidebarChats, Cursor: r.Field("chats")})
	if err != nil {
		return err
	}
	page.Sidebar = sidebar{Chats: chats.Items, OpenChatID: r.ID()}
	if chats.NextCursor != "" {
		page.Sidebar.MoreChats = page.Scope.Link("") + "&chats=" + url.QueryEscape(chats.NextCursor)
	}
	if len(chats.Items) == 0 {
		others, err := r.API.ListChats(r.Ctx(), client.ChatQuery{Limit: 1})
		if err != nil {
			return err
		}
		page.Sidebar.Empty = len(others.Items) == 0
	}
	return r.Render(http.StatusOK, name, page)
}
