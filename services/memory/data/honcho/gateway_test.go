package honcho_test

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/threadkeep/threadkeep/internal/apperr"
	"github.com/threadkeep/threadkeep/internal/postgres"
	"github.com/threadkeep/threadkeep/migrations"
	"github.com/threadkeep/threadkeep/services/memory/data/embedding"
	"github.com/threadkeep/threadkeep/services/memory/data/honcho"
	"github.com/threadkeep/threadkeep/services/memory/domain"
	"github.com/threadkeep/threadkeep/test/conformance/memoryindex"
	"github.com/threadkeep/threadkeep/test/honchotest"
	"github.com/threadkeep/threadkeep/test/testenv"
)

// TestConformance runs against a real server if HONCHO_TEST_URL names one, with HONCHO_TEST_TOKEN if it needs that.
func TestConformance(t *testing.T) {
	t.Parallel()
	memoryindex.Run(t, func(t *testing.T) (domain.IMemoryGateway, domain.Generation) {
		url, token := os.Getenv("HONCHO_TEST_URL"), os.Getenv("HONCHO_TEST_TOKEN")
		if url == "" {
			server := standIn(t)
			url, token = server.URL, server.Token
		}
		return open(t, url, token), domain.Generation{Backend: domain.BackendHoncho}
	})
}

var model struct {
	once     sync.Once
	embedder embedding.Embedder
	err      error
}

func standIn(t *testing.T) *honchotest.Server {
	settings := embedding.Settings{Model: embedding.MiniLMInt8, RuntimeLibrary: testenv.ONNXRuntime(t)}
	model.once.Do(func() { model.embedder, model.err = embedding.Open(context.Background(), settings) })
	require.NoError(t, model.err)
	return honchotest.New(t, model.embedder)
}

func open(t *testing.T, url, token string) *honcho.Gateway {
	db, err := postgres.Open(testenv.MemoryDatabase(t).URL, migrations.Memory)
	require.NoError(t, err)
	t.Cleanup(db.Close)
	return honcho.New(db, honcho.Config{BaseURL: url, Token: token, EmbedWait: 5 * time.Minute}, slog.New(slog.NewTextHandler(t.Output(), nil)))
}

var (
	generation = domain.Generation{ID: "generation-1", Backend: domain.BackendHoncho}
	ada        = domain.OwnerFilter{Tenant: "acme.eu", AgentID: "support", UserID: "ada@example.com"}
	chat       = domain.Source{ID: "chat-1", Kind: domain.KindMessage, AgentID: ada.AgentID, UserID: ada.UserID}
)

type fixture struct {
	*testing.T
	server  *honchotest.Server
	gateway *honcho.Gateway
}

func newFixture(t *testing.T) fixture {
	t.Parallel()
	server := standIn(t)
	f := fixture{T: t, server: server, gateway: open(t, server.URL, server.Token)}
	require.NoError(t, f.gateway.Prepare(t.Context(), generation))
	return f
}

// opening is the chat's first change. Its messages have the ids m1, m2 and so on.
func opening(texts ...string) domain.Change {
	change := domain.Change{Source: chat, To: domain.Cursor{Revision: 1}}
	for i, text := range texts {
		change.Added = append(change.Added, domain.Item{
			Kind: domain.KindMessage, ID: fmt.Sprint("m", i+1), Text: text, ChatID: chat.ID, Seq: int64(i + 1), Role: "user", CreatedAt: time.Now(),
		})
	}
	return change
}

func (f fixture) apply(change domain.Change) error {
	stale, err := f.gateway.Apply(f.Context(), ada.Tenant, generation, []domain.Change{change})
	require.Empty(f, stale)
	return err
}

func (f fixture) find(text string) (ids []string) {
	matches, err := f.gateway.Search(f.Context(), ada, generation, domain.Query{Text: text, Limit: 10})
	require.NoError(f, err)
	for _, hit := range matches.Hits {
		ids = append(ids, hit.ID)
	}
	return ids
}

func TestARetryAfterALostReplyLeavesOneCopy(t *testing.T) {
	f := newFixture(t)
	change := opening("The parcel arrived.")
	f.server.LoseReplies(2)
	for range 2 {
		require.True(t, apperr.IsKind(f.apply(change), apperr.Unavailable))
		require.Empty(t, f.find("parcel"))
	}
	require.NoError(t, f.apply(change))
	require.Equal(t, []string{"m1"}, f.find("parcel"))
	require.Equal(t, []string{"The parcel arrived."}, f.server.Purge())
}

func TestDeletingAChatAlsoDeletesAnUploadThatNeverCounted(t *testing.T) {
	f := newFixture(t)
	f.server.LoseReplies(1)
	require.Error(t, f.apply(opening("The locker code is walrus.")))
	require.NoError(t, f.apply(domain.Change{Source: domain.Source{ID: chat.ID}, To: domain.Cursor{Revision: 2}, Gone: true}))
	require.Empty(t, f.server.Purge())
}

func TestADeleteCountsOnlyOnceHonchoHasAcceptedIt(t *testing.T) {
	f := newFixture(t)
	first := opening("The locker is blue.", "The locker code is walrus.")
	require.NoError(t, f.apply(first))
	removal := domain.Change{Source: chat, From: first.To, To: domain.Cursor{Revision: 2}, Removed: []string{"m2"}}

	f.server.LoseReplies(1)
	require.Error(t, f.apply(removal), "copying the survivor fails")
	f.server.RefuseDeletion(true)
	require.Error(t, f.apply(removal), "deleting the old session fails")
	require.Equal(t, []string{"m1"}, f.find("locker"))

	f.server.RefuseDeletion(false)
	require.NoError(t, f.apply(removal))
	require.Equal(t, []string{"m1"}, f.find("locker"))
	require.Equal(t, []string{"The locker is blue."}, f.server.Purge())
}

func TestThePartsOfOneLongMessageDoNotCrowdOutTheRest(t *testing.T) {
	f := newFixture(t)
	// Padding makes more than a hundred parts that are cheap to embed.
	long := strings.Repeat("parcel"+strings.Repeat(" ", 1494), 110)
	require.NoError(t, f.apply(opening(long, "Where is my order?")))
	require.Equal(t, []string{"m1", "m2"}, f.find("parcel"))
}

func TestAGenerationIsDroppedFromHonchoWithoutItsLedger(t *testing.T) {
	f := newFixture(t)
	require.NoError(t, f.apply(opening("The parcel arrived.")))
	afterLoss := open(t, f.server.URL, f.server.Token)
	require.NoError(t, afterLoss.Drop(t.Context(), domain.Generation{ID: "generation-2"}))
	require.Len(t, f.server.Purge(), 1)
	require.NoError(t, afterLoss.Drop(t.Context(), domain.Generation{ID: generation.ID}))
	require.Empty(t, f.server.Purge())
}

func TestAFailureNamesTheSettingToMend(t *testing.T) {
	f := newFixture(t)
	require.NoError(t, f.gateway.Check(t.Context()))
	require.ErrorContains(t, open(t, f.server.URL, "wrong").Check(t.Context()), "HONCHO_TOKEN")
	require.ErrorContains(t, open(t, "", "").Check(t.Context()), "HONCHO_BASE_URL")
}

// breakable is a real model that can lose its documents' vectors, or fail outright.
type breakable struct {
	embedding.Embedder

	down *atomic.Bool
}

func (breakable) EmbedDocuments(context.Context, []string) ([][]float32, error) { return nil, io.EOF }

func (b breakable) EmbedQuery(ctx context.Context, text string) ([]float32, error) {
	if b.down.Load() {
		return nil, io.EOF
	}
	return b.Embedder.EmbedQuery(ctx, text)
}

func TestKeywordsFindAMessageWhateverThePunctuationAndWithoutHonchosEmbedder(t *testing.T) {
	t.Parallel()
	standIn(t)
	var down atomic.Bool
	server := honchotest.New(t, breakable{model.embedder, &down})
	db, err := postgres.Open(testenv.MemoryDatabase(t).URL, migrations.Memory)
	require.NoError(t, err)
	t.Cleanup(db.Close)
	gateway := honcho.New(db, honcho.Config{BaseURL: server.URL, Token: server.Token}, slog.New(slog.DiscardHandler))
	require.NoError(t, gateway.Prepare(t.Context(), generation))
	_, err = gateway.Apply(t.Context(), ada.Tenant, generation, []domain.Change{{Source: chat, To: domain.Cursor{Revision: 1, Seq: 2}, Added: []domain.Item{
		{Kind: domain.KindMessage, ID: "m1", Role: "user", Text: "The parcel for ann@example.com was damaged."},
		{Kind: domain.KindMessage, ID: "m2", Role: "user", Text: "Good night."},
	}}})
	require.NoError(t, err)

	for _, degraded := range [][]domain.Degradation{nil, {domain.DegradedVector}} {
		down.Store(degraded != nil)
		for _, query := range []string{"Damaged parcel?", `"ann@example.com"?`} {
			matches, err := gateway.Search(t.Context(), ada, generation, domain.Query{Text: query, Limit: 5})
			require.NoError(t, err)
			require.Equal(t, degraded, matches.Degraded)
			require.Len(t, matches.Hits, 1, query)
			require.Equal(t, "m1", matches.Hits[0].ID)
		}
	}
}
