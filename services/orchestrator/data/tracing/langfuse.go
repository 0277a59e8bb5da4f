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
)

// Langfuse is a [Sink] and a domain.ITraceStoreGateway on one Langfuse project.
type Langfuse struct {
	api           string
	authorization string
	http          *http.Client
	exporter      otlptrace.Client
}

// NewLangfuse connects to nothing until it is used.
func NewLangfuse(baseURL, publicKey, secretKey string) *Langfuse {
	l := &Langfuse{
		api:           strings.TrimRight(baseURL, "/") + "/api/public",
		authorization: "Basic " + base64.StdEncoding.EncodeToString([]byte(publicKey+":"+secretKey)),
		http:          &http.Client{Timeout: requestTimeout},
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

// Lag implements domain.ITraceStoreGateway.
func (l *Langfuse) Lag() time.Duration { return ingestLag }

// Purge implements domain.ITraceStoreGateway. Langfuse deletes only by trace id, so it lists first.
func (l *Langfuse) Purge(ctx context.Context, selections []domain.SpanSelection) ([]bool, error) {
	found := make([]bool, len(selections))
	doomed := map[string]bool{}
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
				if wanted.matches(span) {
					found[i], doomed[span.TraceID] = true, true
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

type observationPage struct {
	Data []spanKey `json:"data"`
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

func (l *Langfuse) delete(ctx context.Context, traceIDs map[string]bool) error {
	for ids := range slices.Chunk(slices.Sorted(maps.Keys(traceIDs)), pageSize) {
		if _, err := l.call(ctx, http.MethodDelete, "/traces", []byte(encodeJSON(map[string][]string{"traceIds": ids}))); err != nil {
			return err
		}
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
