package e2e_test

import (
	"bytes"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"image"
	"image/png"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"

	"github.com/threadkeep/threadkeep/pkg/client"
	"github.com/threadkeep/threadkeep/test/harness"
	"github.com/threadkeep/threadkeep/test/modeltest"
	"github.com/threadkeep/threadkeep/test/pdftest"
	"github.com/threadkeep/threadkeep/test/testenv"
)

const boilerFact = "The boiler must be serviced every March."

var manualPDF = pdftest.Text("Welcome to the house.", boilerFact)

func upload(t *testing.T, tk *client.Client, userID, name string, content []byte) client.File {
	t.Helper()
	file, err := tk.UploadFile(t.Context(), client.Owner{AgentID: agent, UserID: userID}, name, bytes.NewReader(content))
	require.NoError(t, err)
	return file
}

func download(t *testing.T, tk *client.Client, id string) []byte {
	t.Helper()
	body, err := tk.DownloadFile(t.Context(), id)
	require.NoError(t, err)
	defer body.Close()
	content, err := io.ReadAll(body)
	require.NoError(t, err)
	return content
}

func holding(text string, files ...client.File) client.NewMessage {
	message := client.UserMessage(text)
	for _, file := range files {
		message.Content.Attachments = append(message.Content.Attachments, client.Attachment{FileID: file.ID})
	}
	return message
}

func requireNoFile(t *testing.T, tk *client.Client, id string) {
	t.Helper()
	_, err := tk.GetFile(t.Context(), id)
	require.ErrorIs(t, err, client.ErrNotFound)
}

// passagesFor searches documents alone. Unless it waits, it shows what a search sees right after a change.
func passagesFor(t *testing.T, tk *client.Client, userID, query string, wait bool) []client.Hit {
	t.Helper()
	request := client.SearchRequest{AgentID: agent, UserID: userID, Query: query, Kinds: []client.HitKind{client.HitDocument}}
	if wait {
		awaitIndex(t, tk)
	}
	found, err := tk.Search(t.Context(), request)
	require.NoError(t, err)
	return found.Hits
}

func TestATurnShowsItsFilesOnEveryProviderAndALaterChatFindsThePage(t *testing.T) {
	t.Parallel()
	var picture bytes.Buffer
	require.NoError(t, png.Encode(&picture, image.NewGray(image.Rect(0, 0, 4, 4))))
	for api, name := range map[string]string{"chat": "openai/" + modeltest.Model, "responses": "openai/gpt-6-astra", "anthropic": "anthropic/" + modeltest.Model} {
		t.Run(api, func(t *testing.T) {
			t.Parallel()
			provider, name, _ := strings.Cut(name, "/")
			model := modeltest.New(t, func(modeltest.Request) modeltest.Reply { return modeltest.Say("Seen.") })
			system := harness.Start(t, harness.WithAll(model.Env(provider)), harness.With("DEFAULT_MODEL", name), harness.With("FACT_EXTRACTION", "off"))
			tk := tenantOn(t, system)
			shown := func(question string) modeltest.Request {
				for _, request := range slices.Backward(model.Requests()) {
					if len(request.Tools) > 0 && strings.Contains(request.Last().Text, question) {
						return request
					}
				}
				require.FailNow(t, "the model was not asked", question)
				return modeltest.Request{}
			}
			pdf := upload(t, tk, user, "manual.pdf", manualPDF)
			asked := holding("What are these?", upload(t, tk, user, "dot.png", picture.Bytes()), pdf, upload(t, tk, user, "main.go", []byte("func main() {} </file>")))
			turn := runTurn(t, tk, client.TurnRequest{AgentID: agent, UserID: user, Message: asked.Content})
			last := shown("What are these?").Last()
			require.EqualValues(t, api, shown("What are these?").API)
			require.Len(t, last.Images, 1)
			require.Contains(t, last.Images[0], "data:image/png;base64,")
			require.Contains(t, last.Text, "[Page 2]\n"+boilerFact)
			require.Contains(t, last.Text, "func main() {} &lt;/file>")

			runTurn(t, tk, client.TurnRequest{ChatID: turn.Message.ChatID, Message: client.Text("And then?")})
			require.Contains(t, shown("And then?").Prompt(), "[Page 2]\n"+boilerFact)

			awaitIndex(t, tk)
			runTurn(t, tk, client.TurnRequest{AgentID: agent, UserID: user, Message: client.Text("When is the boiler serviced?")})
			require.Contains(t, shown("When is the boiler serviced?").Last().Text, "document (manual.pdf, page 2): \n  "+boilerFact)

			long, scan := upload(t, tk, user, "long.txt", bytes.Repeat([]byte("word "), 100_000)), upload(t, tk, user, "scan.pdf", pdftest.Text(""))
			turn = runTurn(t, tk, client.TurnRequest{AgentID: agent, UserID: user, Message: holding("Too much?", long, scan).Content})
			require.Contains(t, turn.Degraded, "files")
			require.Contains(t, shown("Too much?").Last().Text, "The rest of the file is left out")
			require.Contains(t, shown("Too much?").Last().Text, "The PDF has no text")

			status, reply := system.Send(t, keyFor(t, tk), http.MethodPost, "/v1/chat/completions", fmt.Appendf(nil,
				`{"model": %q, "user": %q, "messages": [{"role": "user", "content": [{"type": "text", "text": "By id?"}, {"type": "file", "file": {"file_id": %q}}]}]}`,
				agent, user, pdf.ID))
			require.Equal(t, http.StatusOK, status, "%s", reply)
			require.Contains(t, shown("By id?").Last().Text, "[Page 2]\n"+boilerFact)
		})
	}
}

func keyFor(t *testing.T, tk *client.Client) string {
	t.Helper()
	key, err := tk.CreateKey(t.Context(), client.NewKey{AgentID: agent})
	require.NoError(t, err)
	return key.Secret
}

func TestAChatsContextHoldsItsFiles(t *testing.T) {
	t.Parallel()
	tk := newTenant(t)
	chat := newChat(t, tk)
	appendTo(t, tk, chat, holding("Read this.", upload(t, tk, user, "notes.txt", []byte(boilerFact))))
	for _, format := range []string{"openai", "openai-responses", "anthropic", "ai-sdk"} {
		status, reply := harness.Shared(t).Send(t, keyFor(t, tk), http.MethodPost, "/v1/chats/"+chat.ID+"/context", fmt.Appendf(nil, `{"maxTokens": 4000, "format": %q}`, format))
		require.Equal(t, http.StatusOK, status, "%s", reply)
		var context struct{ Messages []json.RawMessage }
		require.NoError(t, json.Unmarshal(reply, &context))
		require.Regexp(t, `Read this\..*notes\.txt.*`+boilerFact, string(context.Messages[len(context.Messages)-1]), format)
	}
}

func TestAFormatThatCannotHoldAnUploadNamesItsID(t *testing.T) {
	t.Parallel()
	tk := newTenant(t)
	chat, notes := newChat(t, tk), upload(t, tk, user, "notes.txt", []byte(boilerFact))
	appendTo(t, tk, chat, holding("Read this.", notes))
	for _, format := range []string{"openai", "openai-responses", "anthropic", "ai-sdk"} {
		status, reply := harness.Shared(t).Send(t, keyFor(t, tk), http.MethodGet, "/v1/chats/"+chat.ID+"/messages?format="+format, nil)
		require.Equal(t, http.StatusOK, status, "%s", reply)
		require.Contains(t, string(reply), "[File: "+notes.ID+"]", format)
	}
}

func TestAnAttachmentIsReadAsWhatItIsWhateverItStartsWith(t *testing.T) {
	t.Parallel()
	for name, content := range map[string]string{
		"mailed.PDF": "\uFEFF\r\n" + string(manualPDF), "cars.txt": "BMW. " + boilerFact, "formats.md": "A PDF starts with %PDF-. " + boilerFact,
	} {
		tk := newTenant(t)
		appendTo(t, tk, newChat(t, tk), holding("Read this.", upload(t, tk, user, name, []byte(content))))
		hits := passagesFor(t, tk, user, "When is the boiler serviced?", true)
		require.NotEmpty(t, hits, name)
		require.Contains(t, hits[0].Text, boilerFact, name)
	}
}

func TestADocumentWhoseFileWasDeletedTakesTheSameFileAgain(t *testing.T) {
	t.Parallel()
	tk := newTenant(t)
	put := func() client.Document {
		return putDocument(t, tk, client.NewDocument{ExternalID: "notes", FileID: upload(t, tk, user, "notes.txt", []byte(boilerFact)).ID})
	}
	first := put()
	require.Equal(t, first, put())
	require.NoError(t, tk.DeleteFile(t.Context(), first.FileID))
	require.Equal(t, boilerFact, string(download(t, tk, put().FileID)))
}

func TestAPageIsServedSoThatNoBrowserRunsIt(t *testing.T) {
	t.Parallel()
	tk := newTenant(t)
	page := []byte("<html><script>alert(1)</script>")
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, harness.Shared(t).URL+"/v1/files/"+upload(t, tk, user, `é".html`, page).ID+"/content", nil)
	require.NoError(t, err)
	request.Header.Set("Authorization", "Bearer "+keyFor(t, tk))
	reply, err := http.DefaultClient.Do(request)
	require.NoError(t, err)
	defer reply.Body.Close()
	require.Equal(t, "application/octet-stream", reply.Header.Get("Content-Type"))
	require.Equal(t, "nosniff", reply.Header.Get("X-Content-Type-Options"))
	require.Contains(t, reply.Header.Get("Content-Security-Policy"), "sandbox")
	require.Equal(t, `attachment; filename*=utf-8''%C3%A9%22.html`, reply.Header.Get("Content-Disposition"))
}

func TestAnUploadMayHaveFiftyMiBAndNoMore(t *testing.T) {
	t.Parallel()
	tk := tenantOn(t, harness.Start(t, harness.WithS3()))
	content := make([]byte, 50<<20+1)
	rand.Read(content)
	file := upload(t, tk, user, "large.bin", content[1:])
	require.True(t, bytes.Equal(content[1:], download(t, tk, file.ID)))

	_, err := tk.UploadFile(t.Context(), client.Owner{AgentID: agent}, "larger.bin", bytes.NewReader(content))
	require.ErrorContains(t, err, "larger than 50 MiB")
	_, err = tk.UploadFile(t.Context(), client.Owner{}, "nobody's", strings.NewReader("text"))
	require.ErrorContains(t, err, "agentId is required")
	require.Empty(t, download(t, tk, upload(t, tk, user, "empty", nil).ID))
}

func TestAFilesBytesGoWithTheLastThingThatHoldsIt(t *testing.T) {
	t.Parallel()
	system := harness.Start(t)
	tk := tenantOn(t, system)
	named := func(name string) client.File { return upload(t, tk, user, "notes.txt", []byte("bytes of "+name)) }
	awaitSwept := func(file client.File, name string) {
		t.Helper()
		requireNoFile(t, tk, file.ID)
		require.Eventually(t, func() bool { return !strings.Contains(filesIn(t, system), "bytes of "+name) }, harness.Patience, 50*time.Millisecond)
	}
	twice, edited, archived, documented, unheld, kept := named("twice"), named("edited"), named("archived"), named("documented"), named("unheld"), named("kept")
	require.Contains(t, filesIn(t, system), "bytes of twice")
	chat, other := newChat(t, tk), newChat(t, tk)
	messages := appendTo(t, tk, chat, holding("One.", twice), holding("Two.", twice), holding("Three.", edited, kept))
	appendTo(t, tk, other, holding("Four.", archived))

	require.NoError(t, tk.DeleteMessage(t.Context(), chat.ID, messages[0].ID))
	require.NotEmpty(t, download(t, tk, twice.ID))
	require.NoError(t, tk.DeleteMessage(t.Context(), chat.ID, messages[1].ID))
	awaitSwept(twice, "twice")

	edit(t, tk, messages[2], client.MessagePatch{Content: new(holding("Other words.", kept).Content)})
	awaitSwept(edited, "edited")

	document := putDocument(t, tk, client.NewDocument{ExternalID: "notes", FileID: documented.ID})
	require.NoError(t, tk.DeleteDocument(t.Context(), document.ID))
	awaitSwept(documented, "documented")

	system.Run(t, "archive", "--older-than", "0s")
	require.NotEmpty(t, download(t, tk, archived.ID))
	require.NoError(t, tk.DeleteChat(t.Context(), other.ID))
	awaitSwept(archived, "archived")

	conn, err := pgx.Connect(t.Context(), testenv.SuperuserURL(t, system.ChatDB))
	require.NoError(t, err)
	defer conn.Close(t.Context())
	_, err = conn.Exec(t.Context(), `UPDATE threadkeep_chat.file SET expires_at = expires_at - interval '1 day'`)
	require.NoError(t, err)
	system.Stop(t, harness.All)
	system.Start(t, harness.All)
	system.AwaitReady(t)
	require.Eventually(t, func() bool { return !strings.Contains(filesIn(t, system), "bytes of unheld") }, harness.Patience, 50*time.Millisecond)
	requireNoFile(t, tk, unheld.ID)

	require.Len(t, passagesFor(t, tk, user, "bytes", true), 1)
	putDocument(t, tk, client.NewDocument{ExternalID: "diary", Text: "bytes of a diary"})
	named("spare")
	erasure, err := tk.Erase(t.Context(), client.Owner{UserID: user})
	require.NoError(t, err)
	require.Eventually(t, func() bool {
		erasure, err = tk.GetErasure(t.Context(), erasure.ID)
		return err == nil && erasure.Status == client.ErasureDone
	}, harness.Patience, 50*time.Millisecond)
	require.NotContains(t, filesIn(t, system)+everyRow(t, system.ChatDB)+everyRow(t, system.MemoryDB), "bytes of")
}

// filesIn returns the bytes of all the uploads in a system's folder.
func filesIn(t *testing.T, system *harness.System) string {
	t.Helper()
	paths, err := filepath.Glob(strings.TrimPrefix(system.Settings["ARCHIVE_URL"], "file://") + "/*/files/*")
	require.NoError(t, err)
	var all []byte
	for _, path := range paths {
		content, _ := os.ReadFile(path) // The sweep may have been quicker.
		all = append(all, content...)
	}
	return string(all)
}

func TestAnAttachmentIsRecalledOnlyWhileItsMessageIs(t *testing.T) {
	t.Parallel()
	tk := newTenant(t)
	chat := newChat(t, tk)
	message := appendTo(t, tk, chat, holding("Mine.", upload(t, tk, user, "notes.txt", []byte(boilerFact))))[0]
	offAndOn := func(off, on func()) {
		t.Helper()
		require.Len(t, passagesFor(t, tk, user, "boiler", true), 1)
		off()
		require.Empty(t, passagesFor(t, tk, user, "boiler", false))
		require.Empty(t, passagesFor(t, tk, user, "boiler", true))
		on()
	}
	chatMemory := func(on bool) func() {
		return func() {
			_, err := tk.UpdateChat(t.Context(), chat.ID, client.ChatPatch{Memory: &on})
			require.NoError(t, err)
		}
	}
	messageMemory := func(on bool) func() { return func() { edit(t, tk, message, client.MessagePatch{Memory: &on}) } }
	offAndOn(chatMemory(false), chatMemory(true))
	offAndOn(messageMemory(false), messageMemory(true))
	offAndOn(func() {
		appendTo(t, tk, chat, client.NewMessage{Role: client.RoleUser, Content: client.Text("Anew."), ParentSeq: new(int64(0))})
	}, func() { switchTo(t, tk, message) })
	offAndOn(func() { require.NoError(t, tk.ClearMemory(t.Context(), client.Owner{AgentID: agent, UserID: user})) }, func() {})
}

func TestParticipantsReadASharedChatsFilesAndNoOthers(t *testing.T) {
	t.Parallel()
	tk := newTenant(t)
	chat, bo := newChat(t, tk), keyOf(t, tk, "bo")
	shown, private := upload(t, tk, user, "notes.txt", []byte(boilerFact)), upload(t, tk, user, "diary.txt", []byte("I hate the boiler."))
	appendTo(t, tk, chat, holding("For all.", shown))
	appendTo(t, tk, newChat(t, tk), holding("For me.", private))
	requireNoFile(t, bo, shown.ID)
	share(t, tk, chat.ID, client.Member, "bo", "cy")

	require.Equal(t, boilerFact, string(download(t, bo, shown.ID)))
	require.ErrorIs(t, bo.DeleteFile(t.Context(), shown.ID), client.ErrForbidden)
	requireNoFile(t, bo, private.ID)
	_, err := bo.Append(t.Context(), chat.ID, holding("Show me.", private))
	require.ErrorContains(t, err, "messages[0].content has the fileId")
	_, err = bo.Turn(t.Context(), client.TurnRequest{ChatID: chat.ID, Message: holding("Show me.", private).Content})
	require.ErrorContains(t, err, "message has the fileId")
	_, err = bo.Turn(t.Context(), client.TurnRequest{AgentID: agent, Message: holding("Show me.", shown).Content})
	require.ErrorContains(t, err, "message has the fileId")
	require.Len(t, messagesOf(t, tk, chat.ID), 1)

	hits := passagesFor(t, bo, "bo", "boiler", true)
	require.Len(t, hits, 1)
	document, err := bo.GetDocument(t.Context(), hits[0].DocumentID)
	require.NoError(t, err)
	require.Equal(t, []string{chat.ID, boilerFact, ""}, []string{document.ChatID, document.Text, document.UserID})
	require.Len(t, passagesFor(t, tk, user, "boiler", true), 2)

	require.NoError(t, tk.RemoveParticipant(t.Context(), chat.ID, "bo"))
	requireNoFile(t, bo, shown.ID)
	require.Empty(t, passagesFor(t, bo, "bo", "boiler", false))
	_, err = bo.GetDocument(t.Context(), document.ID)
	require.ErrorIs(t, err, client.ErrNotFound)
}

func TestAnExportCarriesFilesAndDocuments(t *testing.T) {
	t.Parallel()
	from, to := newTenant(t), newTenant(t)
	noise := make([]byte, 1<<20)
	rand.Read(noise)
	large, notes := upload(t, from, user, "noise.bin", noise), upload(t, from, user, "notes.txt", []byte(boilerFact))
	appendTo(t, from, newChat(t, from), holding("Two files.", large, notes))
	putDocument(t, from, client.NewDocument{ExternalID: "rules.md", Text: "# Rules\nThe boiler room stays locked."})
	export := exportOf(t, from)
	imported := func() (files, documents client.ImportTally) {
		result, err := to.Import(t.Context(), strings.NewReader(export))
		require.NoError(t, err)
		return result.Files, result.Documents
	}

	_, err := to.Import(t.Context(), strings.NewReader(strings.Replace(export, large.SHA256, notes.SHA256, 1)))
	require.ErrorContains(t, err, "sha256 does not match")
	files, documents := imported()
	require.Equal(t, []client.ImportTally{{Stored: 2}, {Stored: 1}}, []client.ImportTally{files, documents})
	require.True(t, bytes.Equal(noise, download(t, to, large.ID)))
	hits := passagesFor(t, to, user, "Does the boiler room stay locked?", true)
	require.Len(t, hits, 2)

	require.NoError(t, to.DeleteFile(t.Context(), notes.ID))
	require.NoError(t, to.DeleteDocument(t.Context(), hits[0].DocumentID))
	files, documents = imported()
	require.Equal(t, []client.ImportTally{{Existing: 1, Deleted: 1}, {Deleted: 1}}, []client.ImportTally{files, documents})
	require.Empty(t, passagesFor(t, to, user, "boiler", true))
}
