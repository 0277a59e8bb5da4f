package embedding

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"time"
	"unicode"

	"github.com/threadkeep/threadkeep/internal/jsonhttp"
)

const (
	// remoteBatch is the most that common servers take by default.
	remoteBatch   = 32
	remoteTimeout = time.Minute
	// shortestStart is the fewest characters that a refused text is cut to.
	shortestStart = 64
)

// remote calls an OpenAI-compatible endpoint. It does not retry: a search would
// rather go on without a vector, and indexing has retries of its own.
type remote struct {
	splitter
	id, model  string
	client     *jsonhttp.Client
	dimensions atomic.Int64
	// batch is how many texts a request holds. It falls when the server refuses that many.
	batch atomic.Int64
}

func newRemote(settings Settings) *remote {
	r := &remote{
		splitter: estimateTokens,
		id:       settings.ModelID(),
		model:    settings.model(),
		client:   jsonhttp.New(cmp.Or(settings.BaseURL, "https://api.openai.com/v1"), jsonhttp.Bearer(settings.APIKey), remoteTimeout),
	}
	r.batch.Store(remoteBatch)
	return r
}

// estimateTokens stands in for a tokenizer that only the server has. It errs on
// the high side, and a passage is half of the smallest window in common use.
func estimateTokens(word string) int {
	const perToken = 4 // letters, in English
	weight := 0
	for _, r := range word {
		if r <= unicode.MaxASCII && unicode.IsLetter(r) {
			weight++
		} else {
			weight += perToken
		}
	}
	return (weight + perToken - 1) / perToken
}

func (r *remote) Model() string { return r.id }

func (r *remote) Close() error {
	r.client.Close()
	return nil
}

func (r *remote) EmbedQuery(ctx context.Context, text string) ([]float32, error) {
	vectors, err := r.EmbedDocuments(ctx, []string{r.abridge(text)})
	if err != nil {
		return nil, err
	}
	return vectors[0], nil
}

func (r *remote) EmbedDocuments(ctx context.Context, texts []string) ([][]float32, error) {
	vectors := make([][]float32, 0, len(texts))
	limit := int(r.batch.Load())
	for len(vectors) < len(texts) {
		batch := texts[len(vectors):min(len(vectors)+limit, len(texts))]
		embedded, err := r.embed(ctx, batch)
		switch {
		case isTooLarge(err) && len(batch) > 1:
			limit = (len(batch) + 1) / 2
			continue
		case isTooLarge(err):
			// The text is to blame, so the server's cap is still unknown.
			limit = int(r.batch.Load())
			embedded, err = r.embedStart(ctx, batch[0], err)
		}
		if err != nil {
			return nil, fmt.Errorf("embed with %s: %w", r.id, err)
		}
		vectors = append(vectors, embedded...)
	}
	r.batch.Store(int64(limit))
	return vectors, nil
}

// embedStart embeds as much of a refused text as the server takes, since its window may be smaller than we guess.
func (r *remote) embedStart(ctx context.Context, text string, err error) (vectors [][]float32, _ error) {
	for start := []rune(text); isTooLarge(err) && len(start) >= 2*shortestStart; {
		start = start[:len(start)/2]
		vectors, err = r.embed(ctx, []string{string(start)})
	}
	return vectors, err
}

// remoteRequest leaves out encoding_format: floats are the default, and Voyage refuses the value "float".
type remoteRequest struct {
	Model string   `json:"model"`
	Input []string `json:"input"`
}

type remoteReply struct {
	Data []struct {
		Index     int       `json:"index"`
		Embedding []float32 `json:"embedding"`
	} `json:"data"`
}

func (r *remote) embed(ctx context.Context, texts []string) ([][]float32, error) {
	input := make([]string, len(texts))
	for i, text := range texts {
		input[i] = cmp.Or(strings.TrimSpace(text), ".") // Servers refuse blank input.
	}
	var reply remoteReply
	if err := r.client.Call(ctx, http.MethodPost, "/embeddings", remoteRequest{Model: r.model, Input: input}, &reply); err != nil {
		return nil, withAdvice(err)
	}
	if len(reply.Data) != len(texts) {
		return nil, fmt.Errorf("the endpoint returned %d vectors for %d texts", len(reply.Data), len(texts))
	}

	numbered := false // Some servers answer in order and leave every index zero.
	for _, item := range reply.Data {
		numbered = numbered || item.Index != 0
	}
	vectors := make([][]float32, len(texts))
	for i, item := range reply.Data {
		if numbered {
			i = item.Index
		}
		if i < 0 || i >= len(vectors) || vectors[i] != nil {
			return nil, fmt.Errorf("the endpoint returned a wrong or repeated index, %d", i)
		}
		if err := normalize(item.Embedding); err != nil {
			return nil, err
		}
		got := int64(len(item.Embedding))
		r.dimensions.CompareAndSwap(0, got)
		if want := r.dimensions.Load(); got != want {
			return nil, fmt.Errorf("the endpoint returned %d dimensions, and %d before", got, want)
		}
		vectors[i] = item.Embedding
	}
	return vectors, nil
}

// isTooLarge recognises the answers that servers give to too many texts or tokens. llama.cpp's is a 500.
func isTooLarge(err error) bool {
	refusal, ok := errors.AsType[*jsonhttp.StatusError](err)
	return ok && (strings.Contains(refusal.Body, "too large") ||
		slices.Contains([]int{http.StatusBadRequest, http.StatusRequestEntityTooLarge, http.StatusUnprocessableEntity}, refusal.Code))
}

func withAdvice(err error) error {
	switch status := jsonhttp.Status(err); {
	case status == http.StatusUnauthorized, status == http.StatusForbidden:
		return fmt.Errorf("%w; check EMBEDDING_API_KEY", err)
	case status == http.StatusBadRequest, status == http.StatusNotFound:
		return fmt.Errorf("%w; check EMBEDDING_MODEL, and EMBEDDING_BASE_URL, which usually ends in /v1", err)
	case errors.Is(err, jsonhttp.ErrNotJSON):
		return errors.New("the endpoint's reply is not a list of embeddings")
	default:
		return err
	}
}
