package chat_test

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"

	access "github.com/threadkeep/threadkeep/services/access/domain"
	"github.com/threadkeep/threadkeep/services/chat/domain"
)

func TestTenantsStayApartWithRowLevelSecurityOff(t *testing.T) {
	t.Parallel()
	a, ctx := newArchived(t), t.Context()
	owner, err := pgx.Connect(ctx, a.database.MigrateURL)
	require.NoError(t, err)
	defer owner.Close(ctx)
	rows, _ := owner.Query(ctx, `SELECT oid::regclass::text FROM pg_class WHERE relrowsecurity`)
	tables, err := pgx.CollectRows(rows, pgx.RowTo[string])
	require.NoError(t, err)
	for _, table := range tables {
		_, err := owner.Exec(ctx, `ALTER TABLE `+table+` DISABLE ROW LEVEL SECURITY`)
		require.NoError(t, err)
	}
	acmesRows := func() (all []string) {
		for _, table := range tables {
			var rows string
			require.NoError(t, owner.QueryRow(ctx,
				`SELECT coalesce(string_agg(r::text, '' ORDER BY r::text), '') FROM `+table+` r WHERE tenant = 'acme'`).Scan(&rows))
			// Upkeep drops the records of removals, whoever's they are.
			if !strings.HasSuffix(table, ".removal") {
				all = append(all, table+rows)
			}
		}
		return all
	}

	const shared = `{"agentId":"support","userId":"ana","externalId":"shared"}`
	a.api.append(a.api.open(shared), said("in the archive"))
	a.archiveAll()
	chat, stored := a.fill(t, acme)
	a.api.delete(a.api.open(`{"agentId":"support","userId":"ana","externalId":"deleted"}`)).is(http.StatusNoContent)
	lease := domain.ChatLease{ChatID: chatID(chat), Purpose: domain.PurposeTurn, Holder: "one", TTL: time.Hour}
	_, err = a.leases.AcquireLease(ctx, acme, lease)
	require.NoError(t, err)
	export, before := a.api.export(""), acmesRows()

	zenith := access.TenantCaller("zenith")
	other, message := a.as(t, zenith), chat+"/messages/"+stored[0].ID
	for _, list := range []string{"/v1/chats", "/v1/chats?agentId=support&userId=ana", "/v1/chats?externalId=shared", "/v1/scopes"} {
		require.Empty(t, decode[wirePage](other.get(list), http.StatusOK).Items, list)
	}
	require.NotContains(t, other.export(""), "ana")
	for _, refused := range []reply{
		other.get(chat), other.get(chat + "/messages"), other.get(message), other.patch(chat, `{"title":"Mine"}`),
		other.post(chat+"/messages", `{"messages":[`+said("hi")+`]}`), other.post(chat+"/handoff", `{"targetAgentId":"pm"}`),
		other.delete(message), other.delete(chat),
	} {
		refused.refused(http.StatusNotFound, "CHAT_NOT_FOUND")
	}
	_, err = a.leases.AcquireLease(ctx, zenith, lease)
	require.ErrorIs(t, err, domain.ErrChatNotFound)
	_, err = a.leases.CancelTurn(ctx, zenith, domain.ChatRef{ChatID: lease.ChatID})
	require.ErrorIs(t, err, domain.ErrChatNotFound)
	renewed, err := a.leases.RenewLease(ctx, zenith, lease)
	require.NoError(t, err)
	require.False(t, renewed.Held)
	err = a.leases.ReleaseLease(ctx, zenith, lease)
	require.NoError(t, err)
	resolved, err := a.chats.ResolveImported(ctx, zenith, []domain.MessageRef{{ChatID: lease.ChatID, MessageID: stored[0].ID}})
	require.NoError(t, err)
	require.Zero(t, resolved[0])

	require.EqualValues(t, 4, other.importing(export).Chats.Stored)
	require.EqualValues(t, 1, other.importing(file(chatRecord("deleted"))).Chats.Stored)
	a.clear(t, zenith)
	other.delete(other.chatWith("externalId=shared")).is(http.StatusNoContent)
	erasure := other.erase(`{"userId":"ana"}`)
	a.api.get(erasure).is(http.StatusNotFound)
	require.Eventually(t, func() bool { return strings.Contains(other.get(erasure).body, "doneAt") }, 30*time.Second, 20*time.Millisecond)
	require.Equal(t, before, acmesRows())
}
