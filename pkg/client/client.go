// Package client is the Go client of the Threadkeep API. It depends on the
// standard library alone, and is the one package of this module that is
// promised to stay compatible.
//
// A list comes in two forms: ListChats returns one [Page], and Chats iterates
// over every page. A refusal is an [*Error], which errors.Is matches against
// kinds such as [ErrNotFound].
//
// The client never repeats a request by itself. Give messages and turns an
// ExternalID, and repeating them is safe.
//
// Servers may add fields, events and enum values: write struct literals with
// field names, and give a switch over an enum a default.
package client

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"strings"
)

// A Client calls one Threadkeep installation with one key. It is safe for
// concurrent use. Deadlines come from each call's context.
type Client struct {
	baseURL string
	key     string
	http    *http.Client
}

// An Option configures a [Client].
type Option func(*Client)

// WithHTTPClient sends requests through c. Leave its Timeout zero, or it will
// cut streamed turns and exports short.
func WithHTTPClient(c *http.Client) Option {
	return func(client *Client) { client.http = c }
}

// The standard transport keeps two idle connections to a host, so concurrent
// callers would dial for most requests.
var defaultHTTPClient = func() *http.Client {
	standard, ok := http.DefaultTransport.(*http.Transport)
	if !ok {
		return http.DefaultClient
	}
	transport := standard.Clone()
	transport.MaxIdleConnsPerHost = transport.MaxIdleConns
	return &http.Client{Transport: transport}
}()

// New returns a client of the installation at baseURL, such as "http://localhost:8080".
func New(baseURL, key string, options ...Option) *Client {
	c := &Client{baseURL: strings.TrimRight(baseURL, "/"), key: key, http: defaultHTTPClient}
	for _, apply := range options {
		apply(c)
	}
	return c
}

// FromEnv returns a client for THREADKEEP_URL and THREADKEEP_API_KEY.
func FromEnv(options ...Option) (*Client, error) {
	baseURL, key := os.Getenv("THREADKEEP_URL"), os.Getenv("THREADKEEP_API_KEY")
	if baseURL == "" || key == "" {
		return nil, errors.New("threadkeep: set THREADKEEP_URL and THREADKEEP_API_KEY")
	}
	return New(baseURL, key, options...), nil
}

// WithKey returns a client that shares c's address and connections and uses another key.
func (c *Client) WithKey(key string) *Client {
	return &Client{baseURL: c.baseURL, key: key, http: c.http}
}

// Health succeeds if the server is running.
func (c *Client) Health(ctx context.Context) error {
	return c.exec(ctx, get("/healthz", nil))
}

// Ready succeeds if the server can take requests.
func (c *Client) Ready(ctx context.Context) error {
	return c.exec(ctx, get("/readyz", nil))
}

// OpenAPI returns the server's OpenAPI document.
func (c *Client) OpenAPI(ctx context.Context) (json.RawMessage, error) {
	return call[json.RawMessage](ctx, c, get("/openapi.json", nil))
}

type request struct {
	method string
	route  string // with "{}" for each of ids
	ids    []string
	query  url.Values
	// body is sent as JSON, unless it is an io.Reader.
	body        any
	contentType string
}

func (r request) target() (string, error) {
	path := r.route
	for _, id := range r.ids {
		// Escaping leaves these as they are, and they would name another route.
		if id == "" || id == "." || id == ".." {
			return "", fmt.Errorf("%w: %q is not an id", ErrInvalid, id)
		}
		path = strings.Replace(path, "{}", url.PathEscape(id), 1)
	}
	if encoded := r.query.Encode(); encoded != "" {
		path += "?" + encoded
	}
	return path, nil
}

func (r request) payload() (io.Reader, error) {
	switch body := r.body.(type) {
	case nil:
		return http.NoBody, nil
	case io.Reader:
		return body, nil
	}
	// Escaping "<" would make markup six times its size, against the body limit.
	var buffer bytes.Buffer
	encoder := json.NewEncoder(&buffer)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(r.body); err != nil {
		return nil, fmt.Errorf("threadkeep: encode the request: %w", err)
	}
	return &buffer, nil
}

// open returns the body of a successful response, which the caller must close.
func (c *Client) open(ctx context.Context, r request) (io.ReadCloser, error) {
	target, err := r.target()
	if err != nil {
		return nil, err
	}
	payload, err := r.payload()
	if err != nil {
		return nil, err
	}
	req, err := http.NewRequestWithContext(ctx, r.method, c.baseURL+target, payload)
	if err != nil {
		return nil, fmt.Errorf("threadkeep: %w", err)
	}
	if c.key != "" {
		req.Header.Set("Authorization", "Bearer "+c.key)
	}
	if r.contentType != "" {
		req.Header.Set("Content-Type", r.contentType)
	} else if r.body != nil {
		req.Header.Set("Content-Type", "application/json")
	}
	response, err := c.http.Do(req) //nolint:bodyclose // The caller closes the body.
	if err != nil {
		return nil, fmt.Errorf("threadkeep: %w", err)
	}
	if response.StatusCode >= http.StatusMultipleChoices {
		defer release(response.Body)
		return nil, errorFrom(response)
	}
	return response.Body, nil
}

// release reads what little is left of a body, so that its connection is used again.
func release(body io.ReadCloser) {
	_, _ = io.CopyN(io.Discard, body, 4<<10)
	_ = body.Close()
}

func (c *Client) exec(ctx context.Context, r request) error {
	body, err := c.open(ctx, r)
	if err == nil {
		release(body)
	}
	return err
}

func call[T any](ctx context.Context, c *Client, r request) (T, error) {
	var reply T
	body, err := c.open(ctx, r)
	if err != nil {
		return reply, err
	}
	defer release(body)
	if err := json.NewDecoder(body).Decode(&reply); err != nil {
		return reply, fmt.Errorf("threadkeep: read the reply to %s %s: %w", r.method, r.route, err)
	}
	return reply, nil
}

func get(route string, q query, ids ...string) request {
	return request{method: http.MethodGet, route: route, query: q.values(), ids: ids}
}

func post(route string, body any, ids ...string) request {
	return request{method: http.MethodPost, route: route, body: body, ids: ids}
}

func put(route string, body any, ids ...string) request {
	return request{method: http.MethodPut, route: route, body: body, ids: ids}
}

func patch(route string, body any, ids ...string) request {
	return request{method: http.MethodPatch, route: route, body: body, ids: ids}
}

func remove(route string, ids ...string) request {
	return request{method: http.MethodDelete, route: route, ids: ids}
}
