package pgvector_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/threadkeep/threadkeep/services/memory/data/embedding"
	"github.com/threadkeep/threadkeep/services/memory/data/pgvector"
	"github.com/threadkeep/threadkeep/services/memory/domain"
)

// faulty is a real model whose answers to queries go wrong.
type faulty struct {
	embedding.Embedder

	answer func() ([]float32, error)
}

func (f faulty) EmbedQuery(context.Context, string) ([]float32, error) { return f.answer() }

func TestSearchAnswersFromKeywordsAndSaysSoWhenTheEmbedder(t *testing.T) {
	t.Parallel()
	f := newFixture(t, realModel(t))
	f.apply(opening(ada, "chat", "The invoice was paid on Friday.", "My cat sleeps all day."))

	for name, answer := range map[string]func() ([]float32, error){
		"fails":                          func() ([]float32, error) { return nil, errors.New("overloaded") },
		"hangs and ignores its deadline": func() ([]float32, error) { <-t.Context().Done(); return nil, nil },
		"has changed its dimension":      func() ([]float32, error) { return []float32{0.6, 0.8}, nil },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			gateway := pgvector.New(f.db, only{faulty{realModel(t), answer}}, pgvector.WithQueryTimeout(200*time.Millisecond))
			matches, err := gateway.Search(t.Context(), ada, f.generation, domain.Query{Text: "invoice", Limit: 1, Now: epoch})
			require.NoError(t, err)
			require.Equal(t, []domain.Degradation{domain.DegradedVector}, matches.Degraded)
			require.Equal(t, []string{"chat/1"}, idsOf(matches))
		})
	}
}

func TestAReplyNamesTheHitThatItRepeats(t *testing.T) {
	t.Parallel()
	f := newFixture(t, realModel(t))
	change := opening(ada, "chat", "We adopted a beagle called Biscuit.", "The invoice was paid.", "You adopted a beagle called Biscuit.")
	change.Added[2].Role = "assistant"
	f.apply(change)

	repeats := map[string][]string{}
	for _, hit := range f.search(ada, domain.Query{Text: "What is the beagle called?"}).Hits {
		repeats[hit.ID] = hit.Repeats
	}
	require.Equal(t, map[string][]string{"chat/1": nil, "chat/2": nil, "chat/3": {"chat/1"}}, repeats)
}

func idsOf(matches domain.Matches) []string {
	ids := make([]string, len(matches.Hits))
	for i, hit := range matches.Hits {
		ids[i] = hit.ID
	}
	return ids
}

// remembering is a real model that embeds each distinct passage once, so that a
// large scope can be filled quickly with a few sentences.
type remembering struct {
	embedding.Embedder

	vectors map[string][]float32
}

func remember(t *testing.T) remembering { return remembering{realModel(t), map[string][]float32{}} }

func (r remembering) EmbedDocuments(ctx context.Context, texts []string) ([][]float32, error) {
	vectors := make([][]float32, len(texts))
	for i, text := range texts {
		if r.vectors[text] == nil {
			one, err := r.Embedder.EmbedDocuments(ctx, []string{text})
			if err != nil {
				return nil, err
			}
			r.vectors[text] = one[0]
		}
		vectors[i] = r.vectors[text]
	}
	return vectors, nil
}

// chatter is more than one block of messages, and too many for an exact scan.
func chatter() []string {
	subjects := []string{"The invoice", "Our release", "That meeting", "The parcel", "My report", "The backup"}
	states := []string{"is late again", "was cancelled", "needs a signature", "went well", "costs too much"}
	texts := make([]string, 2500)
	for i := range texts {
		texts[i] = subjects[i%len(subjects)] + " " + states[i%len(states)] + "."
	}
	return texts
}

func TestALargeScopeIsSearchedByMeaningAndByWordsUnderEveryFilter(t *testing.T) {
	t.Parallel()
	f := newFixture(t, remember(t))
	early := opening(ada, "early", "My puppy chewed through the sofa.")
	late := opening(ada, "late", "Ticket QX7731 is closed.")
	late.Added[0].Role = "assistant"
	f.apply(early, opening(ada, "noise", chatter()...), late)

	require.Equal(t, "early/1", idsOf(f.search(ada, domain.Query{Text: "dog destroyed furniture"}))[0])
	require.Equal(t, "late/1", idsOf(f.search(ada, domain.Query{Text: "QX7731"}))[0])

	// Thousands of messages are closer to this query than the only one that each filter admits.
	const query = "is it cancelled or late"
	require.Equal(t, []string{"late/1"}, idsOf(f.search(ada, domain.Query{Text: query, Filter: domain.Filter{Role: "assistant"}})))
	require.Equal(t, []string{"late/1"}, idsOf(f.search(ada, domain.Query{Text: query, Filter: domain.Filter{ChatID: "late"}})))

	hidden := domain.Hidden{Items: []string{"early/1"}}
	require.NotContains(t, idsOf(f.search(ada, domain.Query{Text: "puppy", Hidden: hidden})), "early/1")
}

func TestASmallUserRanksTheSameBesideALargeNeighbour(t *testing.T) {
	t.Parallel()
	f := newFixture(t, remember(t))
	f.apply(opening(ada, "own", "The invoice is late.", "I paid the invoice in cash.", "The parcel arrived."))
	query := domain.Query{Text: "late invoice"}
	alone := f.search(ada, query)
	require.NotEmpty(t, alone.Hits)

	f.apply(opening(domain.OwnerFilter{AgentID: ada.AgentID, UserID: "bob"}, "noise", chatter()...))
	require.Equal(t, alone, f.search(ada, query))
}

func TestAScopeRanksAfterDeletesAsIfTheyHadNeverBeenThere(t *testing.T) {
	t.Parallel()
	f := newFixture(t, remember(t))
	kept := []string{"The invoice is late.", "I paid the invoice in cash.", "The parcel arrived late."}
	bob := domain.OwnerFilter{Tenant: tenant, AgentID: ada.AgentID, UserID: "bob"}
	f.apply(opening(bob, "clean", kept...))

	// The kept messages lie on both sides of the noise, in different blocks.
	first, noise := opening(ada, "kept", kept[0]), opening(ada, "noise", chatter()...)
	f.apply(first, noise)
	f.apply(following(first, kept[1:]...))
	gone := following(noise)
	gone.Gone = true
	f.apply(gone)

	scores := func(scope domain.OwnerFilter) (lines []string) {
		for _, hit := range f.search(scope, domain.Query{Text: "late invoice"}).Hits {
			lines = append(lines, fmt.Sprintf("%.6f %s", hit.Score, hit.Text))
		}
		return slices.SortedFunc(slices.Values(lines), cmp.Compare)
	}
	require.NotEmpty(t, scores(bob))
	require.Equal(t, scores(bob), scores(ada))
}

func TestAReplicaThatHasSearchedAScopeSeesEveryLaterChange(t *testing.T) {
	t.Parallel()
	f := newFixture(t, remember(t))
	texts, random := chatter(), rand.New(rand.NewPCG(1, 1))
	query := domain.Query{Text: "late invoice", Limit: 50, Now: epoch}
	chat := opening(ada, "chat", texts[:60]...)
	for range 24 {
		// Another replica writes, and a third has never searched.
		writer := pgvector.New(f.db, only{f.embedder}, patient)
		_, err := writer.Apply(t.Context(), tenant, f.generation, []domain.Change{chat})
		require.NoError(t, err)
		for range random.IntN(3) {
			_, err = writer.EmbedNext(t.Context(), f.generation)
			require.NoError(t, err)
		}
		want, err := pgvector.New(f.db, only{f.embedder}, patient).Search(t.Context(), ada, f.generation, query)
		require.NoError(t, err)
		got, err := f.gateway.Search(t.Context(), ada, f.generation, query)
		require.NoError(t, err)
		require.NotEmpty(t, want.Hits)
		require.Equal(t, want, got)

		chat = following(chat, texts[chat.To.Seq:][:random.IntN(3)*random.IntN(20)]...)
		if random.IntN(3) == 0 {
			chat.Removed = []string{want.Hits[0].ID}
		}
	}
}

func TestAReplicaThatHasSearchedAScopeSeesDeletesFromItsOldPages(t *testing.T) {
	t.Parallel()
	f := newFixture(t, remember(t))
	chat, query := opening(ada, "chat", chatter()[:300]...), domain.Query{Text: "late invoice", Limit: 200, Now: epoch}
	f.apply(chat)
	all := chat.Added
	// One item, a whole page in the middle, the whole first page, and the last full one.
	for _, span := range [][2]int{{3, 4}, {64, 128}, {0, 64}, {192, 256}} {
		f.search(ada, query)
		chat = following(chat)
		for _, item := range all[span[0]:span[1]] {
			chat.Removed = append(chat.Removed, item.ID)
		}
		f.apply(chat)
		want, err := pgvector.New(f.db, only{f.embedder}, patient).Search(t.Context(), ada, f.generation, query)
		require.NoError(t, err)
		require.NotEmpty(t, want.Hits)
		got, err := f.gateway.Search(t.Context(), ada, f.generation, query)
		require.NoError(t, err)
		require.Equal(t, want, got)
	}
}

// listening is a real model that notes the last query.
type listening struct {
	embedding.Embedder

	heard *string
}

func (l listening) EmbedQuery(ctx context.Context, text string) ([]float32, error) {
	*l.heard = text
	return l.Embedder.EmbedQuery(ctx, text)
}

func TestAQueryIsEmbeddedWithoutTheNamesOfItsOwnScopesSpeakers(t *testing.T) {
	t.Parallel()
	var heard string
	f := newFixture(t, listening{realModel(t), &heard})
	own, other := opening(ada, "own", "I gave him a kite."), opening(domain.OwnerFilter{AgentID: ada.AgentID, UserID: "bob"}, "other", "Hello.")
	own.Added[0].Name, other.Added[0].Name = "Nadia", "Oskar"
	f.apply(own, other)

	f.search(ada, domain.Query{Text: "What did Nadia give Oskar?"})
	require.NotContains(t, heard, "Nadia")
	require.Contains(t, heard, "Oskar")
}
