package main

import (
	"context"
	_ "embed"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/threadkeep/threadkeep/pkg/client"
)

// impersonal holds a message on each line that no memory bears on. They are our own, and model-labelled.
//
//go:embed impersonal.txt
var impersonal string

// idleQuestions is how many questions of each sort without an answer are put to a corpus, at most.
const idleQuestions = 20

// blockFigures are sums over the questions of one set or category.
type blockFigures struct {
	// held and heldWithoutFloor sum the shares of the questions' evidence that the block has.
	questions, held, heldWithoutFloor float64
	foreign, quietOnForeign           float64
	impersonal, quietOnImpersonal     float64
}

// measureBlocks asks for the memory block of each question, and of questions that the corpus has no answer to.
func measureBlocks(ctx context.Context, api *client.Client, corpora []corpus, out io.Writer) error {
	figures := map[string]*blockFigures{}
	row := func(name string) *blockFigures {
		if figures[name] == nil {
			figures[name] = &blockFigures{}
		}
		return figures[name]
	}
	lines := strings.Split(strings.TrimSpace(impersonal), "\n")
	for i, c := range corpora {
		blocks, err := newBlockReader(ctx, api, c)
		if err != nil {
			return err
		}
		for _, q := range c.questions {
			held, unfloored := blocks.held(ctx, q, nil), blocks.held(ctx, q, new(0.0))
			names := []string{c.set}
			if c.set == everydaySet {
				names = append(names, c.set+": "+q.Category)
			}
			for _, name := range names {
				f := row(name)
				f.questions, f.held, f.heldWithoutFloor = f.questions+1, f.held+held, f.heldWithoutFloor+unfloored
			}
		}
		f := row(c.set)
		for _, text := range foreignQuestions(corpora, i) {
			f.foreign, f.quietOnForeign = f.foreign+1, f.quietOnForeign+blocks.quiet(ctx, text)
		}
		for n := range idleQuestions {
			f.impersonal, f.quietOnImpersonal = f.impersonal+1, f.quietOnImpersonal+blocks.quiet(ctx, lines[(i*idleQuestions+n)%len(lines)])
		}
		if blocks.err != nil {
			return fmt.Errorf("%s/%s: %w", c.set, c.name, blocks.err)
		}
	}
	printBlocks(out, figures)
	return nil
}

// foreignQuestions returns questions of the set's other corpora. The everyday people ask alike, so they lend none.
func foreignQuestions(corpora []corpus, own int) (texts []string) {
	for _, other := range slices.Concat(corpora[own+1:], corpora[:own]) {
		if other.set == corpora[own].set && other.set != everydaySet {
			for _, q := range other.questions {
				texts = append(texts, q.Question)
			}
		}
	}
	return texts[:min(len(texts), idleQuestions)]
}

// blockReader asks for the blocks of one corpus, and keeps the first error.
type blockReader struct {
	api    *client.Client
	corpus corpus
	// externalIDs gives the corpus's id of each stored message.
	externalIDs map[string]string
	err         error
}

func newBlockReader(ctx context.Context, api *client.Client, c corpus) (*blockReader, error) {
	r := &blockReader{api: api, corpus: c, externalIDs: map[string]string{}}
	for chat, err := range api.Chats(ctx, client.ChatQuery{AgentID: agent, UserID: c.user}) {
		if err != nil {
			return nil, err
		}
		for m, err := range api.Messages(ctx, chat.ID, client.MessageQuery{}) {
			if err != nil {
				return nil, err
			}
			r.externalIDs[m.ID] = m.ExternalID
		}
	}
	return r, nil
}

func (r *blockReader) read(ctx context.Context, q question, minRelevance *float64) (ids []string) {
	block, err := r.api.MemoryContext(ctx, client.ContextRequest{
		AgentID: agent, UserID: r.corpus.user, Query: q.Question, Now: time.UnixMilli(q.AskedAt).UTC(), MinRelevance: minRelevance,
	})
	if err == nil && len(block.Degraded) > 0 {
		err = fmt.Errorf("the block is degraded: %v", block.Degraded)
	}
	if r.err == nil {
		r.err = err
	}
	for _, source := range block.Sources {
		ids = append(ids, r.externalIDs[source.ID])
	}
	return ids
}

func (r *blockReader) held(ctx context.Context, q question, minRelevance *float64) float64 {
	ids := r.read(ctx, q, minRelevance)
	return outcome{Evidence: slices.Compact(slices.Sorted(slices.Values(q.Evidence))), Hits: ids}.recall(len(ids))
}

// quiet is 1 if the block is empty.
func (r *blockReader) quiet(ctx context.Context, text string) float64 {
	if len(r.read(ctx, question{Question: text, AskedAt: r.corpus.messages[len(r.corpus.messages)-1].Timestamp}, nil)) > 0 {
		return 0
	}
	return 1
}
