package console

import (
	"cmp"
	"net/http"
	"net/url"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/threadkeep/threadkeep/pkg/client"
)

const (
	firstAgent  = "assistant"
	defaultUser = "default"

	sidebarChats  = 30
	sidebarScopes = 20
)

// notices are named in a URL rather than written in it, so that no link can put words on a page.
var notices = map[string]string{
	"sample":       "The sample history is loaded. Ask one of the questions below.",
	"handed-off":   "The chat was handed off. This key cannot open the other agent's chats.",
	"consolidated": "The agent is reading this chat. What it learns will appear under Memory.",
}

// A layout is what surrounds a page.
type layout struct {
	Title   string
	Section string
	Scope   scope
	// Main is the page's own data.
	Main any

	Identity client.Identity
	Sidebar  sidebar
	Theme    string
	Notice   string
}

// A scope is the agent and user whose chats and memory are on show.
type scope struct{ Agent, User string }

// Link returns the address of a console page for this scope.
func (s scope) Link(page string) string {
	return root + "/" + page + "?" + url.Values{"agent": {s.Agent}, "user": {s.User}}.Encode()
}

// scope is the one that the request names, or else that of the latest chat.
func (r *request) scope() (scope, error) {
	s := scope{cmp.Or(r.identity.AgentID, r.field("agent")), cmp.Or(r.identity.UserID, r.field("user"))}
	if s.Agent == "" || s.User == "" && !r.in.Form.Has("user") {
		latest, err := r.api.ListChats(r.ctx(), client.ChatQuery{AgentID: s.Agent, UserID: s.User, Limit: 1})
		if err != nil {
			return scope{}, err
		}
		if len(latest.Items) > 0 {
			return scopeOf(latest.Items[0]), nil
		}
	}
	return scope{cmp.Or(s.Agent, firstAgent), cmp.Or(s.User, defaultUser)}, nil
}

func scopeOf(chat client.Chat) scope { return scope{chat.AgentID, chat.UserID} }

type sidebar struct {
	Chats      []client.Chat
	OpenChatID string
	MoreChats  string
	Others     []otherScope
	MoreOthers string
}

type otherScope struct {
	scope
	Chats int64
}

// Empty reports whether the key reaches no chat at all.
func (s sidebar) Empty() bool {
	return len(s.Chats) == 0 && !slices.ContainsFunc(s.Others, func(other otherScope) bool { return other.Chats > 0 })
}

// show renders a page beside the sidebar.
func (r *request) show(name string, page layout) error {
	var chats client.Page[client.Chat]
	var scopes client.Page[client.Scope]
	loads, ctx := errgroup.WithContext(r.ctx())
	loads.Go(func() (err error) {
		chats, err = r.api.ListChats(ctx, client.ChatQuery{
			AgentID: page.Scope.Agent, UserID: page.Scope.User, Limit: sidebarChats, Cursor: r.field("chats"),
		})
		return err
	})
	loads.Go(func() (err error) {
		scopes, err = r.api.ListScopes(ctx, client.ScopeQuery{Limit: sidebarScopes, Cursor: r.field("scopes")})
		return err
	})
	if err := loads.Wait(); err != nil {
		return err
	}

	page.Sidebar = sidebar{Chats: chats.Items, OpenChatID: r.id()}
	if chats.NextCursor != "" {
		page.Sidebar.MoreChats = page.Scope.Link("") + "&chats=" + url.QueryEscape(chats.NextCursor)
	}
	if scopes.NextCursor != "" {
		page.Sidebar.MoreOthers = page.Scope.Link("") + "&scopes=" + url.QueryEscape(scopes.NextCursor)
	}
	for _, found := range scopes.Items {
		if other := (scope{found.AgentID, found.UserID}); other != page.Scope && other.Agent != "" && other.User != "" {
			page.Sidebar.Others = append(page.Sidebar.Others, otherScope{other, found.Chats})
		}
	}
	return r.render(http.StatusOK, name, page)
}
