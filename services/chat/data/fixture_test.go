package data_test

import (
	"context"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"

	"github.com/threadkeep/threadkeep/internal/postgres"
	"github.com/threadkeep/threadkeep/migrations"
	"github.com/threadkeep/threadkeep/services/chat/data/archivestore"
	"github.com/threadkeep/threadkeep/services/chat/data/chatsql"
	"github.com/threadkeep/threadkeep/services/chat/data/chatstore"
	"github.com/threadkeep/threadkeep/services/chat/data/erasurestore"
	"github.com/threadkeep/threadkeep/services/chat/data/feedstore"
	"github.com/threadkeep/threadkeep/services/chat/data/jobstore"
	"github.com/threadkeep/threadkeep/services/chat/data/transferstore"
	"github.com/threadkeep/threadkeep/services/chat/domain"
	"github.com/threadkeep/threadkeep/test/testenv"
)

const tenant = "acme"

type store struct {
	testenv.Database

	t     *testing.T
	db    *postgres.DB
	chats *chatstore.Gateway
	feed  *feedstore.Gateway
}

func newStore(t *testing.T) store {
	t.Helper()
	database := testenv.ChatDatabase(t)
	db, err := postgres.Open(database.URL, migrations.Chat)
	require.NoError(t, err)
	t.Cleanup(db.Close)
	return store{Database: database, t: t, db: db, chats: chatstore.NewGateway(db, chatsql.NewPartitions(db)), feed: feedstore.NewGateway(db)}
}

func openStores(t *testing.T) stores {
	t.Helper()
	s := newStore(t)
	return stores{
		Chats: s.chats, Feed: s.feed, Leases: jobstore.NewLeaseGateway(s.db), Archives: archivestore.NewGateway(s.db),
		Erasures: erasurestore.NewGateway(s.db), Transfers: transferstore.NewGateway(s.db, chatsql.NewPartitions(s.db)),
	}
}

// owner connects as the role that owns the tables.
func (s store) owner() *pgx.Conn {
	s.t.Helper()
	conn, err := pgx.Connect(s.t.Context(), s.MigrateURL)
	require.NoError(s.t, err)
	s.t.Cleanup(func() { require.NoError(s.t, conn.Close(context.Background())) })
	_, err = conn.Exec(s.t.Context(), `SET search_path = threadkeep_chat`)
	require.NoError(s.t, err)
	return conn
}

func (s store) newChat() domain.ChatTarget {
	s.t.Helper()
	opened, err := s.chats.CreateChat(s.t.Context(), tenant, domain.NewChat{AgentID: "support", UserID: "ana"})
	require.NoError(s.t, err)
	return domain.ChatTarget{ChatID: opened.Chat.ID}
}

func saying(externalID string) domain.Append {
	return domain.Append{Drafts: []domain.Draft{{
		Role: domain.RoleUser, Kind: domain.KindMessage, Status: domain.StatusComplete, ExternalID: externalID, Content: domain.Content{Text: "hello"},
	}}}
}

func (s store) say(target domain.ChatTarget, externalID string) domain.Message {
	s.t.Helper()
	appended, err := s.chats.Append(s.t.Context(), tenant, target, saying(externalID))
	require.NoError(s.t, err)
	return appended[0].Message
}
