package rerank

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
	"slices"
	"time"
)

const (
	maxReply = 8 << 20
	// maxQueryRunes keeps a pasted log from overflowing the server's window.
	maxQueryRunes = 500
)

// remote calls an endpoint in the shape of Cohere's rerank route.
type remote struct {
	settings Settings
	client   *http.Client
}

func newRemote(settings Settings) *remote {
	transport := &http.Transport{Proxy: http.ProxyFromEnvironment, MaxIdleConnsPerHost: 16, IdleConnTimeout: time.Minute}
	return &remote{settings: settings, client: &http.Client{Transport: transport}}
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
	r.client.CloseIdleConnections()
	return nil
}

func (r *remote) Score(ctx context.Context, query string, texts []string) ([]float64, error) {
	if runes := []rune(query); len(runes) > maxQueryRunes {
		query = string(runes[:maxQueryRunes])
	}
	answer, err := r.post(ctx, request{Model: r.settings.Model, Query: query, Documents: texts, TopN: len(texts)})
	if err != nil {
		return nil, err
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

func (r *remote) post(ctx context.Context, payload request) (reply, error) {
	body, err := json.Marshal(payload)
	if err != nil {
		return reply{}, err
	}
	call, err := http.NewRequestWithContext(ctx, http.MethodPost, r.settings.URL, bytes.NewReader(body))
	if err != nil {
		return reply{}, err
	}
	call.Header.Set("Content-Type", "application/json")
	if r.settings.APIKey != "" {
		call.Header.Set("Authorization", "Bearer "+r.settings.APIKey)
	}
	response, err := r.client.Do(call)
	if err != nil {
		return reply{}, err
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode != http.StatusOK {
		// The body is left out, since it may quote the texts.
		return reply{}, fmt.Errorf("the rerank endpoint answered %s", response.Status)
	}
	var answer reply
	if err := json.NewDecoder(io.LimitReader(response.Body, maxReply)).Decode(&answer); err != nil {
		return reply{}, fmt.Errorf("the rerank endpoint's reply is not a list of results: %w", err)
	}
	return answer, nil
}
