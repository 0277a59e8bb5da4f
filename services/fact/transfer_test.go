package fact_test

import (
	"encoding/json"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/threadkeep/threadkeep/pkg/client"
)

var uuids = regexp.MustCompile(`[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}`)

func (f *fixture) export(whose client.Owner) string {
	f.t.Helper()
	var file strings.Builder
	require.NoError(f.t, f.Export(f.t.Context(), whose, &file))
	return file.String()
}

func (f *fixture) load(file string) {
	f.t.Helper()
	_, err := f.Import(f.t.Context(), strings.NewReader(file))
	require.NoError(f.t, err)
}

func fileOf(records ...string) string {
	return `{"type":"header","format":"threadkeep","version":1}` + "\n" + strings.Join(records, "\n") + "\n" + `{"type":"end"}` + "\n"
}

// factRecords returns a file's facts, ids aside.
func factRecords(file string) (records []string) {
	for line := range strings.Lines(file) {
		if strings.HasPrefix(line, `{"type":"fact"`) {
			records = append(records, uuids.ReplaceAllString(line, "ID"))
		}
	}
	return records
}

func TestAnExportHoldsEveryFactWithItsHistoryAndSources(t *testing.T) {
	f := start(t)
	f.fillEveryBank()
	alder := f.create(client.NewFact{Key: "employer", Text: "Alder", CreatedAt: day(1)})
	f.create(client.NewFact{Key: "employer", Text: "Birch", CreatedAt: day(9), Sources: f.say("I now work at Birch")})
	f.patch(alder.ID, client.FactPatch{Status: client.FactActive})
	odd := f.create(client.NewFact{Text: "<odd>", Entities: []string{"Ann"}, Details: json.RawMessage(`{"z":1.0,"a":"<"}`), CreatedAt: day(9)})
	f.patch(odd.ID, client.FactPatch{Status: client.FactRejected, Importance: new(0.0)})
	file := f.export(client.Owner{})
	require.Len(t, factRecords(file), 10)

	other := f.as("other")
	for _, into := range []*fixture{f, other, other} {
		into.load(file)
		require.Equal(t, factRecords(file), factRecords(into.export(client.Owner{})))
	}
	birch := other.list(client.FactQuery{Key: "employer", AsOf: day(10)})[0]
	require.Equal(t, "Alder", other.get(birch.SupersededBy).Text)

	other.unsay(birch.Sources[0])
	require.NoError(t, other.DeleteFact(t.Context(), birch.SupersededBy))
	other.load(file)
	require.Empty(t, other.list(client.FactQuery{Key: "employer", Status: client.FactAnyStatus}), "an import revives nothing")
	f.clear()
	f.load(file)
	require.Empty(t, f.list(client.FactQuery{AgentID: agent, UserID: user, Status: client.FactAnyStatus}), "cleared memory stays cleared")
}

func TestAUsersExportHoldsTheirBanksEvenWhereASourceIsSomeoneElses(t *testing.T) {
	f := start(t)
	f.fillEveryBank()
	f.create(client.NewFact{Text: "Ann said so of Bob", UserID: "bob", Bank: client.BankUser, Sources: f.say("Bob is away")})
	other := f.as("other")
	other.load(f.export(client.Owner{UserID: "bob"}))
	require.ElementsMatch(t, []string{"Bob's", "Ann said so of Bob"}, other.active())
}

func TestRecordsWithoutIdsOrDatesAreImportedOnce(t *testing.T) {
	f := start(t)
	decision := func(text string) string {
		return `{"type":"fact","agentId":"support","userId":"ann","kind":"decision","key":"db","text":"` + text + `"}`
	}
	for _, text := range []string{"SQLite", "Postgres", "SQLite", "Postgres"} {
		f.load(fileOf(decision(text)))
	}
	history := f.list(everything)
	require.Equal(t, []string{"Postgres", "SQLite"}, f.texts(everything))
	require.Equal(t, client.OriginImport, history[0].Origin)
	require.Equal(t, history[0].ID, history[1].SupersededBy)

	require.NoError(t, f.DeleteFact(t.Context(), history[0].ID))
	f.load(fileOf(decision("Postgres")))
	require.Empty(t, f.active())
}

func TestNeitherARecordNorAnExportRevivesTheFactThatBothStandFor(t *testing.T) {
	f := start(t)
	record := fileOf(`{"type":"fact","agentId":"support","userId":"ann","text":"Likes tea"}`)
	for name, repeats := range map[string]bool{"undated": false, "repeat": true} {
		f := f.as(name)
		if repeats {
			f.create(client.NewFact{Text: "Likes tea", CreatedAt: day(1)})
		}
		f.load(record)
		export := f.export(client.Owner{})
		id := f.list(everything)[0].ID
		f.patch(id, client.FactPatch{Status: client.FactRejected})
		f.load(record + export)
		require.Len(t, f.list(everything), 1, name)

		require.NoError(t, f.DeleteFact(t.Context(), id))
		f.load(record + export)
		require.Empty(t, f.list(everything), name)
	}
}

func TestABadFactRecordNamesItsLineAndField(t *testing.T) {
	f := start(t)
	for field, members := range map[string]string{
		"status":       `"status":"odd"`,
		"importance":   `"importance":"high"`,
		"activeDuring": `"status":"superseded","activeDuring":[{"from":"2024-03-02T00:00:00Z","until":"2024-03-01T00:00:00Z"}]`,
	} {
		_, err := f.Import(t.Context(), strings.NewReader(fileOf(`{"type":"fact","agentId":"a","text":"x",`+members+`}`)))
		refused(t, err, http.StatusUnprocessableEntity, field)
		refused(t, err, http.StatusUnprocessableEntity, "line 2")
	}
}
