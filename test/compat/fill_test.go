package compat_test

import (
	"bytes"
	"encoding/json"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/threadkeep/threadkeep/pkg/client"
	"github.com/threadkeep/threadkeep/test/harness"
)

const (
	agent = "helper"
	user  = "ines"

	archivedText = "The fig tree needs a fleece below five degrees."
	indexedText  = "The ferry to Tromsø leaves at ten."
	pendingText  = "My bicycle has a flat tyre."
)

var (
	toolRefs    = []client.ToolRef{{CallID: "call-1", Name: "weather", Status: "ok"}}
	attachments = []client.Attachment{
		{Name: "<a&b>.pdf", MediaType: "application/pdf", URL: "https://files.example/a?b=1&c=2", Size: 2048},
		{Name: "map.png", MediaType: "image/png", URL: "https://files.example/map.png"},
	}
	// repeatable has each field that goes into the hash behind idempotent appends.
	repeatable = []client.NewMessage{
		{ExternalID: "text", Role: client.RoleUser, Content: client.Text(indexedText), Name: "Ines", Metadata: []byte(`{"z":1,"a":[true]}`)},
		{ExternalID: "system", Role: "system", Content: client.Text("Be <brief> & \"kind\".\n数据库 🙂")},
		{ExternalID: "toolRefs", Role: "assistant", Content: client.Content{Text: "It is calm.", ToolRefs: toolRefs}, TraceID: "trace-1"},
		{ExternalID: "attachments", Role: client.RoleUser, Content: client.Content{Text: "Here they are.", Attachments: attachments}},
		{ExternalID: "both", Role: "assistant", Content: client.Content{Text: "Seen.", ToolRefs: toolRefs, Attachments: attachments}},
	}
	archivedMessage = client.NewMessage{ExternalID: "fig", Role: client.RoleUser, Content: client.Text(archivedText)}
	deletedMessage  = client.NewMessage{ExternalID: "gate", Role: client.RoleUser, Content: client.Text("The gate opens with a whistle.")}
	repeatedFact    = client.NewFact{AgentID: agent, UserID: user, Kind: client.KindDecision, Key: "route", Text: "Go by sea.", Details: []byte(`{"state":"open"}`)}
)

// tenant is what the test remembers of the data that it gave the release.
type tenant struct {
	*client.Client

	system                      *harness.System
	key, boundKey, revokedKey   string
	archivedChat, mainChat      string
	repeatedFactID, erasureID   string
	lateDeleteID                string
	appended                    []client.Message
	turn                        client.Turn
	exportBeforeDeletes, export []byte
}

// must fails the test on a call's error: must(call())(t).
func must[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		require.NoError(t, err)
		return value
	}
}

func (d *tenant) chat(t *testing.T, chat client.NewChat, messages ...client.NewMessage) (string, []client.Message) {
	t.Helper()
	chat.AgentID = agent
	id := must(d.CreateChat(t.Context(), chat))(t).ID
	return id, must(d.Append(t.Context(), id, messages...))(t)
}

func (d *tenant) exported(t *testing.T) []byte {
	t.Helper()
	var export bytes.Buffer
	require.NoError(t, d.Export(t.Context(), client.Owner{}, &export))
	return export.Bytes()
}

func (d *tenant) importTranscripts(t *testing.T) string {
	t.Helper()
	cmd := d.system.Command(t, "import", "testdata/transcripts", "--agent", agent, "--user", "importer")
	cmd.Env = append(cmd.Env, "THREADKEEP_API_KEY="+d.key)
	output, err := cmd.CombinedOutput()
	require.NoError(t, err, "%s", output)
	return string(output)
}

func (d *tenant) turnRequest() client.TurnRequest {
	return client.TurnRequest{ChatID: d.mainChat, Message: client.Text("When does the boat go?"), ExternalID: "turn"}
}

// fill stores one of everything, and waits until it is indexed.
func fill(t *testing.T, system *harness.System) *tenant {
	t.Helper()
	ctx, key := t.Context(), system.NewTenant(t).Key
	d := &tenant{Client: client.New(system.URL, key), system: system, key: key}
	d.boundKey = must(d.CreateKey(ctx, client.NewKey{Name: "phone", AgentID: agent, UserID: user, Trusted: true, ExpiresAt: time.Now().AddDate(1, 0, 0)}))(t).Secret
	revoked := must(d.CreateKey(ctx, client.NewKey{UserID: user}))(t)
	d.revokedKey = revoked.Secret
	require.NoError(t, d.RevokeKey(ctx, revoked.ID))

	d.archivedChat, _ = d.chat(t, client.NewChat{UserID: user, ExternalID: "garden", Title: "Garden"}, archivedMessage, repeatable[4])
	system.Run(t, "archive", "--older-than", "1ms")
	require.NotZero(t, must(d.GetChat(ctx, d.archivedChat))(t).ArchivedAt)

	d.mainChat, d.appended = d.chat(t, client.NewChat{UserID: user, ExternalID: "travel", Metadata: []byte(`{"channel":"sms"}`)}, repeatable...)
	doomed := must(d.Append(ctx, d.mainChat, deletedMessage))(t)[0]
	d.turn = must(d.Turn(ctx, d.turnRequest()))(t)
	_, kinds := d.chat(t, client.NewChat{UserID: user},
		client.UserMessage("I now work at Birch."),
		client.NewMessage{Role: client.RoleUser, Content: client.Text("The cellar key is unlisted."), Memory: new(false)},
		client.NewMessage{Role: "system", Kind: "event", Content: client.Text("The channel changed.")},
		client.NewMessage{Role: "system", Kind: "failure", Content: client.Text("The model did not answer.")},
		client.NewMessage{Role: "system", Kind: "summary", Content: client.Text("Ines changed jobs.")},
	)
	must(d.HandOff(ctx, kinds[0].ChatID, "pm"))(t)
	_, late := d.chat(t, client.NewChat{UserID: user, ExternalID: "late"}, client.UserMessage("The attic hides a trombone."))
	d.lateDeleteID = late[0].ChatID
	d.chat(t, client.NewChat{UserID: user, Memory: new(false)}, client.UserMessage("The safe is unlisted."))
	d.chat(t, client.NewChat{UserID: "cleared"}, client.UserMessage("I play the piano."))
	require.NoError(t, d.ClearMemory(ctx, client.Owner{AgentID: agent, UserID: "cleared"}))
	require.Contains(t, d.importTranscripts(t), "Stored 24 messages, 12 new chats and 3 facts")
	doomedFact := d.fillFacts(t, client.Source{ChatID: kinds[0].ChatID, MessageID: kinds[0].ID})

	d.exportBeforeDeletes = d.exported(t)
	require.NoError(t, d.DeleteMessage(ctx, d.mainChat, doomed.ID))
	require.NoError(t, d.DeleteFact(ctx, doomedFact))
	importedFact := must(d.ListFacts(ctx, client.FactQuery{Key: "queue"}))(t).Items[0]
	require.NoError(t, d.DeleteFact(ctx, importedFact.ID))
	d.chat(t, client.NewChat{UserID: "erased"}, client.UserMessage("I keep bees."))
	require.Contains(t, d.search(t, "erased", "bees"), "I keep bees.")
	require.Contains(t, d.search(t, user, "ferry"), indexedText)
	return d
}

// fillFacts returns the id of a fact to delete.
func (d *tenant) fillFacts(t *testing.T, source client.Source) string {
	t.Helper()
	create := func(fact client.NewFact) string { return must(d.CreateFact(t.Context(), fact))(t).ID }
	create(client.NewFact{AgentID: agent, UserID: user, Key: "employer", Text: "Ines works at Alder.", CreatedAt: time.Date(2024, 1, 1, 0, 0, 0, 0, time.UTC)})
	create(client.NewFact{AgentID: agent, UserID: user, Key: "employer", Text: "Ines works at Birch.", Sources: []client.Source{source}, Entities: []string{"Birch"}})
	create(client.NewFact{Bank: client.BankAgent, AgentID: agent, Kind: client.KindDirective, Text: "Answer in metric units.", Pinned: true, Importance: new(1.0)})
	create(client.NewFact{Bank: client.BankUser, UserID: user, Kind: client.KindPreference, Text: "Ines prefers tea."})
	create(client.NewFact{Bank: client.BankTenant, Text: "The office shuts on Fridays."})
	d.repeatedFactID = create(repeatedFact)
	for _, status := range []client.FactStatus{client.FactCandidate, client.FactRejected} {
		id := create(client.NewFact{AgentID: agent, UserID: user, Text: "The kayak is " + string(status) + "."})
		must(d.UpdateFact(t.Context(), id, client.FactPatch{Status: status}))(t)
	}
	return create(client.NewFact{AgentID: agent, UserID: user, Text: "Ines owns a parrot."})
}

// leaveWork makes changes while no worker runs, so that they wait for the next build's.
func (d *tenant) leaveWork(t *testing.T) {
	t.Helper()
	d.chat(t, client.NewChat{UserID: user}, client.UserMessage(pendingText))
	must(d.CreateFact(t.Context(), client.NewFact{AgentID: agent, UserID: user, Text: "Ines cycles to the harbour."}))(t)
	require.NoError(t, d.DeleteChat(t.Context(), d.lateDeleteID))
	d.erasureID = must(d.Erase(t.Context(), client.Owner{UserID: "erased"}))(t).ID
	d.export = d.exported(t)
}

// search returns the texts of the hits, once the index has caught up.
func (d *tenant) search(t *testing.T, userID, query string) (texts []string) {
	t.Helper()
	request := client.SearchRequest{AgentID: agent, UserID: userID, Query: query, Limit: 50, WaitMs: 30_000}
	found := must(d.Search(t.Context(), request))(t)
	require.True(t, found.Fresh)
	require.Empty(t, found.Degraded)
	for _, hit := range found.Hits {
		texts = append(texts, hit.Text)
	}
	return texts
}

// read returns the JSON at each path, apart from pkg/client, which changes with the build.
func (d *tenant) read(t *testing.T, paths []string) map[string]any {
	t.Helper()
	replies := map[string]any{}
	for _, path := range paths {
		status, body := d.system.Send(t, d.key, http.MethodGet, path, nil)
		require.Equal(t, http.StatusOK, status, "%s: %s", path, body)
		var reply any
		require.NoError(t, json.Unmarshal(body, &reply))
		replies[path] = reply
	}
	return replies
}

// snapshot reads all that the API shows of the tenant, and returns a check that it still does.
func (d *tenant) snapshot(t *testing.T) (requireUnchanged func(*testing.T)) {
	t.Helper()
	paths := []string{"/v1/identity", "/v1/keys", "/v1/scopes", "/v1/chats", "/v1/facts?status=all", "/v1/facts?asOf=2024-06-01T00:00:00Z"}
	for _, chat := range must(client.Collect(d.Chats(t.Context(), client.ChatQuery{})))(t) {
		paths = append(paths, "/v1/chats/"+chat.ID+"/messages?kind=all")
	}
	before := d.read(t, paths)
	return func(t *testing.T) {
		t.Helper()
		requireKept(t, before, d.read(t, paths), "GET")
		requireSameRecords(t, d.Client, d.export)
	}
}
