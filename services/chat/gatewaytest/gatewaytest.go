// Package gatewaytest holds the conformance suites of the chat store's gateways.
package gatewaytest

import (
	"crypto/rand"
	"testing"

	"github.com/stretchr/testify/require"

	access "github.com/threadkeep/threadkeep/services/access/domain"
	"github.com/threadkeep/threadkeep/services/chat/domain"
)

// Stores are gateways onto one store.
type Stores struct {
	Chats     domain.IChatGateway
	Feed      domain.IFeedGateway
	Leases    domain.ILeaseGateway
	Archives  domain.IArchiveGateway
	Erasures  domain.IErasureGateway
	Transfers domain.ITransferGateway
}

// fixture is a tenant of one test's own.
type fixture struct {
	Stores

	t      *testing.T
	tenant access.Tenant
}

type cases map[string]func(f fixture)

func (c cases) run(t *testing.T, open func(*testing.T) Stores) {
	for name, test := range c {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(fixture{Stores: open(t), t: t, tenant: access.Tenant(rand.Text())})
		})
	}
}

// shared suits the cases that keep to their own tenant.
func shared(stores Stores) func(*testing.T) Stores {
	return func(*testing.T) Stores { return stores }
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
func (f fixture) chat(userID string, texts ...string) domain.Target {
	f.t.Helper()
	target := domain.Target{ChatID: f.create(domain.NewChat{AgentID: "support", UserID: userID}).ID}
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

func (f fixture) tryAppend(target domain.Target, drafts ...domain.Draft) ([]domain.Appended, error) {
	return f.Chats.Append(f.t.Context(), f.tenant, target, domain.Append{Drafts: drafts})
}

func (f fixture) append(target domain.Target, drafts ...domain.Draft) []domain.Appended {
	f.t.Helper()
	appended, err := f.tryAppend(target, drafts...)
	require.NoError(f.t, err)
	return appended
}

func (f fixture) read(target domain.Target, selections ...domain.Selection) domain.Log {
	f.t.Helper()
	logs, err := f.Chats.Read(f.t.Context(), f.tenant, []domain.LogQuery{{Target: target, Selections: selections, DeletedLimit: 100}})
	require.NoError(f.t, err)
	return logs[0]
}

func (f fixture) messages(target domain.Target) []domain.Message {
	f.t.Helper()
	return f.read(target, domain.Selection{Ascending: true, Limit: 1000}).Selected[0]
}

func (f fixture) deleteSeq(target domain.Target, seq int64) string {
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
