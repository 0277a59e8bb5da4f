package rerank

import (
	"context"
	"errors"
	"fmt"
	"math"
	"net/http"
	"slices"

	"github.com/threadkeep/threadkeep/internal/jsonhttp"
	"github.com/threadkeep/threadkeep/internal/shorten"
)

// maxQueryChars keeps a pasted log from overflowing the server's window.
const maxQueryChars = 500

// remote calls an endpoint in the shape of Cohere's rerank route.
type remote struct {
	settings Settings
	client   *jsonhttp.Client
}

func newRemote(settings Settings) *remote {
	return &remote{settings: settings, client: jsonhttp.New(settings.URL, jsonhttp.Bearer(settings.APIKey), 0)}
}

type request struct {
	Model     string   `json:"model,omitempty"`
	Query     string   `json:"query"`
	Documents []string `json:"documents"`
	TopN      int      `json:"top_n"`
}

type reply struct {
	Results []struct {
		Index int      `json:"index"`
		Score *float64 `json:"relevance_score"`
	} `json:"results"`
}

func (r *remote) Close() error {
	r.client.Close()
	return nil
}

func (r *remote) Score(ctx context.Context, query string, texts []string) ([]float64, error) {
	var answer reply
	asked := request{Model: r.settings.Model, Query: shorten.Start(query, maxQueryChars), Documents: texts, TopN: len(texts)}
	err := r.client.Call(ctx, http.MethodPost, "", asked, &answer)
	if status := jsonhttp.Status(err); status != 0 {
		return nil, fmt.Errorf("the rerank endpoint answered %d %s", status, http.StatusText(status))
	}
	if err != nil {
		return nil, fmt.Errorf("call the rerank endpoint: %w", err)
	}
	scores, seen := make([]float64, len(texts)), make([]bool, len(texts))
	for _, result := range answer.Results {
		if result.Index >= 0 && result.Index < len(texts) && result.Score != nil {
			scores[result.Index], seen[result.Index] = *result.Score, true
		}
	}
	if slices.Contains(seen, false) {
		return nil, errors.New("the rerank endpoint did not score every text")
	}
	return asLogOdds(scores), nil
}

// asLogOdds converts scores that look like probabilities; servers give either.
func asLogOdds(scores []float64) []float64 {
	if slices.ContainsFunc(scores, func(p float64) bool { return p < 0 || p > 1 }) {
		return scores
	}
	const margin = 1e-6
	for i, p := range scores {
		scores[i] = math.Log((p + margin) / (1 - p + margin))
	}
	return scores
}
