package chat_test

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"

	access "github.com/threadkeep/threadkeep/services/access/domain"
)

var browser = access.Caller{Tenant: "acme", UserID: "ana"}

// withOperatorsEntries opens a chat whose first three entries hold the word "hidden".
func (u user) withOperatorsEntries() (string, []wireMessage) {
	chat := u.open(`{"agentId":"support","userId":"ana","externalId":"x","title":"Hello"}`)
	return chat, u.append(chat,
		`{"role":"system","content":"hidden rule","externalId":"rule"}`,
		`{"role":"user","kind":"event","content":"click","externalId":"event","metadata":{"score":"hidden"}}`,
		`{"role":"system","kind":"summary","content":"hidden rule, retold"}`,
		said("Hello"), `{"role":"assistant","content":"Hi"}`)
}

func TestAnUntrustedKeyNeitherSeesNorRemovesTheOperatorsEntries(t *testing.T) {
	t.Parallel()
	a := newArchived(t)
	ana := a.as(t, browser)
	chat, stored := a.api.withOperatorsEntries()
	for range 2 {
		require.Equal(t, []string{"Hi", "Hello"}, ana.page(chat, "kind=all").texts())
		require.Empty(t, ana.page(chat, "kind=all&externalId=rule").Items)
		require.NotContains(t, ana.export(""), "hidden")
		for _, m := range stored[:3] {
			ana.get(chat+"/messages/"+m.ID).refused(http.StatusNotFound, "MESSAGE_NOT_FOUND")
			ana.delete(chat+"/messages/"+m.ID).refused(http.StatusNotFound, "MESSAGE_NOT_FOUND")
		}
		a.archiveAll()
	}
	require.NotContains(t, ana.post(chat+"/messages", `{"messages":[{"role":"user","content":"click","externalId":"event"}]}`).body, "hidden")
	next := ana.handOff(chat, "pm")
	require.NotContains(t, a.api.get(next+"/messages").body, "hidden")
	ana.delete(next + "/messages/" + ana.page(next, "").Items[0].ID).is(http.StatusForbidden)
	a.clear(t, browser)
	require.Len(t, a.as(t, access.Caller{Tenant: "acme", UserID: "ana", Trusted: true}).page(chat, "kind=all").Items, 5)
}

func TestAChatThatItsUserDeletesKeepsOnlyTheOperatorsEntries(t *testing.T) {
	t.Parallel()
	a := newArchived(t)
	ana := a.as(t, browser)
	chat, _ := a.api.withOperatorsEntries()
	next, older := ana.handOff(chat, "pm"), a.api.export("")
	a.archiveAll()
	ana.delete(chat).is(http.StatusNoContent)
	require.Empty(t, ana.page(next, "").Items)
	ana.delete(next).is(http.StatusNoContent)
	a.api.get(next).is(http.StatusNotFound)
	require.Zero(t, a.api.importing(older).Messages.Stored)

	ana.get(chat).is(http.StatusNotFound)
	require.Empty(t, decode[wirePage](ana.get("/v1/chats"), http.StatusOK).Items)
	require.Equal(t, []string{"click", "hidden rule"}, a.api.page(chat, "kind=all").texts())
	require.NotContains(t, a.api.export(""), "Hello")
	a.api.post(chat+"/messages", `{"messages":[`+said("late")+`]}`).is(http.StatusNotFound)
	other := newTenant()
	a.as(t, other).importing(a.api.export(""))
	for _, tenant := range []access.Tenant{"acme", other.Tenant} {
		require.NotContains(t, a.as(t, access.Caller{Tenant: tenant, UserID: "ana"}).export(""), `"chat"`)
	}
	require.NotEqual(t, chat, ana.open(`{"agentId":"support","externalId":"x"}`))
	a.api.delete(chat).is(http.StatusNoContent)
	a.api.get(chat).is(http.StatusNotFound)
}
