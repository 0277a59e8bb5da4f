package orchestrator_test

import (
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/threadkeep/threadkeep/pkg/client"
	"github.com/threadkeep/threadkeep/test/modeltest"
)

var mark = regexp.MustCompile(`#\w+`)

// marksOf returns the words of a prompt that start with #.
func marksOf(r modeltest.Request) string {
	return strings.Join(mark.FindAllString(r.Prompt(), -1), " ")
}

// counting numbers its replies, and writes a summary that repeats the marks which it was shown.
func counting() modeltest.Responder {
	var replies atomic.Int64
	return func(r modeltest.Request) modeltest.Reply {
		if len(r.Tools) == 0 {
			return modeltest.Say("Summary " + strings.ReplaceAll(marksOf(r), "#", "#s"))
		}
		return modeltest.Say(fmt.Sprint("#r", replies.Add(1)))
	}
}

func (f *fixture) patch(chatID string, change client.ChatPatch) {
	f.t.Helper()
	_, err := f.UpdateChat(f.t.Context(), chatID, change)
	require.NoError(f.t, err)
}

func (f *fixture) summarise(chatID string) {
	f.t.Helper()
	started, err := f.StartConsolidation(f.t.Context(), client.NewConsolidation{ChatID: chatID})
	require.NoError(f.t, err)
	f.until("the consolidation is done", func() bool {
		now, err := f.Consolidation(f.t.Context(), started.ID)
		return err == nil && now.Status == "done"
	})
}

func TestRegeneratingEditingAndSwitchingBackShowTheModelOneBranch(t *testing.T) {
	t.Parallel()
	f := start(t, counting(), nil)
	id := f.newChat()
	f.say(id, "#a")
	second := f.say(id, "#b")

	again := client.TurnRequest{ChatID: id, Regenerate: true, ExternalID: "again"}
	other := f.run(again)
	require.Equal(t, "#a #r1 #b", marksOf(f.lastRequest()))
	require.Equal(t, []int64{second.Message.Seq, other.Message.Seq}, other.Message.SiblingSeqs)
	require.Equal(t, second.UserMessage.ID, other.UserMessage.ID)
	require.NotEqual(t, second.TraceID, other.TraceID)
	require.Equal(t, other.Message.ID, f.run(again).Message.ID, "a repeat makes no third reply")
	require.Equal(t, []string{"user: #a", "assistant: #r1", "user: #b", "assistant: #r3"}, f.log(id))

	f.run(client.TurnRequest{ChatID: id, Message: client.Text("#c"), ParentSeq: new(int64(0))})
	require.Equal(t, "#c", marksOf(f.lastRequest()))
	titled, err := f.GetChat(t.Context(), id)
	require.NoError(t, err)
	require.Equal(t, "#c", titled.Title)

	f.run(client.TurnRequest{ChatID: id, Regenerate: true, ParentSeq: new(int64(1))})
	require.Equal(t, []string{"user: #a", "assistant: #r5"}, f.log(id))
	f.patch(id, client.ChatPatch{HeadSeq: &second.Message.Seq})
	f.say(id, "#d")
	require.Equal(t, "#a #r1 #b #r2 #d", marksOf(f.lastRequest()))

	for _, try := range []struct {
		field   string
		request client.TurnRequest
	}{
		{"parentSeq", client.TurnRequest{ChatID: id, Message: client.Text("Hi"), ParentSeq: new(int64(99))}},
		{"parentSeq", client.TurnRequest{ChatID: id, Regenerate: true, ParentSeq: &second.Message.Seq}},
		{"message", client.TurnRequest{ChatID: id, Regenerate: true, Message: client.Text("Hi")}},
		{"regenerate", client.TurnRequest{ChatID: f.newChat(), Regenerate: true}},
		{"chatId", client.TurnRequest{AgentID: agent, Regenerate: true}},
	} {
		require.Equal(t, try.field, f.fails(try.request, http.StatusUnprocessableEntity, "VALIDATION_FAILED").Fields[0].Field)
	}
	require.Len(t, f.log(id), 6)
}

func TestARegenerateWhoseReplyWasDeletedDoesNotRunAgain(t *testing.T) {
	t.Parallel()
	f := start(t, counting(), nil)
	id := f.newChat()
	first := f.say(id, "#a")
	again := client.TurnRequest{ChatID: id, Regenerate: true, ExternalID: "again"}
	require.NoError(t, f.DeleteMessage(t.Context(), id, f.run(again).Message.ID))
	f.patch(id, client.ChatPatch{HeadSeq: &first.Message.Seq})

	f.fails(again, http.StatusConflict, "TURN_DELETED")
	require.Equal(t, []string{"user: #a", "assistant: #r1"}, f.log(id))
	require.Len(t, f.model.Requests(), 2)
}

func TestAChatIsNamedAgainAfterItsFirstMessageIsEditedInPlace(t *testing.T) {
	t.Parallel()
	f := start(t, counting(), nil)
	id := f.newChat()
	_, err := f.UpdateMessage(t.Context(), id, f.say(id, "#a").UserMessage.ID, client.MessagePatch{Content: new(client.Text("#b"))})
	require.NoError(t, err)
	f.run(client.TurnRequest{ChatID: id, Regenerate: true})
	titled, err := f.GetChat(t.Context(), id)
	require.NoError(t, err)
	require.Equal(t, "#b", titled.Title)
}

func TestABrowsersBranchKeepsTheOperatorsSystemMessages(t *testing.T) {
	t.Parallel()
	f := start(t, counting(), nil)
	id := f.newChat(client.NewMessage{Role: "system", Content: client.Text("#rule")})
	_, err := f.WithKey("browser").Turn(t.Context(), client.TurnRequest{ChatID: id, Message: client.Text("#a"), ParentSeq: new(int64(0))})
	require.NoError(t, err)
	require.Equal(t, "#rule #a", marksOf(f.lastRequest()))
}

func TestASummaryBelongsToTheBranchAndTheWindowThatItCovers(t *testing.T) {
	t.Parallel()
	f := start(t, counting(), env{"MAX_CONVERSATION_HISTORY": "3"})
	id := f.newChat()
	f.say(id, "#a")
	f.say(id, "#b")
	f.until("the first exchange is summarised", func() bool { return len(f.messages(id, client.KindSummary)) == 1 })

	// The summary was stored after the reply that now leaves the branch, but covers only what stays.
	f.run(client.TurnRequest{ChatID: id, Regenerate: true})
	require.Equal(t, "#sa #sr1 #a #r1 #b", marksOf(f.lastRequest()))

	f.run(client.TurnRequest{ChatID: id, Message: client.Text("#c"), ParentSeq: new(int64(0))})
	require.Equal(t, "#c", marksOf(f.lastRequest()))
	last := f.say(id, "#d")
	f.summarise(id)
	summaries := f.messages(id, client.KindSummary)
	require.Regexp(t, `^Summary #s+c #s+r4 #sd #sr5$`, summaries[len(summaries)-1].Content.Text)

	f.patch(id, client.ChatPatch{WindowAfterSeq: &last.UserMessage.Seq})
	f.say(id, "#e")
	require.Equal(t, "#r5 #e", marksOf(f.lastRequest()), "the summary retells what lies before the window")
	f.summarise(id)
	f.say(id, "#f")
	require.Equal(t, "#sr5 #se #sr6 #e #r6 #f", marksOf(f.lastRequest()))
}

func TestASummaryOnAnEmptyBranchHidesNoMessageThatReturns(t *testing.T) {
	t.Parallel()
	f := start(t, counting(), env{"MAX_CONVERSATION_HISTORY": "4"})
	id := f.newChat(client.UserMessage("#a"), client.UserMessage("#b"), client.UserMessage("#c"))
	_, err := f.Rewind(t.Context(), id, client.Rewind{Count: 3})
	require.NoError(t, err)
	_, err = f.Append(t.Context(), id, client.NewMessage{Role: "system", Kind: client.KindSummary, Content: client.Text("#own")})
	require.NoError(t, err)
	f.patch(id, client.ChatPatch{HeadSeq: new(int64(3))})

	var export strings.Builder
	require.NoError(t, f.Export(t.Context(), client.Owner{}, &export))
	rival := f.WithKey("rival")
	_, err = rival.Import(t.Context(), strings.NewReader(export.String()))
	require.NoError(t, err)
	for _, tk := range []*client.Client{f.Client, rival} {
		chats, err := client.Collect(tk.Chats(t.Context(), client.ChatQuery{}))
		require.NoError(t, err)
		_, err = tk.Turn(t.Context(), ask(chats[0].ID, "#d"))
		require.NoError(t, err)
		turns := slices.DeleteFunc(f.model.Requests(), func(r modeltest.Request) bool { return len(r.Tools) == 0 })
		require.Equal(t, "#own #a #b #c #d", marksOf(turns[len(turns)-1]))
	}
}

func TestACallersSummaryCountsOnlyIfItWasStoredSinceTheWindowMoved(t *testing.T) {
	t.Parallel()
	f := start(t, counting(), nil)
	summary := func(text string) client.NewMessage {
		return client.NewMessage{Role: "system", Kind: client.KindSummary, Content: client.Text(text)}
	}
	id := f.newChat(client.UserMessage("#a"), client.UserMessage("#b"), summary("#old"))
	f.patch(id, client.ChatPatch{WindowAfterSeq: new(int64(1))})
	f.say(id, "#c")
	require.Equal(t, "#b #c", marksOf(f.lastRequest()))

	var export strings.Builder
	require.NoError(t, f.Export(t.Context(), client.Owner{}, &export))
	rival := f.WithKey("rival")
	_, err := rival.Import(t.Context(), strings.NewReader(export.String()))
	require.NoError(t, err)
	copies, err := client.Collect(rival.Chats(t.Context(), client.ChatQuery{}))
	require.NoError(t, err)
	_, err = rival.Turn(t.Context(), ask(copies[0].ID, "#d"))
	require.NoError(t, err)
	require.Equal(t, "#b #c #r1 #d", marksOf(f.lastRequest()), "an import keeps when the window moved")

	_, err = f.Append(t.Context(), id, summary("#new"))
	require.NoError(t, err)
	f.patch(id, client.ChatPatch{WindowAfterSeq: new(int64(1))})
	f.say(id, "#e")
	require.Contains(t, marksOf(f.lastRequest()), "#new", "setting the same window moves nothing")
}

func TestExtractionReadsEditedAndReturningMessagesAndNoneOffTheBranch(t *testing.T) {
	employer := regexp.MustCompile(`user: I work at (\w+)`)
	f := startWithFacts(t, hello, func(r modeltest.Request) modeltest.Reply {
		var claims []string
		for _, said := range employer.FindAllStringSubmatch(r.Prompt(), -1) {
			claims = append(claims, fmt.Sprintf(`{"text": "The user works at %s.", "quote": "I work at %[1]s"}`, said[1]))
		}
		return proposing(claims...)
	}, env{"FACT_EXTRACTION_PAUSE": "50ms"})
	knows := func(name string) bool {
		facts, err := client.Collect(f.Facts(t.Context(), client.FactQuery{AgentID: agent}))
		require.NoError(t, err)
		return strings.Contains(fmt.Sprint(facts), name)
	}
	replacing := client.UserMessage("I work at Birch.")
	replacing.ParentSeq = new(int64(0))
	id := f.newChat(client.UserMessage("I work at Alder."), replacing)
	f.until("the current branch is read", func() bool { return knows("Birch") })
	require.NotContains(t, f.lastRequest().Prompt(), "Alder")

	_, err := f.UpdateMessage(t.Context(), id, f.messages(id)[0].ID, client.MessagePatch{Content: new(client.Text("I work at Cedar."))})
	require.NoError(t, err)
	f.until("the edit is read", func() bool { return knows("Cedar") })
	require.False(t, knows("Birch") || knows("Alder"))

	f.patch(id, client.ChatPatch{HeadSeq: new(int64(1))})
	f.until("the returning message is read", func() bool { return knows("Alder") })
}
