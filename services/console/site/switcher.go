package site

import (
	"net/http"
	"slices"
	"strings"

	"github.com/threadkeep/threadkeep/pkg/client"
)

const (
	scopesPerPage = 30
	// filterPages bounds the pages of a list that one request reads to filter it. The "more" link goes on from there.
	filterPages = 10
	// LongestPage is the API's limit.
	LongestPage = 200
)

// Filtered reads pages of a list from a cursor until some items have passed, and returns those with the next cursor.
func Filtered[T any](cursor string, wanted int, keep func(T) bool, read func(cursor string) (client.Page[T], error)) (kept []T, next string, err error) {
	for range filterPages {
		page, err := read(cursor)
		if err != nil {
			return nil, "", err
		}
		kept, cursor = append(kept, slices.DeleteFunc(page.Items, func(item T) bool { return !keep(item) })...), page.NextCursor
		if len(kept) >= wanted || cursor == "" {
			break
		}
	}
	return kept, cursor, nil
}

// Matches reports whether a text has every word of a filter, in any case.
func Matches(text, filter string) bool {
	text = strings.ToLower(text)
	return !slices.ContainsFunc(strings.Fields(strings.ToLower(filter)), func(word string) bool { return !strings.Contains(text, word) })
}

type scopesPage struct {
	Found []client.Scope
	More  string
	// Page is where a choice leads.
	Page string
}

// Link returns the address of the visitor's page for another agent and user.
func (p scopesPage) Link(to client.Scope) string { return Scope{to.AgentID, to.UserID}.Link(p.Page) }

func showScopes(r *Request) error {
	found, next, err := Filtered(r.Field("cursor"), scopesPerPage,
		func(s client.Scope) bool {
			return s.AgentID != "" && s.UserID != "" && Matches(s.AgentID+" "+s.UserID, r.Field("filter"))
		},
		func(cursor string) (client.Page[client.Scope], error) {
			return r.API.ListScopes(r.Ctx(), client.ScopeQuery{Limit: LongestPage, Cursor: cursor})
		})
	if err != nil {
		return err
	}
	return r.Render(http.StatusOK, "switch", Layout{Main: scopesPage{found, r.NextPage("cursor", next), r.Field("page")}})
}
