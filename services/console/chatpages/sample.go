package chatpages

import (
	_ "embed"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/threadkeep/threadkeep/pkg/client"
	"github.com/threadkeep/threadkeep/services/console/site"
)

//go:embed sample.json
var sampleJSON []byte

const (
	samplePrefix = "sample/"
	sampleWaitMs = 20_000
)

// A sample is an invented history, and questions that it answers.
type sample struct {
	Questions []string
	Chats     []sampleChat
}

type sampleChat struct {
	Title   string
	DaysAgo int
	Lines   []sampleLine
}

// A sampleLine is a message, and the fact that rests on it, if any. The user speaks first, and the two take turns.
type sampleLine struct {
	Text string
	Fact client.NewFact
}

var readSample = sync.OnceValues(func() (*sample, error) {
	var history sample
	return &history, json.Unmarshal(sampleJSON, &history)
})

// IsAmong reports whether some of the chats are the sample's.
func (*sample) IsAmong(chats []client.Chat) bool {
	return slices.ContainsFunc(chats, func(chat client.Chat) bool { return strings.HasPrefix(chat.ExternalID, samplePrefix) })
}

// loadSample can be repeated, since every chat and message has an external id.
func loadSample(r *site.Request) error {
	scope, err := r.Scope()
	if err != nil {
		return err
	}
	history, err := readSample()
	if err != nil {
		return err
	}
	for i, chat := range history.Chats {
		if err := chat.load(r, scope, fmt.Sprint(samplePrefix, i+1)); err != nil {
			return err
		}
	}
	// The first question must find its answer.
	wait := client.SearchRequest{AgentID: scope.Agent, UserID: scope.User, Query: history.Questions[0], WaitMs: sampleWaitMs}
	if _, err := r.API.Search(r.Ctx(), wait); err != nil {
		return err
	}
	return r.Redirect(scope.Link("") + "&notice=sample")
}

func (s sampleChat) load(r *site.Request, scope site.Scope, externalID string) error {
	began := time.Now().AddDate(0, 0, -s.DaysAgo)
	chat, err := r.API.CreateChat(r.Ctx(), client.NewChat{
		AgentID: scope.Agent, UserID: scope.User, ExternalID: externalID, Title: s.Title, CreatedAt: began,
	})
	if err != nil {
		return err
	}
	messages := make([]client.NewMessage, len(s.Lines))
	for i, line := range s.Lines {
		messages[i] = client.NewMessage{
			Role:    []client.Role{client.RoleUser, client.RoleAssistant}[i%2],
			Content: client.Text(line.Text), ExternalID: fmt.Sprint(externalID, ".", i+1), CreatedAt: began.Add(time.Duration(i) * time.Minute),
		}
	}
	stored, err := r.API.Append(r.Ctx(), chat.ID, messages...)
	if err != nil {
		return err
	}
	for i, line := range s.Lines {
		fact := line.Fact
		if fact.Text == "" || stored[i].Deleted {
			continue
		}
		fact.AgentID, fact.UserID, fact.CreatedAt = scope.Agent, scope.User, stored[i].CreatedAt
		fact.Sources = []client.Source{{ChatID: chat.ID, MessageID: stored[i].ID}}
		if _, err := r.API.CreateFact(r.Ctx(), fact); err != nil {
			return err
		}
	}
	return nil
}
