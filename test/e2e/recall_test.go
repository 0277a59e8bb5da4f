package e2e_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/threadkeep/threadkeep/internal/scrub"
	"github.com/threadkeep/threadkeep/pkg/client"
)

const (
	choirMessage = "I went to my first choir rehearsal on Tuesday, and the conductor put me with the altos."
	puppyMessage = "We adopted a puppy from the shelter over the weekend."
)

// loadHistory stores three chats of small talk, in which the user speaks first.
func loadHistory(t *testing.T, tk *client.Client) {
	t.Helper()
	for _, lines := range [][]string{{
		"Morning! The trains were late again, so I walked along the canal.",
		"That sounds like a better start than a crowded platform. How was your week?",
		choirMessage,
		"Good for you. What are they singing this season?",
		"Mostly folk songs. My sister wants to come to the concert in June.",
		"Book her ticket early, as small halls fill up.",
	}, {
		"The quarterly report is due on Friday and the spreadsheet keeps crashing.",
		"Try splitting the raw figures into a file of their own.",
		"That worked. My manager also wants a chart of returns by region.",
		"A bar chart sorted by size will be the easiest to read.",
		puppyMessage,
		"Congratulations! Expect a few short nights.",
	}, {
		"What can I cook with lentils, two carrots and half a lemon?",
		"A soup: soften the carrots, simmer with the lentils, and finish with the lemon.",
		"The kitchen tap has been dripping since the plumber came.",
		"It is probably a worn washer, which costs very little to replace.",
		"I want to see Lisbon in the autumn if flights get cheaper.",
		"October is mild there, and fares usually fall after the summer.",
	}} {
		messages := make([]client.NewMessage, len(lines))
		for i, line := range lines {
			messages[i] = client.UserMessage(line)
			if i%2 == 1 {
				messages[i].Role = client.RoleAssistant
			}
		}
		appendTo(t, tk, newChat(t, tk), messages...)
	}
}

func TestALaterTurnRecallsAnEarlierChatWithMemorySearch(t *testing.T) {
	t.Parallel()
	tk := newTenant(t)
	loadHistory(t, tk)
	awaitIndex(t, tk)

	turn, err := tk.Turn(t.Context(), client.TurnRequest{
		AgentID: agent, UserID: user, Message: client.Text("When did I go to the choir rehearsal?"),
	})

	require.NoError(t, err)
	require.Contains(t, turn.Message.Content.Text, choirMessage)
	require.Len(t, turn.Message.Content.ToolRefs, 1)
	require.Equal(t, "memory_search", turn.Message.Content.ToolRefs[0].Name)
	require.NotEmpty(t, turn.TraceID)
	require.Equal(t, []client.Message{turn.UserMessage, turn.Message}, messagesOf(t, tk, turn.ChatID))
	require.NotContains(t, hitIDs(search(t, tk, "choir rehearsal")), turn.Message.ID, "the built-in responder is never indexed")
}

func TestAStreamedTurnAddsUpToTheStoredReply(t *testing.T) {
	t.Parallel()
	tk := newTenant(t)
	say(t, tk, newChat(t, tk), choirMessage)
	awaitIndex(t, tk)

	events, err := client.Collect(tk.StreamTurn(t.Context(), client.TurnRequest{
		AgentID: agent, UserID: user, Message: client.Text("Which section of the choir am I in?"),
	}))

	require.NoError(t, err)
	require.Equal(t, client.EventStart, events[0].Type)
	require.Equal(t, client.Event{Type: client.EventTool, Name: "memory_search", CallID: events[1].CallID, Status: "started"}, events[1])
	var streamed strings.Builder
	for _, event := range events {
		streamed.WriteString(event.Token)
	}
	done := events[len(events)-1]
	stored, err := tk.GetMessage(t.Context(), done.ChatID, done.MessageID)
	require.NoError(t, err)
	require.Contains(t, done.Content, choirMessage)
	require.Equal(t, done.Content, streamed.String())
	require.Equal(t, done.Content, stored.Content.Text)
}

func TestAParaphraseWithNoWordInCommonIsFound(t *testing.T) {
	t.Parallel()
	tk := newTenant(t)
	loadHistory(t, tk)

	require.Equal(t, puppyMessage, bestHit(t, tk, "new pet dog").Text)
}

func TestTheLastLineOfAVeryLongMessageIsFound(t *testing.T) {
	t.Parallel()
	tk := newTenant(t)
	const line, answer = "The committee discussed maintenance arrangements without reaching agreement.\n", "The spare key is under the blue flowerpot."
	text := strings.Repeat(line, 300_000/len(line)+1) + answer
	chat := newChat(t, tk)
	say(t, tk, chat, text)
	awaitIndex(t, tk)

	hit := bestHit(t, tk, "where is the spare key?")

	require.Contains(t, hit.Text, answer)
	require.True(t, hit.Truncated)
	whole, err := tk.GetMessage(t.Context(), hit.ChatID, hit.ID)
	require.NoError(t, err)
	require.Equal(t, text, whole.Content.Text)
}

func TestOldHistoryKeepsItsOwnDates(t *testing.T) {
	t.Parallel()
	tk := newTenant(t)
	then := time.Date(2021, time.March, 4, 18, 30, 0, 0, time.UTC)
	chat, err := tk.CreateChat(t.Context(), client.NewChat{AgentID: agent, UserID: user, CreatedAt: then})
	require.NoError(t, err)
	appendTo(t, tk, chat, client.NewMessage{Role: client.RoleUser, Content: client.Text(choirMessage), CreatedAt: then})

	require.WithinDuration(t, then, chat.CreatedAt, 0)
	require.WithinDuration(t, then, messagesOf(t, tk, chat.ID)[0].CreatedAt, 0)
	require.WithinDuration(t, then, bestHit(t, tk, "choir").CreatedAt, 0)
}

func TestCredentialsStayInTheLogAndOutOfRecall(t *testing.T) {
	t.Parallel()
	tk := newTenant(t)
	secret := "ghp" + "_" + strings.Repeat("a1B2", 9)
	chat := newChat(t, tk)
	say(t, tk, chat, "The deploy token for staging is "+secret)

	require.Equal(t, "The deploy token for staging is "+scrub.Redacted, bestHit(t, tk, "deploy token").Text)
	require.Contains(t, messagesOf(t, tk, chat.ID)[0].Content.Text, secret)
}

func TestOnlyWhatWasSaidWithMemoryOnIsRecalled(t *testing.T) {
	t.Parallel()
	tk := newTenant(t)
	private, err := tk.CreateChat(t.Context(), client.NewChat{AgentID: agent, UserID: user, Memory: new(false)})
	require.NoError(t, err)
	say(t, tk, private, choirMessage)
	text := client.Text(choirMessage)
	stored := appendTo(t, tk, newChat(t, tk),
		client.NewMessage{Role: client.RoleUser, Content: text},
		client.NewMessage{Role: client.RoleUser, Content: text, Memory: new(false)},
		client.NewMessage{Role: client.RoleUser, Content: text, Kind: client.KindEvent},
		client.NewMessage{Role: client.RoleSystem, Content: text},
	)

	require.Equal(t, []string{stored[0].ID}, hitIDs(search(t, tk, "choir")))
}

func TestADeletedChatIsNeverFoundEvenIfItWasBeingIndexed(t *testing.T) {
	t.Parallel()
	tk := newTenant(t)
	kept := say(t, tk, newChat(t, tk), puppyMessage)
	indexed := newChat(t, tk)
	say(t, tk, indexed, choirMessage)
	awaitIndex(t, tk)
	require.NoError(t, tk.DeleteChat(t.Context(), indexed.ID))

	for round := range 4 {
		chat := newChat(t, tk)
		say(t, tk, chat, numbered(choirMessage, 10)...)
		time.Sleep(time.Duration(round) * 20 * time.Millisecond) // Meets the worker at different points.
		require.NoError(t, tk.DeleteChat(t.Context(), chat.ID))
		require.Subset(t, []string{kept[0].ID}, hitIDs(searchNow(t, tk, "choir")))
	}

	require.EqualValues(t, 1, awaitIndex(t, tk).Messages)
	require.Subset(t, []string{kept[0].ID}, hitIDs(search(t, tk, "choir")))
}
