package honcho

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/threadkeep/threadkeep/internal/apperr"
	"github.com/threadkeep/threadkeep/internal/jsonhttp"
)

const (
	// pageSize is the most that Honcho takes or returns in one call.
	pageSize       = 100
	requestTimeout = 30 * time.Second
)

var (
	errUnavailable = apperr.New(apperr.Unavailable, "HONCHO_UNAVAILABLE", "The memory backend is unavailable. Try again shortly.")
	errNoAddress   = errors.New("the index is in Honcho, and HONCHO_BASE_URL is not set")
)

// api is the part of Honcho's HTTP API, version 3, that the gateway uses.
type api struct {
	// client is nil without an address.
	client *jsonhttp.Client
}

func newAPI(config Config) api {
	if config.BaseURL == "" {
		return api{}
	}
	return api{jsonhttp.New(config.BaseURL, jsonhttp.Bearer(config.Token), requestTimeout)}
}

// message is a Honcho message: one part of one item.
type message struct {
	Peer      string    `json:"peer_id"`
	Session   string    `json:"session_id,omitempty"`
	Content   string    `json:"content"`
	Metadata  label     `json:"metadata"`
	CreatedAt time.Time `json:"created_at"`
}

// filter is an expression in Honcho's language of filters.
type filter = map[string]any

func workspacePath(workspace string) string { return "/v3/workspaces/" + workspace }

func sessionPath(workspace, session string) string {
	return workspacePath(workspace) + "/sessions/" + session
}

// openWorkspace creates a workspace if need be. Honcho is told to derive
// nothing from its messages, since nothing derived could be deleted with them.
func (a api) openWorkspace(ctx context.Context, workspace, generationID string) error {
	off := map[string]bool{"enabled": false}
	return a.call(ctx, http.MethodPost, "/v3/workspaces", map[string]any{
		"id":            workspace,
		"metadata":      map[string]string{generationTag: generationID},
		"configuration": map[string]any{"reasoning": off, "summary": off, "dream": off},
	}, nil)
}

func (a api) addMessages(ctx context.Context, workspace, session string, messages []message) error {
	for batch := range slices.Chunk(messages, pageSize) {
		if err := a.call(ctx, http.MethodPost, sessionPath(workspace, session)+"/messages", map[string][]message{"messages": batch}, nil); err != nil {
			return err
		}
	}
	return nil
}

func (a api) messages(ctx context.Context, workspace, session string) ([]message, error) {
	return list[message](ctx, a, sessionPath(workspace, session)+"/messages", nil)
}

// search finds nothing in a workspace that does not exist yet.
func (a api) search(ctx context.Context, workspace, query string, conditions []filter, limit int) (found []message, err error) {
	body := map[string]any{"query": query, "filters": filter{"AND": conditions}, "limit": limit}
	return found, absentIsFine(a.call(ctx, http.MethodPost, workspacePath(workspace)+"/search", body, &found))
}

func (a api) deleteSession(ctx context.Context, workspace, session string) error {
	return absentIsFine(a.call(ctx, http.MethodDelete, sessionPath(workspace, session), nil, nil))
}

type named struct {
	ID string `json:"id"`
}

func (a api) workspaces(ctx context.Context, generationID string) ([]named, error) {
	return list[named](ctx, a, "/v3/workspaces", filter{"metadata": filter{generationTag: generationID}})
}

// deleteWorkspace deletes the sessions first, as Honcho demands.
func (a api) deleteWorkspace(ctx context.Context, workspace string) error {
	sessions, err := list[named](ctx, a, workspacePath(workspace)+"/sessions", nil)
	if err != nil {
		return absentIsFine(err)
	}
	for _, session := range sessions {
		if err := a.deleteSession(ctx, workspace, session.ID); err != nil {
			return err
		}
	}
	return absentIsFine(a.call(ctx, http.MethodDelete, workspacePath(workspace), nil, nil))
}

func list[T any](ctx context.Context, a api, path string, matching filter) (all []T, err error) {
	for number := 1; ; number++ {
		var page struct {
			Items []T `json:"items"`
			Pages int `json:"pages"`
		}
		address := fmt.Sprintf("%s/list?size=%d&page=%d", path, pageSize, number)
		if err := a.call(ctx, http.MethodPost, address, map[string]filter{"filters": matching}, &page); err != nil {
			return nil, err
		}
		if all = append(all, page.Items...); number >= page.Pages {
			return all, nil
		}
	}
}

func absentIsFine(err error) error {
	if jsonhttp.Status(err) == http.StatusNotFound {
		return nil
	}
	return err
}

// call never retries, since Honcho would store a repeated message twice.
func (a api) call(ctx context.Context, method, path string, body, reply any) error {
	err := errNoAddress
	if a.client != nil {
		err = a.client.Call(ctx, method, path, body, reply)
	}
	if jsonhttp.Status(err) == http.StatusUnauthorized {
		err = errors.New("HONCHO_TOKEN was refused; it must be an admin token")
	}
	if err != nil {
		return errUnavailable.Wrap(fmt.Errorf("%s %s: %w", method, path, err))
	}
	return nil
}
