// Package jsonhttp calls other systems' JSON APIs. Its errors quote neither a URL's query nor a
// reply's body, since those may hold a user's text or a key, and errors are logged.
package jsonhttp

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"
)

const (
	maxReplyBytes   = 32 << 20
	maxRefusalBytes = 4 << 10
)

// Client calls one server. It never retries.
type Client struct {
	baseURL, authorization string
	http                   *http.Client
}

// New returns a client whose calls each take the timeout at most. An empty authorization sends none.
func New(baseURL, authorization string, timeout time.Duration) *Client {
	transport := &http.Transport{Proxy: http.ProxyFromEnvironment, MaxIdleConnsPerHost: 32, IdleConnTimeout: time.Minute}
	return &Client{strings.TrimRight(baseURL, "/"), authorization, &http.Client{Transport: transport, Timeout: timeout}}
}

// Bearer is the authorization for a token, and empty without one.
func Bearer(token string) string {
	if token == "" {
		return ""
	}
	return "Bearer " + token
}

// Close drops the idle connections.
func (c *Client) Close() { c.http.CloseIdleConnections() }

// StatusError is a reply that is no success.
type StatusError struct {
	Code int
	// Body is the start of the reply.
	Body string
}

func (e *StatusError) Error() string {
	return fmt.Sprintf("the endpoint answered %d %s", e.Code, http.StatusText(e.Code))
}

// Status returns the code of a [StatusError] in err, or 0.
func Status(err error) int {
	if refusal, ok := errors.AsType[*StatusError](err); ok {
		return refusal.Code
	}
	return 0
}

// ErrNotJSON marks a successful reply that could not be read.
var ErrNotJSON = errors.New("the reply is not the JSON that was expected")

// Call sends the body and reads the answer into reply. Either may be nil.
func (c *Client) Call(ctx context.Context, method, path string, body, reply any) error {
	var encoded bytes.Buffer
	if body != nil {
		if err := json.NewEncoder(&encoded).Encode(body); err != nil {
			return err
		}
	}
	request, err := http.NewRequestWithContext(ctx, method, c.baseURL+path, &encoded)
	if err != nil {
		return errors.New("the server's URL is not valid")
	}
	request.Header.Set("Content-Type", "application/json")
	if c.authorization != "" {
		request.Header.Set("Authorization", c.authorization)
	}
	response, err := c.http.Do(request)
	if err != nil {
		return errors.Unwrap(err)
	}
	defer response.Body.Close()
	if response.StatusCode >= http.StatusMultipleChoices {
		start, _ := io.ReadAll(io.LimitReader(response.Body, maxRefusalBytes))
		return &StatusError{Code: response.StatusCode, Body: string(start)}
	}
	answer, err := io.ReadAll(io.LimitReader(response.Body, maxReplyBytes))
	if err == nil && reply != nil && json.Unmarshal(answer, reply) != nil {
		return ErrNotJSON
	}
	return err
}
