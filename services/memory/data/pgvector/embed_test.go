package pgvector_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/threadkeep/threadkeep/services/memory/data/embedding"
	"github.com/threadkeep/threadkeep/services/memory/domain"
)

// picky is a real model that refuses the word "poison", and notes what it has embedded.
type picky struct {
	embedding.Embedder

	mu       sync.Mutex
	embedded []string
}

func (p *picky) EmbedDocuments(ctx context.Context, texts []string) ([][]float32, error) {
	if strings.Contains(strings.Join(texts, " "), "poison") {
		return nil, errors.New("refused")
	}
	p.mu.Lock()
	p.embedded = append(p.embedded, texts...)
	p.mu.Unlock()
	return p.Embedder.EmbedDocuments(ctx, texts)
}

func (f *fixture) embedNext() error {
	found, err := f.gateway.EmbedNext(f.t.Context(), f.generation)
	require.True(f.t, found)
	return err
}

func (f *fixture) waiting(scope domain.OwnerFilter) int64 {
	backlog, err := f.gateway.EmbeddingBacklog(f.t.Context(), scope, f.generation)
	require.NoError(f.t, err)
	return backlog.Pending
}

func TestAMessageIsFoundByItsWordsBeforeItHasAVector(t *testing.T) {
	t.Parallel()
	f := newFixture(t, remember(t))
	chat := opening(ada, "chat", chatter()[:100]...)
	f.apply(chat)
	f.store(following(chat, "My puppy chewed through the sofa."))
	require.Equal(t, "chat/101", idsOf(f.search(ada, domain.Query{Text: "puppy"}))[0])
	require.EqualValues(t, 1, f.waiting(ada))

	require.NoError(t, f.embedNext())
	require.Equal(t, "chat/101", idsOf(f.search(ada, domain.Query{Text: "dog destroyed furniture"}))[0])
	require.Zero(t, f.waiting(domain.OwnerFilter{}))
}

func TestAShortMessageIsEmbeddedBeforeLongOnesAndBeforeAnotherUsersFlood(t *testing.T) {
	t.Parallel()
	model := &picky{Embedder: realModel(t)}
	f := newFixture(t, model)
	f.generation.Model.Provider = embedding.ProviderLocal
	user := func(name string) domain.OwnerFilter { return domain.OwnerFilter{AgentID: "support", UserID: name} }
	log := opening(ada, "log", strings.Repeat("The disk is still full. ", 1000))
	f.store(log)
	for i := range 5 {
		f.store(opening(user("bo"), fmt.Sprint("flood-", i), "Flood."))
	}
	f.store(opening(user("cy"), "line", "One line."))
	f.store(following(log, "Why is that?"))

	for range 3 {
		require.NoError(t, f.embedNext())
	}
	require.Subset(t, model.embedded, []string{"One line.", "Why is that?"})
	require.EqualValues(t, 1, f.waiting(ada), "the log is not finished")
}

func TestARefusedTextHoldsBackNoOtherAndItsDeletionEndsTheWait(t *testing.T) {
	t.Parallel()
	model := &picky{Embedder: realModel(t)}
	f := newFixture(t, model)
	chat := opening(ada, "chat", "Before.", "A poison.")
	f.store(chat)
	require.Error(t, f.embedNext())

	chat = following(chat, "After.")
	f.store(chat)
	require.Error(t, f.embedNext())
	require.Equal(t, []string{"After.", "Before."}, slices.Sorted(slices.Values(model.embedded)))

	chat = following(chat)
	chat.Removed = []string{"chat/2"}
	f.store(chat)
	require.Zero(t, f.waiting(domain.OwnerFilter{}))
}
