package tracing

import (
	"bytes"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"go.opentelemetry.io/otel/exporters/otlp/otlptrace"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"

	"github.com/threadkeep/threadkeep/services/orchestrator/domain"
)

const (
	requestTimeout = 20 * time.Second
	// retryFor is how long a batch waits out an outage before it is dropped.
	retryFor = time.Minute
	// ingestLag allows for our buffer and for Langfuse's own queue.
	ingestLag = 10 * time.Second
	// pageSize is the most that Langfuse lists, or deletes, in one request.
	pageSize = 1000
	// askAgainAfter is how long a deletion is trusted to be in Langfuse's queue. That merges
	// no repeats, and gives each request two minutes.
	askAgainAfter = 30 * time.Minute
)

// Langfuse is a [Sink] and a domain.ITraceStoreGateway on one Langfuse project.
type Langfuse struct {
	api           string
	authorization string
	http          *http.Client
	exporter      otlptrace.Client

	mu sync.Mutex
	// asked holds when each span's deletion was asked for. A span that arrives later is asked for anew.
	asked map[string]time.Time
}

// NewLangfuse connects to nothing until it is used.
func NewLangfuse(baseURL, publicKey, secretKey string) *Langfuse {
	l := &Langfuse{
		api:           strings.TrimRight(baseURL, "/") + "/api/public",
		authorization: "Basic " + base64.StdEncoding.EncodeToString([]byte(publicKey+":"+secretKey)),
		http:          &http.Client{Timeout: requestTimeout},
		asked:         map[string]time.Time{},
	}
	l.exporter = otlptracehttp.NewClient(
		otlptracehttp.WithEndpointURL(l.api+"/otel/v1/traces"),
		otlptracehttp.WithHeaders(map[string]string{"Authorization": l.authorization, "x-langfuse-ingestion-version": "4"}),
		otlptracehttp.WithCompression(otlptracehttp.GzipCompression),
		otlptracehttp.WithHTTPClient(l.http),
		otlptracehttp.WithRetry(otlptracehttp.RetryConfig{
			Enabled: true, InitialInterval: time.Second, MaxInterval: 5 * time.Second, MaxElapsedTime: retryFor,
		}),
	)
	return l
}

// Write implements [Sink].
func (l *Langfuse) Write(ctx context.Context, batch []Record) error {
	return l.exporter.UploadTraces(ctx, toOTLP(batch))
}

// Check reports whether Langfuse answers and accepts our keys.
func (l *Langfuse) Check(ctx context.Context) error {
	_, err := l.list(ctx, filter{from: time.Now()}, "")
	return err
}

// Project returns the id of the project that our keys belong to.
func (l *Langfuse) Project(ctx context.Context) (string, error) {
	reply, err := l.call(ctx, http.MethodGet, "/projects", nil)
	if err != nil {
		return "", err
	}
	var projects struct{ Data []struct{ ID string } }
	if json.Unmarshal(reply, &projects) != nil || len(projects.Data) == 0 || projects.Data[0].ID == "" {
		return "", errors.New("the reply is not Langfuse's list of projects; check LANGFUSE_BASE_URL")
	}
	return projects.Data[0].ID, nil
}

// Lag implements domain.ITraceStoreGateway.
func (l *Langfuse) Lag() time.Duration { return ingestLag }

// Purge implements domain.ITraceStoreGateway. Langfuse deletes only by trace id, so it lists first.
func (l *Langfuse) Purge(ctx context.Context, selections []domain.SpanSelection) ([]bool, error) {
	found := make([]bool, len(selections))
	// doomed maps a trace to its spans.
	doomed := map[string][]string{}
	l.mu.Lock()
	maps.DeleteFunc(l.asked, func(_ string, at time.Time) bool { return time.Since(at) > askAgainAfter })
	l.mu.Unlock()
	for i, selection := range selections {
		wanted := toFilter(selection)
		// A page may be empty and still have a successor.
		for cursor, more := "", true; more; more = cursor != "" {
			page, err := l.list(ctx, wanted, cursor)
			if err != nil {
				return nil, err
			}
			for _, span := range page.Data {
				// Checked again, since a filter that the server ignored would select every trace.
				if !wanted.matches(span.spanKey) {
					continue
				}
				if found[i] = true; !l.wasAsked(span.ID) {
					doomed[span.TraceID] = append(doomed[span.TraceID], span.ID)
				}
			}
			if len(doomed) >= pageSize {
				if err := l.delete(ctx, doomed); err != nil {
					return nil, err
				}
				clear(doomed)
			}
			cursor = page.Meta.Cursor
		}
	}
	return found, l.delete(ctx, doomed)
}

func (l *Langfuse) wasAsked(spanID string) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	_, asked := l.asked[spanID]
	return asked
}

type observationPage struct {
	Data []struct {
		spanKey

		ID string `json:"id"`
	} `json:"data"`
	Meta struct {
		Cursor string `json:"cursor"`
	} `json:"meta"`
}

// list asks for every span and not only the roots, because a turn that crashed has none.
func (l *Langfuse) list(ctx context.Context, wanted filter, cursor string) (observationPage, error) {
	query := url.Values{"limit": {strconv.Itoa(pageSize)}}
	for name, value := range map[string]string{
		"traceId": wanted.traceID, "userId": wanted.userID, "sessionId": wanted.sessionID, "cursor": cursor,
		"fromStartTime": timeParameter(wanted.from), "toStartTime": timeParameter(wanted.before),
	} {
		if value != "" {
			query.Set(name, value)
		}
	}
	var page observationPage
	reply, err := l.call(ctx, http.MethodGet, "/v2/observations?"+query.Encode(), nil)
	if err != nil {
		return page, err
	}
	if err := json.Unmarshal(reply, &page); err != nil || page.Data == nil {
		return page, errors.New("the reply is not Langfuse's list of observations; check LANGFUSE_BASE_URL")
	}
	return page, nil
}

func (l *Langfuse) delete(ctx context.Context, doomed map[string][]string) error {
	for ids := range slices.Chunk(slices.Sorted(maps.Keys(doomed)), pageSize) {
		if _, err := l.call(ctx, http.MethodDelete, "/traces", []byte(encodeJSON(map[string][]string{"traceIds": ids}))); err != nil {
			return err
		}
		l.mu.Lock()
		for _, traceID := range ids {
			for _, spanID := range doomed[traceID] {
				l.asked[spanID] = time.Now()
			}
		}
		l.mu.Unlock()
	}
	return nil
}

// call keeps the query out of its errors, since that names a user.
func (l *Langfuse) call(ctx context.Context, method, path string, body []byte) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, method, l.api+path, bytes.NewReader(body))
	if err != nil {
		return nil, errors.New("LANGFUSE_BASE_URL is not a valid URL")
	}
	request.Header.Set("Authorization", l.authorization)
	request.Header.Set("Content-Type", "application/json")
	response, err := l.http.Do(request)
	if err != nil {
		return nil, fmt.Errorf("reach Langfuse: %w", errors.Unwrap(err))
	}
	defer response.Body.Close()
	if response.StatusCode >= http.StatusMultipleChoices {
		return nil, fmt.Errorf("%s %s on Langfuse: %s", method, request.URL.Path, response.Status)
	}
	return io.ReadAll(response.Body)
}

func timeParameter(at time.Time) string {
	if at.IsZero() {
		return ""
	}
	return at.UTC().Format("2006-01-02T15:04:05.000Z")
}
