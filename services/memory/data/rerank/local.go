package rerank

import (
	"context"
	"errors"
	"runtime"

	"golang.org/x/sync/errgroup"

	"github.com/threadkeep/threadkeep/services/memory/data/encoder"
)

// What the model reads of a query, and of a text. A hit is one passage and fits whole.
const (
	queryTokens = 64
	textTokens  = 189
)

type local struct {
	tokenizer *encoder.Tokenizer
	model     *encoder.Model
	// running bounds the texts being scored, over all searches.
	running chan struct{}
}

func openLocal(settings Settings) (*local, error) {
	dir, err := encoder.Dir(settings.ModelDir, settings.Model)
	if err != nil {
		return nil, err
	}
	tokenizerFile, graph, err := encoder.Files(dir)
	if err != nil {
		return nil, err
	}
	l := &local{running: make(chan struct{}, runtime.GOMAXPROCS(0))}
	if l.tokenizer, err = encoder.LoadTokenizer(tokenizerFile); err != nil {
		return nil, err
	}
	if l.model, err = encoder.Load(settings.RuntimeLibrary, graph); err != nil {
		return nil, err
	}
	if _, err := l.score(nil, "probe"); err != nil {
		return nil, errors.Join(err, l.Close())
	}
	return l, nil
}

func (l *local) Close() error { return l.model.Close() }

func (l *local) Score(ctx context.Context, query string, texts []string) ([]float64, error) {
	question := l.tokenizer.Tokens(query)
	question = question[:min(len(question), queryTokens)]
	scores := make([]float64, len(texts))
	group, ctx := errgroup.WithContext(ctx)
	// With only a few texts in the queue each, searches take turns.
	group.SetLimit(cap(l.running))
	for i, text := range texts {
		group.Go(func() (err error) {
			select {
			case l.running <- struct{}{}:
				defer func() { <-l.running }()
			case <-ctx.Done():
			}
			if err = ctx.Err(); err == nil {
				scores[i], err = l.score(question, text)
			}
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	return scores, nil
}

func (l *local) score(question []int64, text string) (float64, error) {
	tokens := l.tokenizer.Tokens(text)
	output, err := l.model.Run(l.tokenizer.Pair(question, tokens[:min(len(tokens), textTokens)]))
	if err != nil {
		return 0, err
	}
	if len(output.Values) != 1 {
		return 0, errors.New("the model is no cross-encoder: it gives more than one number")
	}
	return float64(output.Values[0]), nil
}
