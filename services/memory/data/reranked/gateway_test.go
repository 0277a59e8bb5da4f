package reranked_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/threadkeep/threadkeep/services/memory/data/rerank"
	"github.com/threadkeep/threadkeep/services/memory/data/reranked"
	"github.com/threadkeep/threadkeep/services/memory/domain"
	"github.com/threadkeep/threadkeep/services/memory/domain/rank"
)

// alphabet finds the letters, in order. "d" is a reply that repeats "b".
type alphabet struct{ domain.IMemoryGateway }

func (alphabet) Search(_ context.Context, _ domain.OwnerFilter, _ domain.Generation, query domain.Query) (domain.Matches, error) {
	var matches domain.Matches
	for i := range query.Limit {
		letter := string(rune('a' + i))
		hit := domain.Hit{Item: domain.Item{ID: letter, Text: letter}, Score: float64(26 - i)}
		if letter == "d" {
			hit.Repeats = []string{"b"}
		}
		matches.Hits = append(matches.Hits, hit)
	}
	return matches, nil
}

// search returns the hits' letters, with the first four reranked by serve.
func search(t *testing.T, timeout time.Duration, query domain.Query, serve http.HandlerFunc) (string, []domain.Degradation) {
	t.Helper()
	server := httptest.NewServer(serve)
	defer server.Close()
	settings := rerank.Settings{Provider: rerank.ProviderHTTP, URL: server.URL, Candidates: 4, Timeout: timeout}
	scorer, err := rerank.Open(settings)
	require.NoError(t, err)
	gateway := reranked.New(alphabet{}, scorer, settings, slog.New(slog.DiscardHandler))
	matches, err := gateway.Search(t.Context(), domain.OwnerFilter{}, domain.Generation{}, query)
	require.NoError(t, err)
	var letters strings.Builder
	for _, hit := range matches.Hits {
		letters.WriteString(hit.Text)
	}
	return letters.String(), matches.Degraded
}

// favourQuery scores the document that equals the query above all others.
func favourQuery(w http.ResponseWriter, r *http.Request) {
	var request struct {
		Query     string
		Documents []string
	}
	_ = json.NewDecoder(r.Body).Decode(&request)
	var results []string
	for i, document := range request.Documents {
		score := -5
		if document == request.Query {
			score = 5
		}
		results = append(results, fmt.Sprintf(`{"index": %d, "relevance_score": %d}`, i, score))
	}
	_, _ = fmt.Fprintf(w, `{"results": [%s]}`, strings.Join(results, ","))
}

func TestOnlyTheCappedCandidatesAreReordered(t *testing.T) {
	t.Parallel()
	for want, query := range map[string]domain.Query{
		"c":      {Text: "c", Limit: 1},
		"cabdef": {Text: "c", Limit: 6},
		"abcdef": {Text: "e", Limit: 6},
		"abc":    {Text: "c", Limit: 3, Disable: []rank.Signal{rank.Rerank}},
	} {
		letters, degraded := search(t, time.Minute, query, favourQuery)
		require.Equal(t, want, letters)
		require.Empty(t, degraded)
	}
}

func TestAFavouredEchoStaysBelowWhatItRepeats(t *testing.T) {
	t.Parallel()
	letters, _ := search(t, time.Minute, domain.Query{Text: "d", Limit: 4}, favourQuery)
	require.Equal(t, "b", letters[:1])
}

func TestAFailingOrLateRerankerLeavesTheOrderAndSaysSo(t *testing.T) {
	t.Parallel()
	hang := func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		<-r.Context().Done()
	}
	for _, serve := range []http.HandlerFunc{http.NotFound, hang} {
		letters, degraded := search(t, 50*time.Millisecond, domain.Query{Text: "c", Limit: 3}, serve)
		require.Equal(t, "abc", letters)
		require.Equal(t, []domain.Degradation{domain.DegradedRerank}, degraded)
	}
}
