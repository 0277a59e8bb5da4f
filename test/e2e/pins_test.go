package e2e_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/threadkeep/threadkeep/pkg/client"
	"github.com/threadkeep/threadkeep/test/harness"
	"github.com/threadkeep/threadkeep/test/modeltest"
)

func pin(t *testing.T, tk *client.Client, chatID string, ids ...string) error {
	t.Helper()
	_, err := tk.UpdateChat(t.Context(), chatID, client.ChatPatch{Pins: append([]string{}, ids...)})
	return err
}

func TestPinsAreInEachPromptAsTheyAreThen(t *testing.T) {
	t.Parallel()
	system, model := startWithModel(t, "openai", func(modeltest.Request) modeltest.Reply { return modeltest.Say("Noted.") },
		harness.Split(), harness.With("CONTEXT_WINDOW_TOKENS", "6000"))
	ctx, tk := t.Context(), tenantOn(t, system)
	chat := newChat(t, tk)
	brief := say(t, tk, chat, "The budget is 40 crowns.")[0]
	_, err := tk.UpdateChat(ctx, chat.ID, client.ChatPatch{WindowAfterSeq: &brief.Seq})
	require.NoError(t, err)
	city := remember(t, tk, client.NewFact{Key: "city", Text: "Lives in Leeds."})
	rule := remember(t, tk, client.NewFact{Bank: client.BankAgent, Text: "Refunds take 9 days."})
	require.NoError(t, pin(t, tk, chat.ID, brief.ID, city.ID, rule.ID))

	var turn client.Turn
	prompt := func() string {
		turn = runTurn(t, tk, client.TurnRequest{ChatID: chat.ID, Message: client.Text("thanks!")})
		return lastRequest(model).Prompt()
	}
	require.Regexp(t, `(?s)40 crowns.*Leeds.*9 days`, prompt())
	require.Contains(t, turn.Message.Recalled, client.Recalled{Kind: "fact", ID: rule.ID, Via: "pin"})
	own, err := tk.ChatContext(ctx, chat.ID, client.ChatContextRequest{MaxTokens: 4000, Format: client.FormatAnthropic})
	require.NoError(t, err)
	require.Regexp(t, `(?s)40 crowns.*Leeds.*9 days`, own.System)

	edit(t, tk, brief, client.MessagePatch{Content: new(client.Text("The budget is 55 crowns."))})
	remember(t, tk, client.NewFact{Key: "city", Text: "Lives in York."})
	require.Regexp(t, `(?s)55 crowns.*York`, prompt())
	require.NotRegexp(t, `40 crowns|Leeds`, prompt())

	share(t, tk, chat.ID, client.Member, "bo")
	require.NoError(t, tk.DeleteMessage(ctx, chat.ID, brief.ID))
	require.NotRegexp(t, `crowns|York`, prompt(), "a deleted pin, and a private one in a shared chat")
	require.Contains(t, prompt(), "9 days")

	long := say(t, tk, chat, strings.Repeat("A clause of the contract. ", 1200), "a", "b", "c")[0]
	require.NoError(t, pin(t, tk, chat.ID, brief.ID, long.ID, rule.ID))
	require.Contains(t, prompt(), "9 days", "a long pin crowded out a short one")
	require.Contains(t, turn.Degraded, "pinned")

	require.NoError(t, pin(t, tk, chat.ID))
	require.NotContains(t, prompt(), "9 days")
}

func TestTheBlockRepeatsNoPinOrFileThatThePromptHoldsWhole(t *testing.T) {
	t.Parallel()
	system, model := startWithModel(t, "openai", func(modeltest.Request) modeltest.Reply { return modeltest.Say("Noted.") }, harness.With("FACT_EXTRACTION", "off"))
	ctx, tk := t.Context(), tenantOn(t, system)
	const question, policy, rule = "When is the boiler serviced?", "Whoever services the boiler must be registered.", "The boiler is serviced by Acme."
	chat, other := newChat(t, tk), newChat(t, tk)
	notes := upload(t, tk, user, "notes.txt", []byte(boilerFact))
	appendTo(t, tk, chat, holding("Read this.", notes))
	document, err := tk.PutDocument(ctx, client.NewDocument{AgentID: agent, UserID: user, ExternalID: "policy.md", Text: policy})
	require.NoError(t, err)
	require.NoError(t, pin(t, tk, chat.ID, document.ID, remember(t, tk, client.NewFact{Text: rule}).ID))
	awaitIndex(t, tk)

	for _, id := range []string{other.ID, chat.ID} {
		own, err := tk.ChatContext(ctx, id, client.ChatContextRequest{MaxTokens: 8000, Query: question, Format: client.FormatOpenAI})
		require.NoError(t, err)
		runTurn(t, tk, client.TurnRequest{ChatID: id, Message: client.Text(question)})
		for _, text := range []string{boilerFact, policy, rule} {
			require.Equal(t, 1, strings.Count(fmt.Sprintf("%s", own.Messages), text), text)
			require.Equal(t, 1, strings.Count(lastRequest(model).Prompt(), text), text)
		}
	}
	require.Contains(t, lastRequest(model).Prompt(), `[Attachment "`+notes.ID+`"]`)
}

func TestAnExportCarriesPinsOfEveryKind(t *testing.T) {
	t.Parallel()
	ctx, here, there := t.Context(), newTenant(t), newTenant(t)
	chat := newChat(t, here)
	document, err := here.PutDocument(ctx, client.NewDocument{AgentID: agent, Bank: client.BankAgent, ExternalID: "rules.md", Text: "Refunds take 9 days."})
	require.NoError(t, err)
	require.NoError(t, pin(t, here, chat.ID, document.ID, remember(t, here, client.NewFact{Text: "Lives in Leeds."}).ID, say(t, here, chat, "Spend 40 crowns.")[0].ID))

	_, err = there.Import(ctx, strings.NewReader(exportOf(t, here)))
	require.NoError(t, err)
	copies, err := there.ListChats(ctx, client.ChatQuery{})
	require.NoError(t, err)
	prompt, err := there.ChatContext(ctx, copies.Items[0].ID, client.ChatContextRequest{MaxTokens: 4000, Format: client.FormatAnthropic, Query: "thanks!"})
	require.NoError(t, err)
	require.Regexp(t, `(?s)<pinned>.*rules.md.*9 days.*<pinned>.*Leeds.*<pinned>.*40 crowns`, prompt.System)
}

func TestThePinOfAnAttachedFileOutlastsARewindSharingAndAnImport(t *testing.T) {
	t.Parallel()
	ctx, tk := t.Context(), newTenant(t)
	chat := newChat(t, tk)
	say(t, tk, chat, "Hello.")
	held := appendTo(t, tk, chat, holding("Read this.", upload(t, tk, user, "notes.txt", []byte(boilerFact))))[0]
	awaitIndex(t, tk)
	found, err := tk.Search(ctx, client.SearchRequest{AgentID: agent, UserID: user, Query: "boiler", Kinds: []client.HitKind{"document"}})
	require.NoError(t, err)
	require.NoError(t, pin(t, tk, chat.ID, found.Hits[0].DocumentID))
	prompt := func(tk *client.Client, chatID string) string {
		own, err := tk.ChatContext(ctx, chatID, client.ChatContextRequest{MaxTokens: 4000, Format: client.FormatAnthropic, Query: "thanks!"})
		require.NoError(t, err)
		return own.System
	}
	imported := func() string {
		there := newTenant(t)
		_, err = there.Import(ctx, strings.NewReader(exportOf(t, tk)))
		require.NoError(t, err)
		copies, err := there.ListChats(ctx, client.ChatQuery{})
		require.NoError(t, err)
		return prompt(there, copies.Items[0].ID)
	}
	require.Contains(t, imported(), boilerFact)

	_, err = tk.Rewind(ctx, chat.ID, client.Rewind{Count: 1})
	require.NoError(t, err)
	require.NotContains(t, prompt(tk, chat.ID), boilerFact)
	_, err = tk.UpdateChat(ctx, chat.ID, client.ChatPatch{HeadSeq: &held.Seq})
	require.NoError(t, err)
	require.Contains(t, prompt(tk, chat.ID), boilerFact)

	_, err = tk.UpdateChat(ctx, chat.ID, client.ChatPatch{Memory: new(false)})
	require.NoError(t, err)
	patched, err := tk.UpdateChat(ctx, chat.ID, client.ChatPatch{Memory: new(true)})
	require.NoError(t, err)
	require.NoError(t, pin(t, tk, chat.ID, patched.Pins...), "the reply has the new id")
	require.Contains(t, prompt(tk, chat.ID), boilerFact)

	share(t, tk, chat.ID, client.Member, "bo")
	require.Contains(t, prompt(tk, chat.ID), boilerFact)
	require.Contains(t, imported(), boilerFact)
}

func TestAPinIsRefusedOutOfReachOrPastTheLimit(t *testing.T) {
	t.Parallel()
	tk := newTenant(t)
	chat := newChat(t, tk)
	said := say(t, tk, chat, strings.Repeat("字", 20_000), strings.Repeat("語", 12_001))
	theirs, err := tk.CreateFact(t.Context(), client.NewFact{AgentID: agent, UserID: "bo", Text: "Bo's secret."})
	require.NoError(t, err)
	long, err := tk.PutDocument(t.Context(), client.NewDocument{AgentID: agent, UserID: user, ExternalID: "long.txt", Text: strings.Repeat("word ", 2401)})
	require.NoError(t, err)
	require.NoError(t, pin(t, tk, chat.ID, said[0].ID, said[0].ID))
	for _, id := range []string{said[1].ID, long.ID, theirs.ID, say(t, tk, newChat(t, tk), "Elsewhere.")[0].ID, "nonsense"} {
		require.ErrorContains(t, pin(t, tk, chat.ID, said[0].ID, id), "pins[1]")
	}
	chat, err = tk.GetChat(t.Context(), chat.ID)
	require.NoError(t, err)
	require.Equal(t, []string{said[0].ID}, chat.Pins)
}

func TestSimilarChatsAreThoseOnTheSameSubject(t *testing.T) {
	t.Parallel()
	tk := newTenant(t)
	chatOn := func(userID string, texts ...string) string {
		chat, err := tk.CreateChat(t.Context(), client.NewChat{AgentID: agent, UserID: userID})
		require.NoError(t, err)
		say(t, tk, chat, append([]string{"Hello!"}, append(texts, "Thanks!")...)...)
		return chat.ID
	}
	source := chatOn(user, "My sourdough bread comes out flat and dense.", "How long should the dough rise?")
	alike := chatOn(user, "The sourdough starter smells odd, and my loaf did not rise.", "Which flour is best for bread?")
	chatOn(user, "The tax return is due in April.", "Can I deduct the laptop?")
	chatOn(user, "Our Kubernetes pods restart every hour.")
	strangers := chatOn("bo", "Why is my sourdough bread so dense?")
	awaitIndex(t, tk)

	for scope, want := range map[client.SearchScope][]string{"": {alike}, client.ScopeAgent: {alike, strangers}} {
		page, err := tk.SimilarChats(t.Context(), source, client.SimilarQuery{Scope: scope})
		require.NoError(t, err)
		var ids []string
		for _, chat := range page.Items {
			ids = append(ids, chat.ChatID)
		}
		require.ElementsMatch(t, want, ids, "%+v", page.Items)
	}
	_, err := keyOf(t, tk, user).SimilarChats(t.Context(), source, client.SimilarQuery{Scope: client.ScopeAgent})
	require.ErrorContains(t, err, "FORBIDDEN")
}

func TestPinsThatHaveGrownPastTheLimitCanBeRemovedAndAreNotImported(t *testing.T) {
	t.Parallel()
	ctx, here, there := t.Context(), newTenant(t), newTenant(t)
	chat := newChat(t, here)
	said := say(t, here, chat, "It will grow.", "Spend 40 crowns.", "Not pinned.", "To be unpinned.")
	require.NoError(t, pin(t, here, chat.ID, said[0].ID, said[1].ID, said[3].ID))
	edit(t, here, said[0], client.MessagePatch{Content: new(client.Text(strings.Repeat("x", 32_001))), Memory: new(false)})
	require.ErrorContains(t, pin(t, here, chat.ID, said[2].ID, said[0].ID), "past the 32000 characters")
	require.NoError(t, pin(t, here, chat.ID, said[0].ID, said[1].ID))

	_, err := there.Import(ctx, strings.NewReader(exportOf(t, here)))
	require.NoError(t, err)
	copies, err := there.ListChats(ctx, client.ChatQuery{})
	require.NoError(t, err)
	require.Len(t, copies.Items[0].Pins, 1)
	pinned, err := there.GetMessage(ctx, copies.Items[0].ID, copies.Items[0].Pins[0])
	require.NoError(t, err)
	require.Equal(t, "Spend 40 crowns.", pinned.Content.Text)
}
