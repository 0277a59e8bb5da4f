package data_test

import (
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/threadkeep/threadkeep/internal/postgres"
	"github.com/threadkeep/threadkeep/migrations"
	"github.com/threadkeep/threadkeep/services/chat/data/chatsql"
	"github.com/threadkeep/threadkeep/services/chat/data/chatstore"
	"github.com/threadkeep/threadkeep/services/chat/data/feedstore"
	"github.com/threadkeep/threadkeep/services/chat/data/jobstore"
	"github.com/threadkeep/threadkeep/services/chat/data/transferstore"
	"github.com/threadkeep/threadkeep/services/chat/domain"
)

// Plans are cached, so those made for an empty database must suit a full one too.
func TestWorkDoesNotGrowWithTheChatOrTheTenant(t *testing.T) {
	t.Parallel()
	const bulk, mostRowsRead = 10_000, 300
	ctx, s := t.Context(), newStore(t)
	// One connection, so that its plans and its counters are the only ones.
	db, err := postgres.Open(s.URL+"&pool_max_conns=1", migrations.Chat)
	require.NoError(t, err)
	t.Cleanup(db.Close)
	s.chats, s.feed = chatstore.NewGateway(db, chatsql.NewPartitions(db)), feedstore.NewGateway(db)
	require.NoError(t, s.feed.OpenGeneration(ctx, generation))
	target := s.newChat()
	s.say(target, "first")

	read := func(selection domain.Selection) func() error {
		return func() error {
			_, err := s.chats.Read(ctx, tenant, []domain.LogQuery{{Target: target, Selections: []domain.Selection{selection}, ChangeLimit: 10}})
			return err
		}
	}
	scope := domain.FeedScope{GenerationID: generation, AgentID: "support", UserID: "ben"}
	operations := map[string]func() error{
		"newest page":    read(domain.Selection{Kinds: []domain.Kind{domain.KindMessage, domain.KindHandoff}, Limit: 50}),
		"middle page":    read(domain.Selection{Kinds: domain.AllKinds(), Ascending: true, AfterSeq: bulk / 2, Limit: 50}),
		"latest summary": read(domain.Selection{Kinds: []domain.Kind{domain.KindSummary}, Limit: 1}),
		"by external id": read(domain.Selection{ExternalID: "first", Limit: 1}),
		"by id":          read(domain.Selection{MessageID: chatsql.MessageEntity.New(), Limit: 1}),
		"changes":        read(domain.Selection{Ascending: true, Recallable: true, AfterSeq: bulk / 2, Limit: 50, MaxBytes: 1 << 20}),
		"repeat": func() error {
			_, err := s.chats.Append(ctx, tenant, target, saying("first"))
			return err
		},
		"append and delete": func() error {
			return s.chats.DeleteMessage(ctx, tenant, target, s.say(target, chatsql.MessageEntity.New()).ID)
		},
		"branch, edit, switch and rewind": func() error {
			question, replaced := s.say(target, ""), s.say(target, "")
			other := saying("")
			other.Drafts[0].ParentSeq = &question.Seq
			_, appendErr := s.chats.Append(ctx, tenant, target, other)
			_, editErr := s.chats.EditMessage(ctx, tenant, target, replaced.ID, func(_ domain.Chat, d *domain.Draft) error {
				d.Content.Text = "bye"
				return nil
			})
			_, switchErr := s.chats.UpdateChat(ctx, tenant, target, domain.ChatPatch{HeadSeq: &replaced.Seq})
			pageErr := read(domain.Selection{Kinds: []domain.Kind{domain.KindMessage}, Limit: 5})()
			_, rewindErr := s.chats.Rewind(ctx, tenant, target, domain.Rewind{Count: 1})
			s.say(target, "")
			return errors.Join(appendErr, editErr, switchErr, pageErr, rewindErr)
		},
		"open and delete a chat": func() error {
			opened, err := s.chats.CreateChat(ctx, tenant, domain.NewChat{AgentID: "support", UserID: "ana", ExternalID: "x"})
			require.NoError(t, err)
			return s.chats.DeleteChat(ctx, tenant, domain.ChatTarget{ChatID: opened.Chat.ID})
		},
		"import, twice": func() error {
			source, holder := chatsql.ChatEntity.New(), chatsql.ChatEntity.New()
			entries := []domain.ImportedEntry{
				{Message: domain.Message{ID: "a", Draft: saying("").Drafts[0]}, OriginHash: domain.OriginHash("first")},
				{Message: domain.Message{ID: "b", Seq: 2}, Deleted: true},
			}
			chats := []domain.ImportedChat{
				{Record: domain.ChatRecord{ID: source, ExternalID: source, AgentID: "support", UserID: "ana"}, Entries: entries},
				{Record: domain.ChatRecord{ID: holder, AgentID: "pm", UserID: "ana", Handoff: &domain.HandoffSource{ChatID: source, Seqs: []int64{1}}}, Entries: entries},
			}
			_, err := transferstore.NewGateway(db, chatsql.NewPartitions(db)).Import(ctx, tenant, chats)
			require.NoError(t, err)
			_, err = transferstore.NewGateway(db, chatsql.NewPartitions(db)).Import(ctx, tenant, chats)
			return err
		},
		"lease": func() error {
			_, err := jobstore.NewLeaseGateway(db).Acquire(ctx, tenant, target, domain.ChatLease{Purpose: domain.PurposeTurn})
			return err
		},
		"list": func() error {
			_, err := s.chats.ListChats(ctx, tenant, domain.ChatQuery{AgentID: "support", UserID: "ana", Limit: 50})
			return err
		},
		"unindexed": func() error {
			_, err := s.feed.Unindexed(ctx, tenant, scope)
			return err
		},
		"claim and confirm": func() error {
			_, err := s.feed.Claim(ctx, domain.WorkClaim{Limit: 8, PerTenant: 1000, Lease: time.Hour})
			require.NoError(t, err)
			return s.feed.Confirm(ctx, tenant, generation, []domain.Receipt{{SourceID: target.ChatID}})
		},
	}
	// Postgres settles on a cached plan after five runs.
	for name, operation := range operations {
		for range 7 {
			require.NoError(t, operation(), name)
		}
	}

	owner := s.owner()
	_, err = owner.Exec(ctx, `SET threadkeep.tenant = 'acme'`)
	require.NoError(t, err)
	for _, sql := range []string{
		`INSERT INTO message (tenant, chat_id, agent_hash, seq, id, role, kind, status, name, text, external_id, trace_id, memory, created_at)
		 SELECT tenant, id, agent_hash, last_seq + n, gen_random_uuid(), 'user', 'message', 'complete', '', 'hello', '', '', true, now()
		 FROM chat, generate_series(1, $1::int) n`,
		`INSERT INTO message_key SELECT id, id, n, tenant, sha256(n::text::bytea) FROM chat, generate_series(1, $1::int) n`,
		`UPDATE chat SET last_seq = last_seq + $1, head_seq = last_seq + $1, message_count = message_count + $1`,
		`INSERT INTO chat (tenant, id, agent_id, user_id, agent_hash, external_id, external_hash, title, memory, revision, created_at, updated_at)
		 SELECT 'acme', gen_random_uuid(), 'support', 'ana', 0, n, sha256(n::text::bytea), '', true, 1, now(), now()
		 FROM generate_series(1, $1::int / 4) n`,
		`INSERT INTO chat_origin SELECT tenant, sha256(id::text::bytea), id FROM chat WHERE $1::int > 0`,
		`SELECT pg_stat_force_next_flush(), $1::int`,
	} {
		_, err := owner.Exec(ctx, sql, bulk)
		require.NoError(t, err)
	}

	for _, statistics := range []string{"stale", "fresh"} {
		for name, operation := range operations {
			before := s.rowsRead(db)
			require.NoError(t, operation(), name)
			if n := s.rowsRead(db) - before; n > mostRowsRead {
				t.Errorf("%s read %d rows with %s statistics", name, n, statistics)
			}
		}
		_, err = owner.Exec(ctx, `ANALYZE chat, message, message_key, pending_change`)
		require.NoError(t, err)
	}
}

// rowsRead counts the rows read so far. The pool must have one connection, which reports its counters first.
func (s store) rowsRead(db *postgres.DB) (n int64) {
	s.t.Helper()
	_, err := db.Exec(s.t.Context(), `SELECT pg_stat_force_next_flush()`)
	require.NoError(s.t, err)
	require.NoError(s.t, db.QueryRow(s.t.Context(), `
		SELECT (SELECT sum(seq_tup_read) FROM pg_stat_user_tables) + (SELECT sum(idx_tup_read) FROM pg_stat_user_indexes)`).Scan(&n))
	return n
}

// An import outgrows the statistics that it started with, long before Postgres renews them.
func TestAnImportsWorkForEachChatDoesNotGrowWithTheFile(t *testing.T) {
	t.Parallel()
	const batches, perBatch, mostRowsPerChat = 4, 150, 60
	for _, chatsWhenAnalyzed := range []int{1, 100} {
		ctx, s := t.Context(), newStore(t)
		db, err := postgres.Open(s.URL+"&pool_max_conns=1", migrations.Chat)
		require.NoError(t, err)
		t.Cleanup(db.Close)
		importing := func(count int) {
			var chats []domain.ImportedChat
			for i := range count {
				record := domain.ChatRecord{ID: chatsql.ChatEntity.New(), ExternalID: chatsql.ChatEntity.New(), AgentID: "support", UserID: "ana"}
				if i%5 == 1 {
					source := chats[i-1].Record
					record.Handoff = &domain.HandoffSource{ChatID: source.ID, Seqs: []int64{1}, AgentID: "support", ChatHash: chatsql.Hash(source.ExternalID)}
				}
				chats = append(chats, domain.ImportedChat{Record: record, Entries: []domain.ImportedEntry{{Message: domain.Message{Draft: saying("1").Drafts[0]}}}})
			}
			_, err := transferstore.NewGateway(db, chatsql.NewPartitions(db)).Import(ctx, tenant, chats)
			require.NoError(t, err)
		}
		importing(chatsWhenAnalyzed)
		_, err = s.owner().Exec(ctx, `ANALYZE chat, chat_origin, handoff_note, message, message_key`)
		require.NoError(t, err)
		for range batches {
			before := s.rowsRead(db)
			importing(perBatch)
			require.Less(t, s.rowsRead(db)-before, int64(perBatch*mostRowsPerChat))
		}
	}
}
