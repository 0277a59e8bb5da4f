package postgres

import (
	"context"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"

	"github.com/threadkeep/threadkeep/internal/postgres"
	"github.com/threadkeep/threadkeep/migrations"
	"github.com/threadkeep/threadkeep/services/chat/domain"
	"github.com/threadkeep/threadkeep/services/chat/gatewaytest"
	"github.com/threadkeep/threadkeep/test/testenv"
)

const tenant = "acme"

type store struct {
	testenv.Database

	t     *testing.T
	db    *postgres.DB
	chats *ChatGateway
	feed  *FeedGateway
}

func newStore(t *testing.T) store {
	t.Helper()
	database := testenv.ChatDatabase(t)
	db, err := postgres.Open(database.URL, migrations.Chat)
	require.NoError(t, err)
	t.Cleanup(db.Close)
	return store{Database: database, t: t, db: db, chats: NewChatGateway(db), feed: NewFeedGateway(db)}
}

func openStores(t *testing.T) gatewaytest.Stores {
	t.Helper()
	s := newStore(t)
	return gatewaytest.Stores{
		Chats: s.chats, Feed: s.feed, Leases: NewLeaseGateway(s.db),
		Archives: NewArchiveGateway(s.db), Erasures: NewErasureGateway(s.db), Transfers: s.chats,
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

func (s store) newChat() domain.Target {
	s.t.Helper()
	opened, err := s.chats.CreateChat(s.t.Context(), tenant, domain.NewChat{AgentID: "support", UserID: "ana"})
	require.NoError(s.t, err)
	return domain.Target{ChatID: opened.Chat.ID}
}

func saying(externalID string) domain.Append {
	return domain.Append{Drafts: []domain.Draft{{
		Role: domain.RoleUser, Kind: domain.KindMessage, Status: domain.StatusComplete, ExternalID: externalID, Content: domain.Content{Text: "hello"},
	}}}
}

func (s store) say(target domain.Target, externalID string) domain.Message {
	s.t.Helper()
	appended, err := s.chats.Append(s.t.Context(), tenant, target, saying(externalID))
	require.NoError(s.t, err)
	return appended[0].Message
}

func TestTheChatGatewayConforms(t *testing.T) {
	t.Parallel()
	stores := openStores(t)
	// With a generation open, every change writes to the feed as well.
	require.NoError(t, stores.Feed.OpenGeneration(t.Context(), "generation-a"))
	gatewaytest.RunChats(t, stores)
}

func TestTheFeedGatewayConforms(t *testing.T) {
	t.Parallel()
	gatewaytest.RunFeed(t, openStores)
}

func TestTheArchiveErasureAndTransferGatewaysConform(t *testing.T) {
	t.Parallel()
	gatewaytest.RunLifecycle(t, openStores(t))
}

func TestTheLeaseGatewayConforms(t *testing.T) {
	t.Parallel()
	gatewaytest.RunLeases(t, openStores(t))
}
