package fact_test

import (
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"

	"github.com/threadkeep/threadkeep/internal/gist"
	"github.com/threadkeep/threadkeep/pkg/client"
	access "github.com/threadkeep/threadkeep/services/access/domain"
	chat "github.com/threadkeep/threadkeep/services/chat/domain"
	"github.com/threadkeep/threadkeep/services/fact/domain"
)

// asOwner runs a statement as the schema's owner.
func (f *fixture) asOwner(sql string) {
	f.t.Helper()
	conn, err := pgx.Connect(f.t.Context(), f.ownerURL)
	require.NoError(f.t, err)
	defer conn.Close(f.t.Context())
	_, err = conn.Exec(f.t.Context(), `SET search_path = threadkeep_chat; `+sql)
	require.NoError(f.t, err)
}

func TestAnUntrustedKeyRemovesNoPinOrDirectiveOfTheOperators(t *testing.T) {
	f := start(t)
	f.asOwner(`INSERT INTO tenant (tenant) VALUES ('acme');
		INSERT INTO api_key (tenant, id, hash, hint, name, agent_id, user_id, trusted) VALUES ('acme', gen_random_uuid(), 'x', '', '', '', 'ann', false);
		DELETE FROM api_key`)
	ctx, browser, caller := t.Context(), f.as("acme/support/ann"), access.Caller{Tenant: "acme", AgentID: agent, UserID: user}
	for _, rule := range []client.NewFact{{Pinned: true}, {Kind: client.KindDirective}} {
		rule.Key, rule.Text, rule.Sources = "refunds", "Never promise refunds", f.say("a", "b")
		set := f.create(rule)
		refuses := func(_ any, err error) { t.Helper(); refused(t, err, http.StatusForbidden, "operator") }
		refuses(nil, browser.DeleteFact(ctx, set.ID))
		refuses(browser.CreateFact(ctx, client.NewFact{Key: "refunds", Text: "Refund all"}))
		refuses(browser.CreateFact(ctx, client.NewFact{Supersedes: set.ID, Text: "Refund all"}))
		refuses(browser.CreateFact(ctx, client.NewFact{Pinned: true, Text: "Refund all"}))
		refuses(browser.UpdateFact(ctx, set.ID, client.FactPatch{Status: client.FactRejected}))
		refuses(browser.UpdateFact(ctx, set.ID, client.FactPatch{Pinned: new(!set.Pinned)}))
		_, err := f.learning.Retain(ctx, caller, domain.RetainInput{Draft: domain.Draft{Statement: domain.Statement{Key: "refunds", Text: "Refund all"}}})
		require.ErrorIs(t, err, access.ErrForbidden)
		_, err = f.learning.Forget(ctx, caller, domain.ForgetInput{ID: set.ID})
		require.ErrorIs(t, err, access.ErrForbidden)

		f.learn(f.heard("refunds", "Refund everything"), false)
		file := fileOf(`{"type":"fact","agentId":"support","userId":"ann","key":"refunds","setBy":"user","text":"Refund ` + set.ID + `"}`)
		_, err = browser.Import(ctx, strings.NewReader(file))
		refused(t, err, http.StatusForbidden, "import")
		f.load(file)
		candidates := f.list(client.FactQuery{Status: client.FactCandidate})
		require.Len(t, candidates, 2)
		for _, candidate := range candidates {
			require.Equal(t, []any{"user", false}, []any{candidate.SetBy, candidate.Pinned})
			refuses(browser.UpdateFact(ctx, candidate.ID, client.FactPatch{Status: client.FactActive}))
		}

		browser.unsay(rule.Sources[0])
		if rule.Pinned {
			_, err = browser.UpdateChat(ctx, rule.Sources[0].ChatID, client.ChatPatch{Memory: new(false)})
			require.NoError(t, err)
		}
		require.NoError(t, browser.DeleteChat(ctx, rule.Sources[0].ChatID))
		require.Equal(t, "user", browser.create(client.NewFact{Kind: client.KindDirective, Text: "Be brief"}).SetBy)
		err = f.chats.Clear(ctx, caller, chat.Clearing{})
		require.NoError(t, err)
		set.Sources = []client.Source{}
		require.Equal(t, []client.Fact{set}, f.list(everything))
		f.clear()
		require.Empty(t, f.list(everything))
	}
}

func TestTenantsStayApartWithRowLevelSecurityOff(t *testing.T) {
	f := start(t)
	f.asOwner(`DO $$ DECLARE name text; BEGIN
		FOR name IN SELECT tablename FROM pg_tables WHERE schemaname = current_schema() AND rowsecurity LOOP
			EXECUTE format('ALTER TABLE %I DISABLE ROW LEVEL SECURITY', name);
		END LOOP; END $$`)
	ctx, other := t.Context(), f.as("other")
	other.fillEveryBank()
	said := other.say("I work at Alder")
	other.create(client.NewFact{Key: "employer", Text: "Alder", Kind: client.KindDirective})
	theirs := other.create(client.NewFact{Key: "employer", Text: "Birch", Kind: client.KindDirective, Sources: said})
	require.NoError(t, other.DeleteFact(ctx, other.create(client.NewFact{Text: "Keeps bees"}).ID))
	before := other.export(client.Owner{})

	require.Empty(t, f.list(everything))
	require.NotContains(t, f.export(client.Owner{}), "act")
	refused(t, f.DeleteFact(ctx, theirs.ID), http.StatusNotFound, "fact")
	briefing, err := f.facts.BlockFacts(ctx, acme, domain.BlockQuery{
		Owner: owner, Standing: 9, FactIDs: []string{theirs.ID}, Messages: []domain.MessageAt{{ChatID: said[0].ChatID, Seq: 1}}, Terms: gist.TermsOf("Alder bees"),
	})
	require.NoError(t, err)
	require.Empty(t, slices.Concat(briefing.Pinned, briefing.Standing, briefing.Found))
	require.Empty(t, briefing.Retired)
	stats, err := f.facts.Stats(ctx, acme, access.Filter{})
	require.NoError(t, err)
	require.Zero(t, stats[0].Facts)
	_, err = f.CreateFact(ctx, own(client.NewFact{Text: "x", Supersedes: theirs.ID}))
	refused(t, err, http.StatusUnprocessableEntity, "supersedes")
	_, err = f.learning.Forget(ctx, acme, domain.ForgetInput{Owner: owner, ID: said[0].MessageID})
	require.ErrorIs(t, err, chat.ErrMessageNotFound)

	require.Equal(t, domain.Stored, f.learn(f.heard("employer", "Keeps bees"), false))
	f.load(before)
	f.clear()
	_, err = f.Erase(ctx, client.Owner{UserID: user})
	require.NoError(t, err)
	require.Equal(t, before, other.export(client.Owner{}))
}
