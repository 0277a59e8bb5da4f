package e2e_test

import (
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/threadkeep/threadkeep/pkg/client"
	"github.com/threadkeep/threadkeep/test/harness"
	"github.com/threadkeep/threadkeep/test/modeltest"
)

func share(t *testing.T, tk *client.Client, chatID string, role client.ParticipantRole, users ...string) {
	t.Helper()
	for _, id := range users {
		_, err := tk.SetParticipant(t.Context(), chatID, id, role)
		require.NoError(t, err)
	}
}

func keyOf(t *testing.T, tk *client.Client, userID string) *client.Client {
	t.Helper()
	return withNewKey(t, tk, client.NewKey{AgentID: agent, UserID: userID})
}

// foundBy returns the texts that a bound key finds, in the index as it is.
func foundBy(t *testing.T, bound *client.Client, request client.SearchRequest) (texts []string) {
	t.Helper()
	found, err := bound.Search(t.Context(), request)
	require.NoError(t, err)
	for _, hit := range found.Hits {
		texts = append(texts, hit.Text)
	}
	return texts
}

func mentionsOf(t *testing.T, bound *client.Client) []string {
	t.Helper()
	var all []client.Message
	for query := (client.MentionQuery{Limit: 1}); ; {
		page, err := bound.ListMentions(t.Context(), query)
		require.NoError(t, err)
		if all, query.Cursor = append(all, page.Items...), page.NextCursor; query.Cursor == "" {
			return textsIn(all)
		}
	}
}

func TestThreeUsersSeeWhoWroteWhatAndARemovedOneLosesTheChatAtOnce(t *testing.T) {
	t.Parallel()
	ctx, system := t.Context(), harness.Start(t, harness.Split())
	tk := tenantOn(t, system)
	ann, bo, cy := keyOf(t, tk, user), keyOf(t, tk, "bo"), keyOf(t, tk, "cy")
	chat, err := tk.CreateChat(ctx, client.NewChat{AgentID: agent, UserID: user, ExternalID: "launch", Title: "Launch", Metadata: []byte(`{"team": "red"}`)})
	require.NoError(t, err)
	earlier := say(t, ann, chat, "The launch is in Lisbon.")[0]
	awaitIndex(t, tk)
	share(t, ann, chat.ID, client.Member, "bo")
	share(t, ann, chat.ID, client.Viewer, "cy")

	named, err := bo.ListChats(ctx, client.ChatQuery{ExternalID: "launch"})
	require.NoError(t, err)
	require.Empty(t, named.Items, "an externalId names one of the user's own chats")

	watching := watchBySSE(t, cy, chat.ID, client.Watch{AfterSeq: &earlier.Seq})
	const asked, told = "@cy, is the launch venue booked? Ask @nobody, or mail ann@bo.", "The launch menu is with @cy."
	say(t, bo, chat, asked)
	seen := watching.expect("message " + asked).Message
	require.Equal(t, "bo", seen.AuthorID)
	require.Equal(t, []string{"cy"}, seen.Mentions)
	say(t, ann, chat, told)
	require.Equal(t, user, watching.expect("message "+told).Message.AuthorID)
	require.Equal(t, []string{told, asked}, mentionsOf(t, cy))
	require.Empty(t, mentionsOf(t, bo))

	_, err = bo.Append(ctx, chat.ID, client.NewMessage{Role: client.RoleUser, Content: client.Text("I resign."), AuthorID: user})
	require.ErrorContains(t, err, "authorId", "a member wrote under another's name")

	launch, all := client.SearchRequest{Query: "launch", WaitMs: maxWaitMs}, []string{earlier.Content.Text, asked, told}
	for _, each := range []*client.Client{bo, cy, ann} {
		require.ElementsMatch(t, all, foundBy(t, each, launch))
	}
	require.Empty(t, foundBy(t, keyOf(t, tk, "di"), launch))
	tagged, err := cy.Search(ctx, client.SearchRequest{Query: "Lisbon", Metadata: []byte(`{"team": "red"}`), Context: 1})
	require.NoError(t, err)
	require.Equal(t, "Launch", tagged.Hits[0].ChatTitle)
	require.Equal(t, asked, tagged.Hits[0].Context[0].Text)

	system.Stop(t, harness.Worker)
	launch.WaitMs = 0
	require.NoError(t, ann.DeleteMessage(ctx, chat.ID, earlier.ID))
	require.ElementsMatch(t, all[1:], foundBy(t, bo, launch), "a deletion holds for the participants too")
	watching.expect("deleted 1")

	require.NoError(t, ann.RemoveParticipant(ctx, chat.ID, "cy"))
	_, err = watching.next()
	require.ErrorContains(t, err, "CHAT_NOT_FOUND")
	require.Empty(t, foundBy(t, cy, launch))
	require.Empty(t, mentionsOf(t, cy))
	for bound, want := range map[*client.Client]int{cy: 0, bo: 1} {
		page, err := bound.ListChats(ctx, client.ChatQuery{})
		require.NoError(t, err)
		require.Len(t, page.Items, want)
	}

	require.NoError(t, bo.RemoveParticipant(ctx, chat.ID, "bo"), "a participant may leave")
	system.Start(t, harness.Worker)
	launch.WaitMs = maxWaitMs
	require.ElementsMatch(t, all[1:], foundBy(t, ann, launch), "the chat is its user's own again")
	require.Empty(t, foundBy(t, bo, launch))
}

func TestASharedPromptNamesItsSpeakersAndHoldsNobodysPrivateMemory(t *testing.T) {
	t.Parallel()
	model := modeltest.New(t, func(r modeltest.Request) modeltest.Reply {
		if len(r.Tools) == 0 {
			return eagerModel(r)
		}
		return modeltest.SearchThenQuote("holiday")(r)
	})
	tk := tenantOn(t, harness.Start(t, harness.WithAll(model.Env("openai"))))
	ann, bo := keyOf(t, tk, user), keyOf(t, tk, "bo")
	for id, bound := range map[string]*client.Client{user: ann, "bo": bo} {
		private, err := bound.CreateChat(t.Context(), client.NewChat{})
		require.NoError(t, err)
		say(t, bound, private, "My holiday is in "+canary+".")
		for _, bank := range []client.Bank{"", client.BankUser} {
			_, err = tk.CreateFact(t.Context(), client.NewFact{AgentID: agent, UserID: id, Bank: bank, Text: "Plans a holiday in " + canary, Pinned: true})
			require.NoError(t, err)
		}
	}
	remember(t, tk, client.NewFact{Text: "The office takes its holiday in August.", Bank: client.BankAgent})
	chat := newChat(t, tk)
	share(t, tk, chat.ID, client.Member, "bo")
	say(t, ann, chat, "I prefer oolong tea.")
	say(t, bo, chat, "I prefer black coffee.")
	awaitIndex(t, tk)

	for id, bound := range map[string]*client.Client{user: ann, "bo": bo} {
		turn := runTurn(t, bound, client.TurnRequest{ChatID: chat.ID, Message: client.Text("When is the holiday?")})
		require.Equal(t, id, turn.UserMessage.AuthorID)
	}
	runTurn(t, tk, client.TurnRequest{ChatID: chat.ID, UserID: "bo", Message: client.Text("Where is my holiday?")})
	var prompts strings.Builder
	for _, request := range model.Requests() {
		prompts.WriteString(request.Prompt())
	}
	require.NotContains(t, prompts.String(), canary)
	for _, want := range []string{"holiday in August", "From \"ann\":\nI prefer oolong", "From \"bo\":\nI prefer black", "From \"bo\":\nWhere is my holiday?"} {
		require.Contains(t, prompts.String(), want)
	}

	consolidated(t, tk, chat.ID)
	for id, want := range map[string]string{user: "The user prefers oolong tea.", "bo": "The user prefers black coffee."} {
		facts := factsOf(t, tk.Facts(t.Context(), client.FactQuery{AgentID: agent, UserID: id, Key: "drink"}))
		require.Len(t, facts, 1, id)
		require.Equal(t, want, facts[0].Text)
	}
}

func TestASharedChatIsExportedAndAnErasedParticipantLeavesEvenItsArchive(t *testing.T) {
	t.Parallel()
	const leaver = "zqxnumbat"
	ctx, system := t.Context(), harness.Start(t, harness.WithS3())
	tk := tenantOn(t, system)
	chat := newChat(t, tk)
	share(t, tk, chat.ID, client.Member, leaver, "bo")
	say(t, keyOf(t, tk, "bo"), chat, "Welcome, @ann.")
	say(t, keyOf(t, tk, leaver), chat, "Hello @bo, I am "+leaver+".")
	require.Contains(t, system.Run(t, "archive", "--older-than", "0s"), "archived 1 chats")

	there := newTenant(t)
	_, err := there.Import(ctx, strings.NewReader(exportOf(t, tk)))
	require.NoError(t, err)
	require.Equal(t, []string{"Hello @bo, I am " + leaver + "."}, mentionsOf(t, keyOf(t, there, "bo")))
	require.Len(t, foundBy(t, keyOf(t, there, "bo"), client.SearchRequest{Query: "hello welcome", WaitMs: maxWaitMs}), 2)

	require.NoError(t, tk.RemoveParticipant(ctx, chat.ID, leaver))
	awaitIndex(t, tk)
	erasure, err := tk.Erase(ctx, client.Owner{UserID: leaver})
	require.NoError(t, err)
	require.EventuallyWithT(t, func(c *assert.CollectT) {
		now, err := tk.GetErasure(ctx, erasure.ID)
		require.NoError(c, err)
		require.Equal(c, client.ErasureDone, now.Status, "%+v", now.Stores)
	}, patience, pollEvery)
	require.Equal(t, []string{"Welcome, @ann."}, textsIn(messagesOf(t, tk, chat.ID)))
	require.NotContains(t, everyRow(t, system.ChatDB)+everyRow(t, system.MemoryDB)+everyObject(t, system), leaver)
}

func TestAUsersExportHoldsWhatTheyWroteInOtherPeoplesChatsAndNoMoreOfThose(t *testing.T) {
	t.Parallel()
	ctx, tk := t.Context(), newTenant(t)
	bo, joined, left := keyOf(t, tk, "bo"), newChat(t, tk), newChat(t, tk)
	for chat, text := range map[*client.Chat]string{&joined: "I stay.", &left: "I go."} {
		share(t, tk, chat.ID, client.Member, "bo")
		say(t, keyOf(t, tk, user), *chat, canary)
		say(t, bo, *chat, text)
	}
	require.NoError(t, bo.RemoveParticipant(ctx, left.ID, "bo"))

	for _, asking := range []*client.Client{tk, bo} {
		var file strings.Builder
		require.NoError(t, asking.Export(ctx, client.Owner{UserID: "bo"}, &file))
		require.Regexp(t, `"authoredMessage".*`+joined.ID+`.*I stay`, file.String())
		require.Regexp(t, `"authoredMessage".*`+left.ID+`.*I go`, file.String())
		require.NotContains(t, file.String(), canary)
		report, err := tk.Import(ctx, strings.NewReader(file.String()))
		require.NoError(t, err)
		require.Zero(t, report)
	}
	for _, other := range []client.Owner{{}, {UserID: user}, {AgentID: "another", UserID: "bo"}} {
		var file strings.Builder
		require.NoError(t, tk.Export(ctx, other, &file))
		require.NotContains(t, file.String(), "authoredMessage", "%+v", other)
	}
}

func TestAParticipantIsRefusedWithItsCause(t *testing.T) {
	t.Parallel()
	tk := newTenant(t)
	chat := newChat(t, tk)
	share(t, tk, chat.ID, client.Viewer, numbered("user", 100)...)
	for id, role := range map[string]client.ParticipantRole{"one too many": client.Viewer, user: client.Member, "user 1": client.ChatOwner} {
		_, err := tk.SetParticipant(t.Context(), chat.ID, id, role)
		var refusal *client.Error
		require.ErrorAs(t, err, &refusal, id)
		require.Equal(t, http.StatusUnprocessableEntity, refusal.Status, id)
	}
	require.NoError(t, tk.RemoveParticipant(t.Context(), chat.ID, "user 2"))
	odd, err := tk.SetParticipant(t.Context(), chat.ID, "auth0|a/b@example.com", client.Viewer)
	require.NoError(t, err)
	require.Equal(t, "auth0|a/b@example.com", odd.UserID)
	page, err := tk.ListParticipants(t.Context(), chat.ID)
	require.NoError(t, err)
	require.Len(t, page.Items, 100)
}

func TestAPageOfMentionsEndsAtItsCountOrItsSizeAndMissesNone(t *testing.T) {
	t.Parallel()
	tk := newTenant(t)
	chats := []client.Chat{newChat(t, tk), newChat(t, tk)}
	for _, chat := range chats {
		share(t, tk, chat.ID, client.Viewer, "bo")
	}
	var want, got []string
	for i := range 45 {
		// The five oldest fill a page by their size.
		text := "@bo " + strings.Repeat("x", map[bool]int{true: 1<<20 - 4}[i < 5])
		want = slices.Insert(want, 0, appendTo(t, tk, chats[i%2], client.NewMessage{Role: client.RoleUser, Content: client.Text(text), Memory: new(false)})[0].ID)
	}
	var sizes []int
	for query := (client.MentionQuery{UserID: "bo", Limit: 35}); len(sizes) == 0 || query.Cursor != ""; {
		page, err := tk.ListMentions(t.Context(), query)
		require.NoError(t, err)
		for _, message := range page.Items {
			got = append(got, message.ID)
		}
		sizes, query.Cursor = append(sizes, len(page.Items)), page.NextCursor
	}
	require.Equal(t, want, got)
	require.Equal(t, []int{35, 9, 1}, sizes)
}
