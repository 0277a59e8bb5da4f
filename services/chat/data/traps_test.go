package data_test

import (
	"context"
	"encoding/binary"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/stretchr/testify/assert"

	"github.com/threadkeep/threadkeep/internal/postgres"
	access "github.com/threadkeep/threadkeep/services/access/domain"
	"github.com/threadkeep/threadkeep/services/chat/data/chatsql"
	"github.com/threadkeep/threadkeep/services/chat/data/feedstore"
	"github.com/threadkeep/threadkeep/services/chat/domain"
)

// awaitBlocked waits until n sessions are waiting for a lock.
func (s store) awaitBlocked(n int) {
	s.t.Helper()
	const sql = `
		SELECT count(*) FROM pg_locks
		WHERE NOT granted AND pid IN (SELECT pid FROM pg_stat_activity WHERE datname = current_database())`
	require.Eventually(s.t, func() bool {
		var waiting int
		return s.db.QueryRow(s.t.Context(), sql).Scan(&waiting) == nil && waiting >= n
	}, patience, 5*time.Millisecond)
}

// uncommittedAppend runs the product's append in a transaction that the test ends.
func (s store) uncommittedAppend(target domain.ChatTarget, externalID string) pgx.Tx {
	s.t.Helper()
	conn, err := pgx.Connect(s.t.Context(), s.URL+"&role=threadkeep_chat_runtime&search_path=threadkeep_chat&threadkeep.format=2")
	require.NoError(s.t, err)
	s.t.Cleanup(func() { _ = conn.Close(context.Background()) })
	tx, err := conn.Begin(s.t.Context())
	require.NoError(s.t, err)
	batch := &pgx.Batch{QueuedQueries: s.chats.AppendStatements(tenant, target, saying(externalID))}
	require.NoError(s.t, tx.SendBatch(s.t.Context(), batch).Close())
	return tx
}

func (s store) pending() int64 {
	s.t.Helper()
	backlog, err := s.feed.Backlog(s.t.Context(), tenant, domain.FeedScope{GenerationID: generation})
	require.NoError(s.t, err)
	return backlog.Pending
}

func TestARetryThatWaitedForTheLockSeesTheFirstCopy(t *testing.T) {
	t.Parallel()
	s := newStore(t)
	target := s.newChat()
	first := s.uncommittedAppend(target, "x")

	var retry errgroup.Group
	var appended []domain.Appended
	retry.Go(func() (err error) {
		appended, err = s.chats.Append(t.Context(), tenant, target, saying("x"))
		return err
	})
	s.awaitBlocked(1)
	require.NoError(t, first.Commit(t.Context()))
	require.NoError(t, retry.Wait())
	require.Equal(t, domain.Repeated, appended[0].Outcome)
	require.EqualValues(t, 2, s.say(target, "y").Seq)
}

func TestAQueryThatForgetsItsTenantSeesNoOtherTenant(t *testing.T) {
	t.Parallel()
	s := newStore(t)
	require.NoError(t, s.feed.OpenGeneration(t.Context(), generation))
	target := s.newChat()
	s.say(target, "kept")
	require.NoError(t, s.chats.DeleteMessage(t.Context(), tenant, target, s.say(target, "deleted").ID))
	require.NoError(t, s.db.CheckRowSecurity(t.Context()))

	for _, table := range []string{"chat", "message", "message_key", "deleted_message", "pending_change", "hidden_item", "removal", "data_scope"} {
		for asTenant, sees := range map[string]bool{tenant: true, "zenith": false, "": false} {
			found, err := postgres.Collect(t.Context(), s.db, asTenant, pgx.RowTo[bool], `SELECT EXISTS (SELECT FROM `+table+`)`)
			require.NoError(t, err)
			require.Equal(t, sees, found[0], "%s as %q", table, asTenant)
		}
	}

	var partition string
	require.NoError(t, s.owner().QueryRow(t.Context(), `SELECT tableoid::regclass::text FROM message`).Scan(&partition), "the owner sees every row")
	_, err := s.db.Exec(t.Context(), `SELECT FROM `+partition)
	require.ErrorContains(t, err, "permission denied")
}

func TestANewPartitionDoesNotWaitForASlowReader(t *testing.T) {
	t.Parallel()
	s := newStore(t)
	reader, err := s.owner().Begin(t.Context())
	require.NoError(t, err)
	_, err = reader.Exec(t.Context(), `SELECT FROM message`)
	require.NoError(t, err)

	id := chatsql.NewKey()
	var stamp [8]byte
	binary.BigEndian.PutUint64(stamp[:], uint64(time.Date(2099, 12, 31, 23, 59, 59, 999e6, time.UTC).UnixMilli()))
	copy(id[:6], stamp[2:])
	require.NoError(t, chatsql.NewPartitions(s.db).EnsureFor(t.Context(), id))

	_, err = s.owner().Exec(t.Context(), `
		INSERT INTO chat (tenant, id, agent_id, user_id, agent_hash, external_id, title, memory, created_at, updated_at)
		VALUES ($1, $2, 'support', 'ana', 1, '', '', true, now(), now())`, tenant, id)
	require.NoError(t, err)
	s.say(domain.ChatTarget{ChatID: chatsql.PublicID(chatsql.ChatEntity, id)}, "")

	var partition string
	require.NoError(t, s.owner().QueryRow(t.Context(), `SELECT tableoid::regclass::text FROM message`).Scan(&partition))
	require.Regexp(t, `^message_2099_12_\d$`, partition)
	require.NoError(t, s.db.CheckRowSecurity(t.Context()))
}

func TestUpkeepMakesMissingPartitions(t *testing.T) {
	t.Parallel()
	s := newStore(t)
	require.NoError(t, chatsql.NewPartitions(s.db).Upkeep(t.Context()))
	_, err := s.owner().Exec(t.Context(), `DROP TABLE message_`+time.Now().UTC().Format("2006_01"))
	require.NoError(t, err)
	require.ErrorContains(t, chatsql.NewPartitions(s.db).Check(t.Context()), "missing: message_")
	require.NoError(t, chatsql.NewPartitions(s.db).Upkeep(t.Context()))
	require.NoError(t, chatsql.NewPartitions(s.db).Check(t.Context()))
}

func TestConfirmingKeepsARowThatAnAppendReliesOn(t *testing.T) {
	t.Parallel()
	s := newStore(t)
	require.NoError(t, s.feed.OpenGeneration(t.Context(), generation))
	target := s.newChat()
	s.say(target, "indexed")
	inFlight := s.uncommittedAppend(target, "not yet indexed")

	var worker errgroup.Group
	worker.Go(func() error {
		return s.feed.Confirm(t.Context(), tenant, generation, []domain.Receipt{{SourceID: target.ChatID, Revision: 1}})
	})
	s.awaitBlocked(1)
	require.NoError(t, inFlight.Commit(t.Context()))
	require.NoError(t, worker.Wait())
	require.EqualValues(t, 1, s.pending())
}

func TestOpeningAGenerationMissesNoAppendInFlight(t *testing.T) {
	t.Parallel()
	s := newStore(t)
	inFlight := s.uncommittedAppend(s.newChat(), "")

	var opening errgroup.Group
	opening.Go(func() error { return s.feed.OpenGeneration(t.Context(), generation) })
	s.awaitBlocked(1)
	// It gives up its place in the queue, so that other appends get through meanwhile.
	s.say(s.newChat(), "")
	require.NoError(t, inFlight.Commit(t.Context()))
	require.NoError(t, opening.Wait())
	require.EqualValues(t, 2, s.pending())
}

func TestASignalReachesOtherReplicas(t *testing.T) {
	t.Parallel()
	s := newStore(t)
	sender, listener := feedstore.NewSignalGateway(s.db), feedstore.NewSignalGateway(s.db)
	ctx, stop := context.WithCancel(t.Context())
	var running errgroup.Group
	running.Go(func() error { return sender.Send(ctx) })
	running.Go(func() error { return listener.Listen(ctx) })

	own, other := sender.Signalled(), listener.Signalled()
	require.Eventually(t, func() bool {
		sender.Signal()
		select {
		case <-other:
			return true
		default:
			return false
		}
	}, patience, 10*time.Millisecond)
	<-own
	stop()
	require.ErrorIs(t, running.Wait(), context.Canceled)
}

func TestAppendsThatAreCommittedTogetherEachGetTheirOwnAnswer(t *testing.T) {
	t.Parallel()
	s := newStore(t)
	require.NoError(t, s.feed.OpenGeneration(t.Context(), generation))
	locked, conflicting := s.newChat(), s.newChat()
	s.say(conflicting, "taken")
	holder := s.uncommittedAppend(locked, "held")
	var behindLock errgroup.Group
	behindLock.Go(func() error {
		_, err := s.chats.Append(t.Context(), tenant, locked, saying("next"))
		return err
	})
	s.awaitBlocked(1)

	const each = 20
	var clients sync.WaitGroup
	for range 8 {
		own := s.newChat()
		stranger := domain.ChatTarget{ChatID: own.ChatID, Binding: access.Filter{UserID: "bo"}}
		other := saying("taken")
		other.Drafts[0].Content.Text = "other"
		clients.Go(func() {
			for n := range each {
				appended, err := s.chats.Append(t.Context(), tenant, own, saying(fmt.Sprint(n)))
				if assert.NoError(t, err) {
					assert.Equal(t, []any{own.ChatID, int64(n + 1)}, []any{appended[0].Message.ChatID, appended[0].Message.Seq})
				}
			}
		})
		clients.Go(func() {
			for range each {
				_, err := s.chats.Append(t.Context(), tenant, stranger, saying(""))
				assert.ErrorIs(t, err, domain.ErrChatNotFound) //nolint:testifylint // require may not stop a test from another goroutine.
				_, err = s.chats.Append(t.Context(), tenant, conflicting, other)
				assert.ErrorIs(t, err, domain.ConflictError{})
			}
		})
	}
	clients.Wait()
	require.NoError(t, holder.Commit(t.Context()))
	require.NoError(t, behindLock.Wait())
	require.EqualValues(t, 3, s.say(locked, "").Seq)
}
