package main

import (
	"context"
	"encoding/json"
	"fmt"
	"math"
	"runtime"
	"runtime/debug"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"

	"github.com/threadkeep/threadkeep/internal/entityid"
	"github.com/threadkeep/threadkeep/internal/postgres"
	"github.com/threadkeep/threadkeep/migrations"
	access "github.com/threadkeep/threadkeep/services/access/domain"
	"github.com/threadkeep/threadkeep/services/memory/data/embedding"
	"github.com/threadkeep/threadkeep/services/memory/data/pgvector"
	"github.com/threadkeep/threadkeep/services/memory/domain"
	"github.com/threadkeep/threadkeep/test/conformance/memoryindex"
	"github.com/threadkeep/threadkeep/test/harness"
)

// The two users of a filled system.
const (
	smallUser = "small"
	largeUser = "large"
	smallSize = 1000
)

const (
	// sentencesByTopic gives 3,000 real vectors, and so millions of pairs.
	sentencesByTopic = 150
	// noise is the length of the random vector that perturbs each blend.
	noise = 0.2
	// fillBatch is the number of messages in one write.
	fillBatch = 2000
	// One message in rareEvery has rareMetadata.
	rareEvery = 1000
)

var rareMetadata = json.RawMessage(`{"ticket":"open"}`)

// sentence is a statement with its real vector.
type sentence struct {
	text   string
	vector []float32
}

// realSentences returns sentencesByTopic statements for each topic in turn.
func (r *run) realSentences() []sentence {
	if r.sentences != nil {
		return r.sentences
	}
	w := newWriter(2)
	texts := make([]string, len(topics)*sentencesByTopic)
	for i := range texts {
		texts[i] = w.fill(statements, topics[i/sentencesByTopic])
	}
	vectors, err := r.embedder().EmbedDocuments(r.Context(), texts)
	require.NoError(r, err)
	for i, text := range texts {
		r.sentences = append(r.sentences, sentence{text, vectors[i]})
	}
	return r.sentences
}

// blender writes messages of two real sentences, and stands in for the model
// with a perturbed blend of their vectors. A million real calls would take an hour.
type blender struct {
	embedding.Embedder

	writer    *writer
	sentences []sentence
	// vectors is shared by all writers, since any of them may embed what another has stored.
	vectors *sync.Map
}

func (b *blender) For(context.Context, domain.Model) (embedding.Embedder, error) { return b, nil }

func (b *blender) Split(text string) []embedding.Passage {
	return []embedding.Passage{{Text: text, End: len(text)}}
}

func (b *blender) EmbedDocuments(_ context.Context, texts []string) ([][]float32, error) {
	vectors := make([][]float32, len(texts))
	for i, text := range texts {
		vector, _ := b.vectors.LoadAndDelete(text)
		// A text that was written twice has only one blend.
		if vectors[i], _ = vector.([]float32); vectors[i] == nil {
			vectors[i] = b.sentences[0].vector
		}
	}
	return vectors, nil
}

// message starts on the chat's topic and goes on to any other.
func (b *blender) message(topic int) string {
	random := b.writer.random
	first, second := pick(b.writer, b.sentences[topic*sentencesByTopic:][:sentencesByTopic]), pick(b.writer, b.sentences)
	share, spread := 0.5+0.3*random.Float32(), noise*float32(math.Sqrt(12/float64(len(first.vector))))
	vector := make([]float32, len(first.vector))
	var squares float32
	for i := range vector {
		vector[i] = share*first.vector[i] + (1-share)*second.vector[i] + spread*(random.Float32()-0.5)
		squares += vector[i] * vector[i]
	}
	for i, length := 0, float32(math.Sqrt(float64(squares))); i < len(vector); i++ {
		vector[i] /= length
	}
	text := b.writer.around(first.text, second.text)
	b.vectors.Store(text, vector)
	return text
}

// chat is the change that indexes a whole chat. The chats of a user are an hour apart.
func (b *blender) chat(user string, hoursAgo int) domain.Change {
	change := domain.Change{
		Source: domain.Source{ID: entityid.Entity("chat").New(), Kind: domain.KindMessage, AgentID: agent, UserID: user},
		To:     domain.Cursor{Revision: 1, Seq: chatLength},
	}
	topic, began := b.writer.random.IntN(len(topics)), time.Now().Add(-time.Duration(hoursAgo+1)*time.Hour)
	for i := range chatLength {
		change.Added = append(change.Added, domain.Item{
			Kind: domain.KindMessage, ID: entityid.Entity("message").New(), Text: b.message(topic),
			ChatID: change.Source.ID, Seq: int64(i + 1), Role: roleAt(i), CreatedAt: began.Add(time.Duration(i) * time.Minute),
		})
	}
	if hoursAgo%(rareEvery/chatLength) == 1 {
		item := &change.Added[b.writer.random.IntN(chatLength)]
		item.Metadata, item.Tags = rareMetadata, domain.TagsOf(rareMetadata)
	}
	return change
}

// filledSystem is an all-in-one system whose index holds a small user beside a large one.
type filledSystem struct {
	tenant

	// size is the number of the large user's passages.
	size       int
	db         *pgx.Conn
	generation domain.Generation
	// firstChat is the large user's oldest, and the only one that the chat store has too.
	firstChat string
}

// hundredThousand returns the filled system that several benchmarks share.
func (r *run) hundredThousand() *filledSystem {
	if r.filled == nil {
		r.filled = r.fill(r.whole, r.scaled(100_000))
	}
	return r.filled
}

// fill writes through the product's own gateway, so the index is laid out as
// the worker would leave it. The system lives as long as its owner.
func (r *run) fill(owner *task, size int, options ...harness.Option) *filledSystem {
	system := harness.Start(owner, options...)
	f := &filledSystem{tenant: r.newTenant(system), size: max(size/fillBatch, 1) * fillBatch, db: r.connect(owner, system.MemoryDB)}
	f.firstChat = r.newChat(f.tenant, largeUser, newWriter(0).messages(chatLength))
	r.awaitIndex(f.tenant)
	require.NoError(r, f.db.QueryRow(r.Context(), `SELECT id FROM generation WHERE NOT dropped`).Scan(&f.generation.ID))
	pool, err := postgres.Open(system.MemoryDB.URL+"&synchronous_commit=off", migrations.Memory)
	require.NoError(r, err)
	defer pool.Close()

	// Each batch has its own seed, so the small user is the same in every system.
	model, sentences := r.embedder(), r.realSentences()
	var vectors sync.Map
	// The system's own worker would embed the passages for real.
	system.Stop(r, harness.All)
	write := func(seed uint64, user string, firstChat, chats int) {
		b := &blender{Embedder: model, writer: newWriter(seed), sentences: sentences, vectors: &vectors}
		changes := make([]domain.Change, chats)
		for i := range changes {
			changes[i] = b.chat(user, firstChat+i)
		}
		gateway := pgvector.New(pool, b)
		stale, err := gateway.Apply(r.Context(), access.Tenant(f.Name), f.generation, changes)
		require.NoError(r, err)
		require.Empty(r, stale)
		memoryindex.EmbedAll(r, gateway, f.generation)
	}
	took := timed(func() {
		// This process keeps little and makes much garbage.
		defer debug.SetGCPercent(debug.SetGCPercent(800))
		write(3, smallUser, 0, smallSize/chatLength)
		writers := min(runtime.NumCPU(), 3)
		r.together(writers, func(first int) {
			for batch := first; batch < f.size/fillBatch && !r.Failed(); batch += writers {
				const chats = fillBatch / chatLength
				from := max(batch*chats, 1)
				write(uint64(4+batch), largeUser, from, (batch+1)*chats-from)
			}
		})
		// Left to Postgres, these would run during the measurements.
		r.exec(f.db, `VACUUM ANALYZE`)
		r.exec(f.db, `CHECKPOINT`)
	})
	system.Start(owner, harness.All)
	system.AwaitReady(r)
	require.EqualValues(r, smallSize+f.size, r.status(f.tenant).Messages)
	r.Logf("filled %s passages in %s: %s", grouped(f.size), took.Round(time.Second), r.tableSizes(f))
	return f
}

func (r *run) tableSizes(f *filledSystem) string {
	const sql = `
		SELECT string_agg(format('%s %s', name, pg_total_relation_size(name::regclass) / $1::integer), ', ')
		FROM unnest(ARRAY['item', 'passage', 'page', 'posting']) AS name`
	var sizes string
	require.NoError(r, f.db.QueryRow(r.Context(), sql, smallSize+f.size).Scan(&sizes))
	return fmt.Sprint("bytes for each in ", sizes)
}
