package tracing

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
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

	"github.com/threadkeep/threadkeep/internal/jsonhttp"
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
	api      *jsonhttp.Client
	exporter otlptrace.Client

	mu sync.Mutex
	// asked holds when each span's deletion was asked for. A span that arrives later is asked for anew.
	asked map[string]time.Time
}

// NewLangfuse connects to nothing until it is used.
func NewLangfuse(baseURL, publicKey, secretKey string) *Langfuse {
	address := strings.TrimRight(baseURL, "/") + "/api/public"
	authorization := "Basic " + base64.StdEncoding.EncodeToString([]byte(publicKey+":"+secretKey))
	l := &Langfuse{api: jsonhttp.New(address, authorization, requestTimeout), asked: map[string]time.Time{}}
	l.exporter = otlptracehttp.NewClient(
		otlptracehttp.WithEndpointURL(address+"/otel/v1/traces"),
		otlptracehttp.WithHeaders(map[string]string{"Authorization": authorization, "x-langfuse-ingestion-version": "4"}),
		otlptracehttp.WithCompression(otlptracehttp.GzipCompression),
		otlptracehttp.WithHTTPClient(&http.Client{Timeout: requestTimeout}),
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
	var projects struct{ Data []struct{ ID string } }
	if err := l.call(ctx, http.MethodGet, "/projects", nil, &projects); err != nil {
		return "", err
	}
	if len(projects.Data) == 0 || projects.Data[0].ID == "" {
		return "", errors.New("the reply is not Langfuse's list of projects; check LANGFUSE_BASE_URL")
	}
	return projects.Data[0].ID, nil
}

// Lag implements domain.ITraceStoreGateway.
func (l *Langfuse) Lag() time.Duration { return ingestLag }

// Purge implements domain.ITraceStoreGateway. Langfuse deletes only by trace id, so it lists first.
func (l *Langfuse) Purge(ctx context.Context, selections []domain.SpanSelection) ([]bool, error) {
	found := make([]bool, len(selections))
	// toDelete maps a trace to its spans.
	toDelete := map[string][]string{}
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
					toDelete[span.TraceID] = append(toDelete[span.TraceID], span.ID)
				}
			}
			if len(toDelete) >= pageSize {
				if err := l.delete(ctx, toDelete); err != nil {
					return nil, err
				}
				clear(toDelete)
			}
			cursor = page.Meta.Cursor
		}
	}
	return found, l.delete(ctx, toDelete)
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
	if err := l.call(ctx, http.MethodGet, "/v2/observations?"+query.Encode(), nil, &page); err != nil {
		return page, err
	}
	if page.Data == nil {
		return page, errors.New("the reply is not Langfuse's list of observations; check LANGFUSE_BASE_URL")
	}
	return page, nil
}

func (l *Langfuse) delete(ctx context.Context, toDelete map[string][]string) error {
	for ids := range slices.Chunk(slices.Sorted(maps.Keys(toDelete)), pageSize) {
		if err := l.call(ctx, http.MethodDelete, "/traces", map[string][]string{"traceIds": ids}, nil); err != nil {
			return err
		}
		l.mu.Lock()
		for _, traceID := range ids {
			for _, spanID := range toDelete[traceID] {
				l.asked[spanID] = time.Now()
			}
		}
		l.mu.Unlock()
	}
	return nil
}

func (l *Langfuse) call(ctx context.Context, method, path string, body, reply any) error {
	if err := l.api.Call(ctx, method, path, body, reply); err != nil {
		// The query names a user.
		route, _, _ := strings.Cut(path, "?")
		return fmt.Errorf("%s %s on Langfuse at LANGFUSE_BASE_URL: %w", method, route, err)
	}
	return nil
}

func timeParameter(at time.Time) string {
	if at.IsZero() {
		return ""
	}
	return at.UTC().Format("2006-01-02T15:04:05.000Z")
}
