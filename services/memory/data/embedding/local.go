package embedding

import (
	"context"
	"runtime"

	"golang.org/x/sync/errgroup"

	"github.com/threadkeep/threadkeep/services/memory/data/encoder"
)

// windowTokens is the most that a local model reads of one text.
const windowTokens = 256

// local runs a model in this process.
type local struct {
	splitter
	id         string
	folder     folder
	tokenizer  *encoder.Tokenizer
	model      *encoder.Model
	dimensions int

	// Documents and queries take turns apart, so a backlog never holds up a
	// search. Together the two lanes bound the memory that the model works in.
	documents, queries lane
}

// lane admits as many calls at once as its capacity.
type lane chan struct{}

func openLocal(ctx context.Context, settings Settings) (*local, error) {
	folder, err := locate(ctx, settings)
	if err != nil {
		return nil, err
	}
	tokenizer, err := encoder.LoadTokenizer(folder.tokenizer)
	if err != nil {
		return nil, err
	}
	model, err := encoder.Load(settings.RuntimeLibrary, folder.graph)
	if err != nil {
		return nil, err
	}
	processors, threads := runtime.GOMAXPROCS(0), settings.Threads
	if threads == 0 {
		threads = min(processors, 4)
	}
	l := &local{
		splitter:  func(word string) int { return len(tokenizer.Tokens(word)) },
		id:        settings.ModelID(),
		folder:    folder,
		tokenizer: tokenizer,
		model:     model,
		documents: make(lane, threads),
		queries:   make(lane, processors),
	}
	probe, err := l.EmbedQuery(ctx, "dimensions")
	if err != nil {
		_ = l.Close()
		return nil, err
	}
	l.dimensions = len(probe)
	return l, nil
}

func (l *local) Model() string { return l.id }

func (l *local) Close() error { return l.model.Close() }

func (l *local) EmbedQuery(ctx context.Context, text string) ([]float32, error) {
	return l.embed(ctx, l.queries, l.folder.queryPrompt+l.abridge(text))
}

func (l *local) EmbedDocuments(ctx context.Context, texts []string) ([][]float32, error) {
	vectors := make([][]float32, len(texts))
	group, ctx := errgroup.WithContext(ctx)
	// A call queues only a few texts at a time, so a short call from one tenant
	// is served between the texts of another's import.
	group.SetLimit(cap(l.documents))
	for i, text := range texts {
		group.Go(func() (err error) {
			vectors[i], err = l.embed(ctx, l.documents, l.folder.documentPrompt+text)
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	return vectors, nil
}

func (l *local) embed(ctx context.Context, turns lane, text string) ([]float32, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	select {
	case turns <- struct{}{}:
		defer func() { <-turns }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}

	tokens := l.tokenizer.Tokens(text)
	output, err := l.model.Run(l.tokenizer.Single(tokens[:min(len(tokens), windowTokens-2)]))
	if err != nil {
		return nil, err
	}
	rows := output.Rows
	if l.folder.firstTokenOnly {
		rows = 1
	}
	// The sum points the same way as the mean.
	vector := make([]float32, output.Width)
	for row := range rows {
		for i, x := range output.Row(row) {
			vector[i] += x
		}
	}
	if err := normalize(vector); err != nil {
		return nil, err
	}
	return vector, nil
}
