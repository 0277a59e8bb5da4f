package e2e_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/threadkeep/threadkeep/pkg/client"
	"github.com/threadkeep/threadkeep/test/harness"
)

// The model knows each record by its title or its text, which is unique, since ids differ between installations.
type (
	modelChat struct {
		title    string
		deleted  bool
		messages []*modelMessage
	}
	modelMessage struct {
		text             string
		deleted, cleared bool
		// maybeCleared is true if a file said so. That takes effect only where no remembered message precedes it.
		maybeCleared bool
	}
	modelFact struct {
		text, key, source string
		written           int
		status            client.FactStatus
		pinned, deleted   bool
	}
)

// site is a tenant of one installation, and what must be visible in it.
type site struct {
	t      *testing.T
	system *harness.System
	tk     *client.Client
	chats  []*modelChat
	facts  []*modelFact
}

func first[T any](items []*T, matches func(*T) bool) *T {
	if i := slices.IndexFunc(items, matches); i >= 0 {
		return items[i]
	}
	return nil
}

// draw returns any item that matches, or nil.
func draw[T any](random *rand.Rand, items []*T, matches func(*T) bool) *T {
	items = slices.Clone(items)
	random.Shuffle(len(items), func(i, j int) { items[i], items[j] = items[j], items[i] })
	return first(items, matches)
}

func (s *site) storedChats() map[string]client.Chat {
	byTitle := map[string]client.Chat{}
	for chat, err := range s.tk.Chats(s.t.Context(), client.ChatQuery{AgentID: agent}) {
		require.NoError(s.t, err)
		require.NotContains(s.t, byTitle, chat.Title, "a chat is there twice")
		byTitle[chat.Title] = chat
	}
	return byTitle
}

func (s *site) storedFacts() []client.Fact {
	facts, err := client.Collect(s.tk.Facts(s.t.Context(), client.FactQuery{Status: client.FactAnyStatus}))
	require.NoError(s.t, err)
	return facts
}

func (s *site) refTo(chat *modelChat, message *modelMessage) client.Source {
	stored := messagesOf(s.t, s.tk, s.storedChats()[chat.title].ID)
	m := stored[slices.IndexFunc(stored, func(m client.Message) bool { return m.Content.Text == message.text })]
	return client.Source{ChatID: m.ChatID, MessageID: m.ID}
}

func (s *site) idOf(fact *modelFact) string {
	stored := s.storedFacts()
	return stored[slices.IndexFunc(stored, func(f client.Fact) bool { return f.Text == fact.text })].ID
}

func (s *site) holds(text string) bool {
	return slices.ContainsFunc(s.chats, func(c *modelChat) bool {
		return first(c.messages, func(m *modelMessage) bool { return m.text == text && !m.deleted }) != nil
	})
}

// addFact applies the rule that a key's latest fact is the active one.
func (s *site) addFact(fact modelFact) {
	rival := first(s.facts, func(f *modelFact) bool { return f.key == fact.key && f.status == client.FactActive && !f.deleted })
	switch {
	case rival == nil, fact.key == "", fact.status != client.FactActive, fact.deleted:
	case rival.written > fact.written:
		fact.status = client.FactSuperseded
	default:
		rival.status = client.FactSuperseded
	}
	s.facts = append(s.facts, &fact)
}

func (s *site) dropFactsWithoutSource() {
	for _, fact := range s.facts {
		fact.deleted = fact.deleted || fact.source != "" && !s.holds(fact.source)
	}
}

// importFrom adds what is new, and changes nothing else.
func (s *site) importFrom(other *site) {
	_, err := s.tk.Import(s.t.Context(), strings.NewReader(exportOf(s.t, other.tk)))
	require.NoError(s.t, err)
	for _, theirs := range other.chats {
		chat := first(s.chats, func(c *modelChat) bool { return c.title == theirs.title })
		if theirs.deleted || chat != nil && chat.deleted {
			continue
		}
		if chat == nil {
			chat = &modelChat{title: theirs.title}
			s.chats = append(s.chats, chat)
		}
		for _, m := range theirs.messages {
			if known := first(chat.messages, func(k *modelMessage) bool { return k.text == m.text }); known != nil {
				known.maybeCleared = known.maybeCleared || m.cleared || m.maybeCleared
			} else {
				chat.messages = append(chat.messages, new(*m))
			}
		}
	}
	for _, theirs := range other.facts {
		if fact := *theirs; first(s.facts, func(f *modelFact) bool { return f.text == fact.text }) == nil {
			fact.deleted = fact.deleted || fact.source != "" && !s.holds(fact.source)
			s.addFact(fact)
		}
	}
}

// act takes one random step that makes sense in the site's state, and names it.
func (s *site) act(random *rand.Rand, step int, other *site) string {
	ctx := s.t.Context()
	chat := draw(random, s.chats, func(c *modelChat) bool { return !c.deleted })
	fact := draw(random, s.facts, func(f *modelFact) bool { return !f.deleted })
	var message *modelMessage
	if chat != nil {
		message = draw(random, chat.messages, func(m *modelMessage) bool { return !m.deleted })
	}
	name, externalID := fmt.Sprintf("w%03d", step), []string{"", fmt.Sprint("x", step)}[random.IntN(2)]
	must := func(_ any, err error) { require.NoError(s.t, err) }

	switch roll := random.IntN(100); {
	case chat == nil || roll < 7:
		must(s.tk.CreateChat(ctx, client.NewChat{AgentID: agent, UserID: user, Title: name, ExternalID: externalID}))
		s.chats = append(s.chats, &modelChat{title: name})
		return "open a chat"
	case message == nil || roll < 29:
		said := client.UserMessage("Note " + name)
		said.ExternalID = externalID
		appendTo(s.t, s.tk, s.storedChats()[chat.title], said)
		chat.messages = append(chat.messages, &modelMessage{text: said.Content.Text})
		return "append to " + chat.title
	case roll < 50:
		s.importFrom(other)
		return "import"
	case roll < 57:
		ref := s.refTo(chat, message)
		require.NoError(s.t, s.tk.DeleteMessage(ctx, ref.ChatID, ref.MessageID))
		message.deleted = true
		return "delete " + message.text
	case roll < 60:
		require.NoError(s.t, s.tk.DeleteChat(ctx, s.storedChats()[chat.title].ID))
		for _, m := range chat.messages {
			m.deleted = true
		}
		chat.deleted = true
		return "delete chat " + chat.title
	case roll < 63:
		s.clear()
		return "clear"
	case roll < 68:
		s.system.Run(s.t, "archive", "--older-than", "0s")
		return "archive"
	case roll < 74:
		must(s.tk.HandOff(ctx, s.storedChats()[chat.title].ID, "pm"))
		return "hand off " + chat.title
	case fact == nil || roll < 89:
		added := modelFact{text: "Fact " + name, key: []string{"", "city", "job"}[random.IntN(3)], written: step, status: client.FactActive}
		request := client.NewFact{AgentID: agent, UserID: user, Text: added.text, Key: added.key}
		if !message.cleared && !message.maybeCleared && random.IntN(2) == 0 {
			added.source, request.Sources = message.text, []client.Source{s.refTo(chat, message)}
		}
		must(s.tk.CreateFact(ctx, request))
		s.addFact(added)
		return fmt.Sprintf("add %+v", added)
	case roll < 93:
		require.NoError(s.t, s.tk.DeleteFact(ctx, s.idOf(fact)))
		fact.deleted = true
		return "delete " + fact.text
	case roll < 97 && fact.key == "":
		fact.pinned = !fact.pinned
		must(s.tk.UpdateFact(ctx, s.idOf(fact), client.FactPatch{Pinned: &fact.pinned}))
		return "switch the pin of " + fact.text
	default:
		must(s.tk.UpdateFact(ctx, s.idOf(fact), client.FactPatch{Status: client.FactRejected}))
		fact.status = client.FactRejected
		return "reject " + fact.text
	}
}

func (s *site) clear() {
	require.NoError(s.t, s.tk.ClearMemory(s.t.Context(), client.Owner{AgentID: agent, UserID: user}))
	for _, chat := range s.chats {
		for _, m := range chat.messages {
			m.cleared = true
		}
	}
	for _, fact := range s.facts {
		fact.deleted = true
	}
}

// check compares the site with its model. What was removed must be gone at once; the rest is found once it is indexed.
func (s *site) check(indexed bool) {
	found, err := s.tk.Search(s.t.Context(), client.SearchRequest{AgentID: agent, UserID: user, Query: "note fact", Limit: 50})
	require.NoError(s.t, err)
	recalled := map[string]bool{}
	for _, hit := range found.Hits {
		recalled[hit.Text] = true
	}
	stored, export := s.storedChats(), exportOf(s.t, s.tk)
	checkRecall := func(text string, deleted, wanted, allowed bool) {
		require.Equal(s.t, deleted, !strings.Contains(export, text), "is %s missing from the export?", text)
		require.False(s.t, recalled[text] && !allowed, "%s is recalled", text)
		require.False(s.t, indexed && wanted && !recalled[text], "%s is not recalled", text)
	}

	for _, chat := range s.chats {
		var want []string
		for _, m := range chat.messages {
			if !m.deleted {
				want = append(want, m.text)
			}
			checkRecall(m.text, m.deleted, !m.deleted && !m.cleared && !m.maybeCleared, !m.deleted && !m.cleared)
		}
		if !chat.deleted {
			require.Equal(s.t, strings.Join(want, ","), strings.Join(textsIn(messagesOf(s.t, s.tk, stored[chat.title].ID)), ","))
			delete(stored, chat.title)
		}
	}
	require.Empty(s.t, stored, "chats that should not be there")

	var want, got []string
	for _, fact := range s.facts {
		if !fact.deleted {
			want = append(want, fmt.Sprintln(fact.text, fact.status, fact.pinned, fact.source != ""))
		}
		active := !fact.deleted && fact.status == client.FactActive
		checkRecall(fact.text, fact.deleted, active, active)
	}
	for _, fact := range s.storedFacts() {
		got = append(got, fmt.Sprintln(fact.Text, fact.Status, fact.Pinned, len(fact.Sources) > 0))
	}
	require.ElementsMatch(s.t, want, got)
}

func TestTwoInstallationsShowWhatASimpleModelSaysThroughTheLifeOfTheirData(t *testing.T) {
	t.Parallel()
	const seeds, steps = 3, 70
	var systems [2]*harness.System
	for i := range systems {
		systems[i] = harness.Start(t, harness.With("ARCHIVE_URL", "file://"+t.TempDir()))
	}
	for seed := range uint64(seeds) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 0))
			var sites [2]*site
			for i, system := range systems {
				sites[i] = &site{t: t, system: system, tk: tenantOn(t, system)}
			}
			for step := range steps {
				at := random.IntN(2)
				t.Logf("step %d at %d: %s", step, at, sites[at].act(random, step, sites[1-at]))
				sites[at].dropFactsWithoutSource()
				sites[at].check(false)
			}
			for at, site := range sites {
				site.importFrom(sites[1-at])
				awaitIndex(t, site.tk)
				site.check(true)
			}
		})
	}
}
