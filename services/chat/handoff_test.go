package chat_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/require"

	access "github.com/threadkeep/threadkeep/services/access/domain"
	"github.com/threadkeep/threadkeep/services/chat/domain"
	"github.com/threadkeep/threadkeep/services/chat/dtos"
)

func (u user) handOff(chat, agentID string) string {
	return "/v1/chats/" + decode[dtos.Handoff](u.post(chat+"/handoff", `{"targetAgentId":"`+agentID+`"}`), http.StatusCreated).TargetChatID
}

func TestAHandoffNoteQuotesBothSidesAndGoesWithItsSource(t *testing.T) {
	t.Parallel()
	api := newSlice(t, nil).as(t, acme)
	chat := api.open(supportChat)
	stored := api.append(chat, said("Plan\na launch."), `{"role":"assistant","content":"Certainly."}`, said("In May."),
		`{"role":"system","content":"Be brief."}`)
	target := api.handOff(chat, "planner")
	require.Contains(t, api.get(target).body, `"agentId":"planner","userId":"ana","title":"Plan a launch.","memory":true,"messageCount":1`)
	require.Contains(t, api.get(target).body, `"sourceChatId":"`+chatID(chat))
	require.Contains(t, api.get(target+"/messages").body, `"role":"system","kind":"handoff_context","status":"complete",`+
		`"content":{"text":"This chat was handed off from the agent \"support\". What was said there:`+
		`\n- User: Plan a launch.\n- Agent: Certainly.\n- User: In May."},"memory":true`)

	api.append(target, said("Go on."), `{"role":"system","kind":"summary","content":"A launch in May."}`)
	api.delete(chat + "/messages/" + stored[3].ID)
	require.Len(t, api.page(target, "kind=all").Items, 3)
	api.delete(chat + "/messages/" + stored[1].ID)
	require.Equal(t, []string{"Go on."}, api.page(target, "kind=all").texts())
	require.NotContains(t, api.get(target).body, "launch", "the title goes with the note")

	second := api.handOff(chat, "planner")
	api.delete(chat).is(http.StatusNoContent)
	require.Empty(t, api.page(second, "").Items)
}

func TestAHandoffNoteKeepsTheGoalAndTheLatestWithinItsLimit(t *testing.T) {
	t.Parallel()
	api := newSlice(t, nil).as(t, acme)
	for _, count := range []int{0, 1, 2, 60} {
		chat := api.open(supportChat)
		for i := range count {
			api.append(chat, said(fmt.Sprintf("<%d> %s", i, strings.Repeat("語", 2000))))
		}
		note := api.page(api.handOff(chat, "pm"), "").texts()[0]
		require.LessOrEqual(t, utf8.RuneCountInString(note), 1500)
		require.Equal(t, count > 0, strings.Contains(note, "<0>") && strings.Contains(note, fmt.Sprintf("<%d>", count-1)), note)
	}
}

func TestAHandoffKeepsPrivateTextOutOfMemory(t *testing.T) {
	t.Parallel()
	api := newSlice(t, nil).as(t, acme)
	require.Contains(t, api.get(api.handOff(api.open(`{"agentId":"support","memory":false}`), "pm")).body, `"memory":false`)

	chat := api.open(supportChat)
	api.append(chat, `{"role":"user","content":"Use postgres://me:hunter2hunter2@db/x","memory":false}`)
	note := api.get(api.handOff(chat, "pm") + "/messages").body
	require.Contains(t, note, `"memory":false`)
	require.NotContains(t, note, "hunter2")
}

func TestAHandoffNoteLeavesMemoryWhenItsSourceDoes(t *testing.T) {
	t.Parallel()
	a := newArchived(t)
	err := a.feed.OpenGeneration(t.Context(), domain.GenerationRef{GenerationID: generation})
	require.NoError(t, err)
	for name, forget := range map[string]func(chat string){
		"memory off": func(chat string) { a.api.patch(chat, `{"memory":false}`).is(http.StatusOK) },
		"clear":      func(string) { a.clear(t, acme) },
	} {
		chat := a.api.open(supportChat)
		a.api.append(chat, said("quoted"))
		inArchive := a.api.handOff(chat, "pm")
		a.archiveAll()
		live := a.api.handOff(chat, "pm")
		a.api.append(live, said("its own"))
		a.api.patch(chat, `{"title":"Renamed"}`).is(http.StatusOK)
		require.Len(t, a.remembered(t, live), 2, name)

		forget(chat)
		require.Equal(t, []string{"its own"}, a.remembered(t, live), name)
		require.Empty(t, a.remembered(t, inArchive), name)
		require.Len(t, a.api.page(live, "").Items, 2, "the chat keeps its note")
		unindexed, err := a.feed.Unindexed(t.Context(), domain.FeedScope{Tenant: "acme", GenerationID: generation, AgentID: "pm"})
		require.NoError(t, err)
		require.Subset(t, unindexed.HiddenSources, []string{chatID(live), chatID(inArchive)}, name)
	}
}

func TestAKeyBoundToAnAgentHandsOffOnlyToTheConfiguredOne(t *testing.T) {
	t.Parallel()
	s := newSlice(t, nil)
	support := s.as(t, access.Caller{Tenant: "acme", AgentID: "support"})
	chat := support.open(supportChat)
	support.post(chat+"/handoff", `{"targetAgentId":"billing"}`).is(http.StatusForbidden)
	s.as(t, acme).get(support.handOff(chat, "pm")).is(http.StatusOK)
	s.as(t, access.Caller{Tenant: "acme", UserID: "ben"}).post(chat+"/handoff", `{"targetAgentId":"pm"}`).is(http.StatusNotFound)
}

func TestAHandoffNoteCutsNothingWhileItHasRoom(t *testing.T) {
	t.Parallel()
	api := newSlice(t, nil).as(t, acme)
	chat := api.open(supportChat)
	brief, plan := "Draft a plan. "+strings.Repeat("b", 1200), strings.Repeat("p", 4000)+" 3. Ship it."
	api.append(chat, said(brief), `{"role":"assistant","content":"`+plan+`"}`, said("Yes, do steps 1 and 3"), `{"role":"assistant","content":"Will do."}`, said("Thanks"))
	note := api.page(api.handOff(chat, "pm"), "").texts()[0]
	require.Contains(t, note, brief+"\n- Agent: "+plan+"\n- User: Yes, do steps 1 and 3\n- Agent: Will do.\n- User: Thanks")
}

func TestANoteThatIsHandedOnGoesWithTheFirstSource(t *testing.T) {
	t.Parallel()
	a := newArchived(t)
	for name, remove := range map[string]func(chat string){
		"delete":  func(chat string) { a.api.delete(chat + "/messages/" + a.api.page(chat, "").Items[0].ID) },
		"clear":   func(string) { a.clear(t, acme) },
		"erasure": func(string) { a.api.erase(`{"agentId":"support"}`) },
	} {
		chat := a.api.open(supportChat)
		a.api.append(chat, said("the goal"))
		third := a.api.handOff(a.api.handOff(chat, "pm"), "builder")
		require.Contains(t, a.remembered(t, third)[0], "the goal", name)
		remove(chat)
		require.Empty(t, a.remembered(t, third), name)
		require.Equal(t, name == "clear", len(a.api.page(third, "").Items) == 1, name)
	}
}
