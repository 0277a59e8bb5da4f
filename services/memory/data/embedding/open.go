package embedding

import (
	"context"
	"errors"
	"fmt"
	"math"
	"strings"
)

// Open returns the embedder that the settings name. A local model is downloaded
// first if need be, which ctx bounds. A remote one is not contacted yet.
func Open(ctx context.Context, settings Settings) (Embedder, error) {
	if settings.provider() == ProviderOpenAI {
		return newRemote(settings), nil
	}
	if problems := settings.Problems(); len(problems) > 0 {
		return nil, errors.New(strings.Join(problems, "; "))
	}
	embedder, err := openLocal(ctx, settings)
	if err != nil {
		return nil, fmt.Errorf("open the embedding model %s: %w", settings.model(), err)
	}
	return withCache(embedder)
}

// Fetch makes sure that a local model's files are in place, without loading it.
func Fetch(ctx context.Context, settings Settings) error {
	if settings.provider() != ProviderLocal {
		return nil
	}
	if _, err := locate(ctx, settings); err != nil {
		return fmt.Errorf("fetch the embedding model %s: %w", settings.model(), err)
	}
	return nil
}

// normalize scales vector to unit length, in place.
func normalize(vector []float32) error {
	var squares float64
	for _, x := range vector {
		squares += float64(x) * float64(x)
	}
	if squares == 0 || math.IsNaN(squares) || math.IsInf(squares, 0) {
		return errors.New("the model returned a vector that is empty, zero or not finite")
	}
	scale := 1 / math.Sqrt(squares)
	for i, x := range vector {
		vector[i] = float32(float64(x) * scale)
	}
	return nil
}
