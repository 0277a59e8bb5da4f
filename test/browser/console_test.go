// Package browser_test uses the console in headless Chromium, against the real binary.
package browser_test

import (
	"bytes"
	"context"
	"maps"
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/threadkeep/threadkeep/pkg/client"
	"github.com/threadkeep/threadkeep/test/harness"
	"github.com/threadkeep/threadkeep/test/langfusetest"
	"github.com/threadkeep/threadkeep/test/modeltest"
	"github.com/threadkeep/threadkeep/test/pdftest"
)

// The cases share one installation and one Chromium, which are slow to start.
// Each has a tenant, cookies and a tab of its own.
func TestConsole(t *testing.T) {
	s := newSite(t)
	for name, test := range map[string]func(*testing.T, *visitor){
		"signing in leads to the wanted page, and signing out ends it":   signInAndOut,
		"a newcomer loads the sample and sees recall work":               newcomer,
		"a reply streams in as Markdown, with tool chips":                streamedTurn,
		"stop keeps what was written, also after a reload":               stoppedTurn,
		"a failed turn says why and is retried without a second copy":    failedTurn,
		"a refused message stays in the composer":                        refusedMessage,
		"a chat is renamed, handed off and deleted":                      chatActions,
		"a long chat opens with one page and grows on scroll":            longChat,
		"the inspector opens by shortcut, for tenant keys only":          inspector,
		"a hit has its words marked and opens its message":               searchToMessage,
		"candidates are accepted and rejected":                           review,
		"a fact is added, pinned, superseded and deleted":                factLife,
		"markup stays text and no image is fetched":                      hostileText,
		"the keyboard alone reaches menus, dialogs and the theme":        keyboardAlone,
		"a message is edited, and a reply regenerated, rated and pinned": branches,
		"code is highlighted, diagrams are drawn and calls fold open":    richReply,
		"what others do appears live, also a running turn":               liveChanges,
		"a chat is shared, and a mention reaches its user":               sharedChat,
		"the inspector shows the texts that a reply was given":           givenTexts,
		"a draft outlives renaming, reloading and a hand-off":            draft,
		"escape stops a reply wherever the focus is":                     escapeStops,
		"extracting facts says what came of it":                          extractNow,
		"a date filter is in the visitor's zone on that date":            datesInAZone,
		"hits are as said, say whose they are, and page":                 hits,
		"a hit deep in a long message comes into view":                   deepHit,
		"replacing a fact says what goes":                                replacedFacts,
		"many users and facts are filtered, and lists keep their place":  longLists,
		"refusals are sentences":                                         sentences,
		"the status turns red when it gets no answer":                    staleStatus,
		"an agent is set up, and its usage charted":                      agentsAndUsage,
		"an entity is drawn with its relations":                          entities,
		"a dropped history is imported":                                  droppedImport,
		"files are attached by button, drop and paste":                   attachedFiles,
		"a document is uploaded, pinned, opened at a hit and deleted":    documents,
		"a draft keeps its files, and waits if one is refused":           draftFiles,
		"files that were attached by id are shown, and may be gone":      filesByID,
		"a hit in a PDF marks its page":                                  pdfPage,
		"a chat's pins are listed and removed, whatever became of them":  pinList,
		"a tenant key stays the participant that it acts as":             actingUser,
		"every agent is listed, and found by a filter":                   manyAgents,
		"the widget works on another origin":                             widget,
		"every page fits a phone and a desktop":                          tour,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, s.newVisitor(t))
		})
	}
}

type site struct {
	*harness.System
	browser context.Context
	// scripts maps a user's message to the modeltest.Responder that answers it.
	scripts sync.Map
}

func newSite(t *testing.T) *site {
	t.Helper()
	s := &site{browser: startChromium(t)}
	options := []harness.Option{harness.With("FACT_EXTRACTION", "off"), harness.With("CORS_ORIGINS", "*")}
	settings := modeltest.New(t, s.respond).Env("openai")
	maps.Copy(settings, langfusetest.New(t).Env())
	for name, value := range settings {
		options = append(options, harness.With(name, value))
	}
	s.System = harness.Start(t, options...)
	s.compilePDFReader(t)
	return s
}

// compilePDFReader reads a first PDF before any tab is open. Beside busy tabs, the compiler gets too little of the processor.
func (s *site) compilePDFReader(t *testing.T) {
	t.Helper()
	api := client.New(s.URL, s.NewTenant(t).Key)
	file, err := api.UploadFile(t.Context(), client.Owner{AgentID: agent, UserID: user}, "first.pdf", bytes.NewReader(pdftest.Text("First.")))
	require.NoError(t, err)
	_, err = api.PutDocument(t.Context(), client.NewDocument{AgentID: agent, UserID: user, ExternalID: file.Name, FileID: file.ID})
	require.NoError(t, err)
}

// script makes the model answer a message in a certain way, and returns the message.
func (s *site) script(message string, respond modeltest.Responder) string {
	s.scripts.Store(message, respond)
	return message
}

func (s *site) respond(request modeltest.Request) modeltest.Reply {
	var asked string
	for _, message := range request.Messages {
		if message.Role == "user" {
			asked = message.Text
		}
	}
	for message, respond := range s.scripts.Range {
		if strings.HasSuffix(asked, message.(string)) || strings.Contains(asked, "<file>") && strings.Contains(asked, message.(string)) {
			return respond.(modeltest.Responder)(request)
		}
	}
	return modeltest.Fail(http.StatusBadRequest)
}

// afterSearching is a model that calls memory_search and then gives the reply.
func afterSearching(query string, reply modeltest.Reply) modeltest.Responder {
	return modeltest.Script(modeltest.Call("memory_search", `{"query":"`+query+`"}`), reply)
}
