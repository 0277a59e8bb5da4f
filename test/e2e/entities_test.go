package e2e_test

import (
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/threadkeep/threadkeep/pkg/client"
	"github.com/threadkeep/threadkeep/test/harness"
	"github.com/threadkeep/threadkeep/test/modeltest"
)

// linking returns a fact that states one relation.
func linking(subject, predicate, object string) client.NewFact {
	return client.NewFact{
		Text: fmt.Sprintf("%s %s %s.", subject, predicate, object), Relations: []client.Relation{{Subject: subject, Predicate: predicate, Object: object}},
	}
}

// around returns the texts of the facts that a walk reaches.
func around(t *testing.T, tk *client.Client, name string, walk client.Walk) (texts []string) {
	t.Helper()
	walk.AgentID, walk.UserID = agent, user
	entity, err := tk.GetEntity(t.Context(), name, walk)
	if err != nil {
		require.ErrorContains(t, err, "ENTITY_NOT_FOUND")
	}
	for _, fact := range entity.Facts {
		texts = append(texts, fact.Text)
	}
	return texts
}

func TestRelationsAreWalkedAndFollowTheirFacts(t *testing.T) {
	t.Parallel()
	ctx, tk := t.Context(), newTenant(t)
	source := say(t, tk, newChat(t, tk), "Leeds is in Yorkshire.")[0]
	job, county := linking("José", "works at", "Birch"), linking("Leeds", "is in", "Yorkshire")
	job.Key, county.Sources = "employer", []client.Source{{ChatID: source.ChatID, MessageID: source.ID}}
	office := linking("BIRCH", "is based in", "Leeds")
	office.Bank = client.BankAgent
	for _, fact := range []client.NewFact{job, office, county, linking("Yorkshire", "borders", "Cumbria")} {
		remember(t, tk, fact)
	}
	remember(t, tk, client.NewFact{Text: "Birch makes kettles.", Entities: []string{"Birch"}})
	_, err := tk.CreateFact(ctx, client.NewFact{AgentID: agent, UserID: "bo", Text: "Birch owes Bo money.", Entities: []string{"Birch"}})
	require.NoError(t, err)

	near := []string{job.Text, "Birch makes kettles.", office.Text, county.Text}
	for depth, count := range map[int]int{1: 1, 2: 3, 3: 4} {
		require.Equal(t, near[:count], around(t, tk, "JOSE", client.Walk{Depth: depth}), "depth %d", depth)
	}
	birch, err := tk.GetEntity(ctx, "birch", client.Walk{AgentID: agent, UserID: user})
	require.NoError(t, err)
	require.Equal(t, []any{"Birch", []string{"BIRCH"}, 2}, []any{birch.Name, birch.Aliases, len(birch.Relations)})
	require.Len(t, callTool[struct{ Facts []client.Hit }](t, tk, "memory_related", `{"entity": "josé", "depth": 2}`).Facts, 3)

	var listed []client.EntitySummary
	for query := (client.EntityQuery{AgentID: agent, UserID: user, Query: "R", Limit: 1}); ; {
		page, err := tk.ListEntities(ctx, query)
		require.NoError(t, err)
		if listed, query.Cursor = append(listed, page.Items...), page.NextCursor; query.Cursor == "" {
			break
		}
	}
	require.Equal(t, []client.EntitySummary{
		{Name: "Birch", Facts: 3, Relations: 2}, {Name: "Yorkshire", Facts: 2, Relations: 2}, {Name: "Cumbria", Facts: 1, Relations: 1},
	}, listed)
	status := awaitIndex(t, tk)
	require.Equal(t, []int64{5, 4}, []int64{status.Entities, status.Relations})

	before := time.Now()
	moved := linking("José", "works at", "Alder")
	moved.Key = "employer"
	remember(t, tk, moved)
	there := newTenant(t)
	_, err = there.Import(ctx, strings.NewReader(exportOf(t, tk)))
	require.NoError(t, err)
	for _, each := range []*client.Client{tk, there} {
		require.Equal(t, []string{moved.Text}, around(t, each, "José", client.Walk{Depth: 3}))
		require.ElementsMatch(t, near, around(t, each, "José", client.Walk{Depth: 3, AsOf: before}))
	}

	require.NoError(t, tk.DeleteMessage(ctx, source.ChatID, source.ID))
	require.Equal(t, []string{office.Text}, around(t, tk, "Leeds", client.Walk{}))
	_, err = tk.Erase(ctx, client.Owner{UserID: user})
	require.NoError(t, err)
	require.Empty(t, around(t, tk, "José", client.Walk{AsOf: before}))
}

func TestANameMatchesInAnyCaseAndWithoutItsAccents(t *testing.T) {
	t.Parallel()
	tk := newTenant(t)
	names := map[string]string{"Łódź": "LODZ", "Иван": "ИВАН", "Οδυσσεύς": "ΟΔΥΣΣΕΥΣ", "Große  Straße": "grosse strasse", "AC/DC 100%": "ac/dc 100%", "C++": "c++", "C#": "c#"}
	for stored := range names {
		remember(t, tk, client.NewFact{Text: stored, Entities: []string{stored}})
	}
	for stored, asked := range names {
		require.Equal(t, []string{stored}, around(t, tk, asked, client.Walk{}), asked)
	}
}

func TestASearchThatNamesAnEntityFindsTheFactsOneStepAway(t *testing.T) {
	t.Parallel()
	tk := newTenant(t)
	say(t, tk, newChat(t, tk), numbered("Zoë Lind's birthday present, idea", 30)...)
	for _, fact := range []client.NewFact{linking("Zoë Lind", "owns", "Biscuit"), linking("The user", "knows", "Zoë Lind"), linking("The user", "drives", "a Saab")} {
		remember(t, tk, fact)
	}
	allergy := remember(t, tk, client.NewFact{Text: "Biscuit must not eat chicken.", Entities: []string{"Biscuit"}})
	ids := hitIDs(search(t, tk, "What should I get for Zoe Lind's birthday?"))
	require.Equal(t, allergy.ID, ids[4])
	require.Contains(t, blockFor(t, tk, user, "What should I get for Zoe Lind's birthday?").Text, allergy.Text)
	require.NotContains(t, fmt.Sprint(search(t, tk, "Zoë Lind's birthday present").Hits), "Saab")
	require.NotContains(t, hitIDs(search(t, tk, "birthday present ideas")), allergy.ID)
}

func TestARepeatAddsItsRelationsAndAPatchClosesADecision(t *testing.T) {
	t.Parallel()
	tk := newTenant(t)
	decision := remember(t, tk, client.NewFact{Text: "Use Postgres.", Kind: client.KindDecision, Importance: new(0.5), Details: []byte(`{"files": ["db.go"], "openQuestions": ["Which?"]}`)})
	callTool[struct{}](t, tk, "memory_retain", `{"text": "Use Postgres.", "relations": [{"subject": "Atlas", "predicate": "uses", "object": "Postgres"}]}`)
	require.Equal(t, []string{decision.Text}, around(t, tk, "atlas", client.Walk{Depth: 2}))
	require.Contains(t, blockFor(t, tk, user, "").Text, decision.Text)

	closed, err := tk.UpdateFact(t.Context(), decision.ID, client.FactPatch{Details: []byte(`{"state": "closed", "openQuestions": null}`)})
	require.NoError(t, err)
	require.JSONEq(t, `{"files": ["db.go"], "state": "closed"}`, string(closed.Details))
	require.Equal(t, []any{decision.ID, 0.5}, []any{closed.ID, closed.Importance})
	require.NotContains(t, blockFor(t, tk, user, "").Text, decision.Text)
}

func TestTheStatusShowsWhatIsLeftAndExtractionKeepsToTheNamesThatWereSaid(t *testing.T) {
	t.Parallel()
	var mended atomic.Bool
	model := modeltest.New(t, func(modeltest.Request) modeltest.Reply {
		if !mended.Load() {
			return modeltest.Reply{Status: http.StatusUnauthorized}
		}
		return modeltest.Say(`{"facts": [{"text": "Bo works at Birch.", "quote": "Bo works at Birch", "relations": [["Bo", "works at", "Birch"], ["Bo", "hates", "Cy"], "odd"]}]}`)
	})
	system := harness.Start(t, harness.Split(), harness.WithAll(model.Env("openai")), harness.With("FACT_EXTRACTION_PAUSE", "100ms"))
	tk := tenantOn(t, system)
	chat := newChat(t, tk)
	say(t, tk, chat, "My friend Bo works at Birch.")
	failed := awaitStatus(t, tk, func(s client.MemoryStatus) bool { return s.LastFailedExtraction != nil && s.Pending == 0 })
	require.Equal(t, chat.ID, failed.LastFailedExtraction.ChatID)
	require.Zero(t, failed.PendingMessages)
	others, err := tk.MemoryStatus(t.Context(), client.Owner{UserID: "bo"})
	require.NoError(t, err)
	require.Nil(t, others.LastFailedExtraction)

	system.Stop(t, harness.Worker)
	mended.Store(true)
	say(t, tk, chat, numbered("Hello", 3)...)
	consolidated(t, tk, chat.ID)
	status := awaitStatus(t, tk, func(s client.MemoryStatus) bool { return s.LastFailedExtraction == nil })
	require.Equal(t, []int64{2, 1}, []int64{status.Entities, status.Relations})
	require.GreaterOrEqual(t, status.PendingMessages, int64(3))
	require.LessOrEqual(t, status.PendingMessages, int64(4), "a consolidation may add a summary")
}
