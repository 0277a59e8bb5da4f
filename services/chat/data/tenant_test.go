package data_test

import (
	"crypto/rand"
	"testing"

	"github.com/stretchr/testify/require"

	access "github.com/threadkeep/threadkeep/services/access/domain"
	"github.com/threadkeep/threadkeep/services/chat/data/archivestore"
	"github.com/threadkeep/threadkeep/services/chat/data/chatstore"
	"github.com/threadkeep/threadkeep/services/chat/data/erasurestore"
	"github.com/threadkeep/threadkeep/services/chat/data/feedstore"
	"github.com/threadkeep/threadkeep/services/chat/data/jobstore"
	"github.com/threadkeep/threadkeep/services/chat/data/transferstore"
	"github.com/threadkeep/threadkeep/services/chat/domain"
)

// stores are the gateways onto one database.
type stores struct {
	Chats     *chatstore.Gateway
	Feed      *feedstore.Gateway
	Leases    *jobstore.LeaseGateway
	Archives  *archivestore.Gateway
	Erasures  *erasurestore.Gateway
	Transfers *transferstore.Gateway
}

// fixture is a tenant of one test's own.
type fixture struct {
	stores

	t      *testing.T
	tenant access.Tenant
}

type cases map[string]func(f fixture)

func (c cases) run(t *testing.T, open func(*testing.T) stores) {
	for name, test := range c {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(fixture{stores: open(t), t: t, tenant: access.Tenant(rand.Text())})
		})
	}
}

// shared suits the cases that keep to their own tenant.
func shared(all stores) func(*testing.T) stores {
	return func(*testing.T) stores { return all }
}

func (f fixture) otherTenant() fixture {
	f.tenant = access.Tenant(rand.Text())
	return f
}

func (f fixture) create(chat domain.NewChat) domain.Chat {
	f.t.Helper()
	opened, err := f.Chats.CreateChat(f.t.Context(), f.tenant, chat)
	require.NoError(f.t, err)
	return opened.Chat
}

// chat opens a chat of the agent "support" with a user, and says the texts in it.
func (f fixture) chat(userID string, texts ...string) domain.ChatTarget {
	f.t.Helper()
	target := domain.ChatTarget{ChatID: f.create(domain.NewChat{AgentID: "support", UserID: userID}).ID}
	for _, text := range texts {
		f.append(target, said(text))
	}
	return target
}

func said(text string) domain.Draft {
	return domain.Draft{Role: domain.RoleUser, Kind: domain.KindMessage, Status: domain.StatusComplete, Content: domain.Content{Text: text}}
}

func keyed(externalID, text string) domain.Draft {
	draft := said(text)
	draft.ExternalID = externalID
	return draft
}

func summary(text string, covers int64) domain.Draft {
	draft := said(text)
	draft.Role, draft.Kind, draft.CoversSeq = domain.RoleSystem, domain.KindSummary, covers
	return draft
}

func (f fixture) tryAppend(target domain.ChatTarget, drafts ...domain.Draft) ([]domain.Appended, error) {
	return f.Chats.Append(f.t.Context(), f.tenant, target, domain.Append{Drafts: drafts})
}

func (f fixture) append(target domain.ChatTarget, drafts ...domain.Draft) []domain.Appended {
	f.t.Helper()
	appended, err := f.tryAppend(target, drafts...)
	require.NoError(f.t, err)
	return appended
}

func (f fixture) read(target domain.ChatTarget, selections ...domain.Selection) domain.Log {
	f.t.Helper()
	logs, err := f.Chats.Read(f.t.Context(), f.tenant, []domain.LogQuery{{Target: target, Selections: selections, ChangeLimit: 100}})
	require.NoError(f.t, err)
	return logs[0]
}

func (f fixture) messages(target domain.ChatTarget) []domain.Message {
	f.t.Helper()
	return f.read(target, domain.Selection{Ascending: true, Limit: 1000}).Selected[0]
}

func (f fixture) deleteSeq(target domain.ChatTarget, seq int64) string {
	f.t.Helper()
	id := f.read(target, domain.Selection{Ascending: true, AfterSeq: seq - 1, Limit: 1}).Selected[0][0].ID
	require.NoError(f.t, f.Chats.DeleteMessage(f.t.Context(), f.tenant, target, id))
	return id
}

func texts(messages []domain.Message) []string {
	all := []string{}
	for _, m := range messages {
		all = append(all, m.Content.Text)
	}
	return all
}
