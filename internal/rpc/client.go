package rpc

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"github.com/threadkeep/threadkeep/internal/apperr"
	"github.com/threadkeep/threadkeep/internal/health"
	"github.com/threadkeep/threadkeep/internal/logging"
)

// DefaultTimeout bounds a call whose context has no deadline of its own.
const DefaultTimeout = 15 * time.Second

const dialTimeout = 2 * time.Second

// Client calls the replicas of one role.
type Client struct {
	role     string
	replicas []string
	token    string
	http     *http.Client
	turn     atomic.Uint32
}

// NewClient takes the role's name, for errors, and one base URL or several
// separated by commas. Calls go to the replicas in turn.
func NewClient(role, urls, token string) *Client {
	return &Client{role: role, replicas: strings.Split(urls, ","), token: token, http: &http.Client{Transport: &http.Transport{
		DialContext:         (&net.Dialer{Timeout: dialTimeout}).DialContext,
		MaxIdleConnsPerHost: 256,
		// Below the server's own limit, so that it never closes a connection as we reuse it.
		IdleConnTimeout: time.Minute,
	}}}
}

// Close drops the idle connections.
func (c *Client) Close() { c.http.CloseIdleConnections() }

func call[Out, Caller, In any](ctx context.Context, c *Client, name string, caller Caller, in In) (Out, error) {
	var out Out
	var body bytes.Buffer
	encoder := json.NewEncoder(&body)
	// Escaping would alter raw JSON such as a message's metadata.
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(envelope[Caller, In]{Caller: caller, Input: in}); err != nil {
		return out, fmt.Errorf("encode %s: %w", name, err)
	}
	reply, err := c.exchange(ctx, prefix+name, body.Bytes())
	if err != nil {
		return out, err
	}
	if err := json.Unmarshal(reply, &out); err != nil {
		return out, fmt.Errorf("decode %s: %w", name, err)
	}
	return out, nil
}

// Check passes when the role answers and accepts our token.
func (c *Client) Check(ready bool) health.Check {
	return health.Check{
		Name: c.role + " service",
		Remedy: fmt.Sprintf("Start `threadkeep serve %s` at %s_SERVICE_URL, with the same INTERNAL_TOKEN and WORKER_TOKEN as the other roles.",
			c.role, strings.ToUpper(c.role)),
		Ready: ready,
		Run:   func(ctx context.Context) error { return ping(ctx, c, None{}) },
	}
}

func (c *Client) exchange(ctx context.Context, path string, body []byte) ([]byte, error) {
	if _, bounded := ctx.Deadline(); !bounded {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, DefaultTimeout)
		defer cancel()
	}
	response, err := c.send(ctx, path, body)
	if err != nil {
		return nil, c.unavailable(err)
	}
	defer func() { _ = response.Body.Close() }()
	reply, err := io.ReadAll(response.Body)
	if err != nil {
		return nil, c.unavailable(err)
	}
	if response.StatusCode != http.StatusOK {
		return nil, c.failure(response.Status, reply)
	}
	return reply, nil
}

// send tries another replica only when it could not connect, since a call that
// was sent may have taken effect.
func (c *Client) send(ctx context.Context, path string, body []byte) (response *http.Response, err error) {
	deadline, _ := ctx.Deadline()
	first := int(c.turn.Add(1))
	for i := range c.replicas {
		replica := strings.TrimRight(c.replicas[(first+i)%len(c.replicas)], "/")
		var request *http.Request
		if request, err = http.NewRequestWithContext(ctx, http.MethodPost, replica+path, bytes.NewReader(body)); err != nil {
			return nil, err
		}
		request.Header.Set("Authorization", "Bearer "+c.token)
		request.Header.Set("Content-Type", jsonType)
		request.Header.Set("X-Request-Id", logging.RequestID(ctx))
		request.Header.Set(versionHeader, ownVersion)
		request.Header.Set(timeoutHeader, time.Until(deadline).String())
		response, err = c.http.Do(request)
		if failure, ok := errors.AsType[*net.OpError](err); !ok || failure.Op != "dial" {
			break
		}
	}
	return response, err
}

// failure keeps the method's own error. A failure of the call itself, such as a
// wrong token, is ours to mend and must not read as the client's mistake.
func (c *Client) failure(status string, reply []byte) error {
	var remote apperr.Error
	if json.Unmarshal(reply, &remote) != nil || remote.Kind == 0 {
		return c.unavailable(errors.New(status))
	}
	if remote.Is(errRefused) || remote.Is(errNoCall) || remote.Is(errGarbled) {
		return c.unavailable(errors.New(remote.Message))
	}
	return &remote
}

func (c *Client) unavailable(cause error) error {
	return apperr.ErrUnavailable.Saying("The %s service is unavailable. Try again shortly.", c.role).Wrap(cause)
}
