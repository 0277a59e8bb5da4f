package faults_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/threadkeep/threadkeep/pkg/client"
	"github.com/threadkeep/threadkeep/test/harness"
)

const (
	writerAgent = "writer"
	// turnAgent is apart because a turn that failed may have left messages that no ledger knows.
	turnAgent = "talker"
)

// load is steady appends, edits, branches, deletes, searches and turns.
type load struct {
	t      *testing.T
	api    *client.Client
	ledger *ledger
	// stop ends the load, once each writer has had its last write acknowledged.
	stop func()

	// failedWrites counts attempts, each of which was then repeated.
	failedWrites                                 atomic.Int64
	searches, failedSearches, turns, failedTurns atomic.Int64
}

func startLoad(t *testing.T, api *client.Client, book *ledger, scale scale, random *rand.Rand) *load {
	l := &load{t: t, api: api, ledger: book}
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	every := func(pause time.Duration, step func(*rand.Rand)) {
		own := rand.New(rand.NewPCG(random.Uint64(), 0))
		running.Go(func() {
			ticker := time.NewTicker(pause)
			defer ticker.Stop()
			for ctx.Err() == nil && !t.Failed() {
				step(own)
				<-ticker.C
			}
		})
	}
	for range scale.writers {
		every(scale.writePause, (&writer{load: l}).step)
	}
	every(scale.readPause, func(random *rand.Rand) { l.search(ctx, random) })
	every(4*scale.readPause, func(random *rand.Rand) { l.turn(ctx, random) })
	l.stop = func() {
		cancel()
		running.Wait()
	}
	t.Cleanup(l.stop)
	return l
}

// unavailable tells the one failure that a fault may cause from those that fail the test.
func (l *load) unavailable(what string, err error) bool {
	if refusal, ok := errors.AsType[*client.Error](err); ok && refusal.Status == http.StatusServiceUnavailable && refusal.RetryAfter > 0 {
		return true
	}
	if !errors.Is(err, context.Canceled) {
		l.t.Errorf("%s failed with something other than 503 and Retry-After: %v", what, err)
	}
	return false
}

// insist repeats a write until it is acknowledged, so that the ledger is never in doubt.
func (l *load) insist(what string, write func(ctx context.Context, repeated bool) error) bool {
	for attempt, deadline := 0, time.Now().Add(harness.Patience); time.Now().Before(deadline); attempt++ {
		err := write(l.t.Context(), attempt > 0)
		if err == nil {
			l.ledger.writes.Add(1)
			return true
		}
		if !l.unavailable(what, err) {
			return false
		}
		l.failedWrites.Add(1)
		time.Sleep(50 * time.Millisecond)
	}
	l.t.Errorf("%s was never acknowledged", what)
	return false
}

// remove insists on a delete. An earlier attempt may have succeeded unheard.
func (l *load) remove(what string, remove func(context.Context) error) bool {
	return l.insist(what, func(ctx context.Context, repeated bool) error {
		if err := remove(ctx); !repeated || !errors.Is(err, client.ErrNotFound) {
			return err
		}
		return nil
	})
}

// search looks for recently deleted text, or for a subject on which there is some.
func (l *load) search(ctx context.Context, random *rand.Rand) {
	buried := l.ledger.buried()
	request := client.SearchRequest{AgentID: writerAgent, UserID: anyUser(random), Query: anySentence(random)}
	if len(buried) > 0 && random.IntN(4) > 0 {
		target := buried[len(buried)-1-random.IntN(min(len(buried), 20))]
		request.UserID, request.Query = target.user, target.text
	}
	result, err := l.api.Search(ctx, request)
	switch {
	case err == nil:
		l.searches.Add(1)
	case l.unavailable("a search", err):
		l.failedSearches.Add(1)
	}
	for _, hit := range result.Hits {
		if l.ledger.amongFirstBuried(hit.Text, len(buried)) {
			l.t.Errorf("a search found %s after its delete, edit or leaving was acknowledged", hit.ID)
		}
	}
}

func (l *load) turn(ctx context.Context, random *rand.Rand) {
	user := anyUser(random)
	turn, err := l.api.Turn(ctx, client.TurnRequest{AgentID: turnAgent, UserID: user, Message: client.Text(l.ledger.newText(random))})
	if err != nil {
		if l.unavailable("a turn", err) {
			l.failedTurns.Add(1)
		}
		return
	}
	l.turns.Add(1)
	l.ledger.writes.Add(1)
	l.ledger.add(&record{id: turn.ChatID, agent: turnAgent, user: user, live: []entry{entryOf(turn.UserMessage, user), entryOf(turn.Message, user)}})
}

func anyUser(random *rand.Rand) string { return fmt.Sprint("user-", random.IntN(50)) }

func entryOf(message client.Message, user string) entry {
	return entry{id: message.ID, user: user, text: message.Content.Text, seq: message.Seq}
}

// writer works in one chat at a time.
type writer struct {
	*load
	chat *record
}

func (w *writer) step(random *rand.Rand) {
	switch roll := random.IntN(1000); {
	case w.chat == nil || w.chat.gone || roll < 6:
		w.open(random)
	case roll < 8:
		w.deleteChat()
	case roll < 90 && len(w.chat.live) > 0:
		w.deleteMessage(random.IntN(len(w.chat.live)))
	case roll < 120 && len(w.chat.live) > 0:
		w.edit(random, random.IntN(len(w.chat.live)))
	case roll < 150 && len(w.chat.live) > 1:
		w.branch(random)
	case roll < 220:
		w.append(random, 3, nil)
	default:
		w.append(random, 1, nil)
	}
}

func (w *writer) open(random *rand.Rand) {
	spec := client.NewChat{AgentID: writerAgent, UserID: anyUser(random), ExternalID: fmt.Sprint("chat-", w.ledger.markers.Add(1))}
	w.insist("opening a chat", func(ctx context.Context, _ bool) error {
		chat, err := w.api.CreateChat(ctx, spec)
		if err == nil {
			w.chat = &record{id: chat.ID, agent: writerAgent, user: spec.UserID}
			w.ledger.add(w.chat)
		}
		return err
	})
}

func (w *writer) edit(random *rand.Rand, i int) {
	old, content := w.chat.live[i], client.Parts(client.TextPart(w.ledger.newText(random)))
	w.insist("an edit", func(ctx context.Context, _ bool) error {
		_, err := w.api.UpdateMessage(ctx, w.chat.id, old.id, client.MessagePatch{Content: &content})
		if err == nil {
			w.chat.live[i].text = content.Parts[0]["text"].(string)
			w.ledger.bury(old)
		}
		return err
	})
}

// branch puts a new message in the place of the last one.
func (w *writer) branch(random *rand.Rand) {
	last := len(w.chat.live) - 1
	left := w.chat.live[last]
	w.chat.live = w.chat.live[:last]
	w.append(random, 1, &w.chat.live[last-1].seq)
	w.ledger.bury(left)
}

func (w *writer) append(random *rand.Rand, count int, parent *int64) {
	messages := make([]client.NewMessage, count)
	for i := range messages {
		messages[i] = client.UserMessage(w.ledger.newText(random))
		messages[i].ExternalID = markerPattern.FindString(messages[i].Content.Text)
	}
	messages[0].ParentSeq = parent
	w.insist("an append", func(ctx context.Context, _ bool) error {
		stored, err := w.api.Append(ctx, w.chat.id, messages...)
		for i, message := range stored {
			// The place and the text are what we expect, not what we were told.
			w.chat.lastSeq++
			w.chat.live = append(w.chat.live, entry{id: message.ID, user: w.chat.user, text: messages[i].Content.Text, seq: w.chat.lastSeq})
		}
		return err
	})
}

func (w *writer) deleteMessage(i int) {
	if w.remove("deleting a message", func(ctx context.Context) error { return w.api.DeleteMessage(ctx, w.chat.id, w.chat.live[i].id) }) {
		w.ledger.bury(w.chat.live[i])
		w.chat.live = slices.Delete(w.chat.live, i, i+1)
	}
}

func (w *writer) deleteChat() {
	if w.remove("deleting a chat", func(ctx context.Context) error { return w.api.DeleteChat(ctx, w.chat.id) }) {
		w.ledger.bury(w.chat.live...)
		w.chat.live, w.chat.gone = nil, true
	}
}
