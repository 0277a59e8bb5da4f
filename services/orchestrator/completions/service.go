// Package completions answers a client that sends its whole conversation with each request, as in
// OpenAI's protocol. It finds the conversation's chat and what is new to it, and leaves the rest to a turn.
package completions

import (
	"context"
	"crypto/rand"
	"errors"
	"log/slog"
	"slices"
	"time"

	"github.com/threadkeep/threadkeep/internal/apperr"
	"github.com/threadkeep/threadkeep/internal/wait"
	access "github.com/threadkeep/threadkeep/services/access/domain"
	agent "github.com/threadkeep/threadkeep/services/agent/domain"
	chat "github.com/threadkeep/threadkeep/services/chat/domain"
	"github.com/threadkeep/threadkeep/services/orchestrator/domain"
	"github.com/threadkeep/threadkeep/services/orchestrator/turn"
)

const (
	// A request looks for its chat again, up to maxLooks times, if another has changed that chat.
	maxLooks = 10
	// stopWait is how long it waits for a stopped turn to leave the chat, looking every lookPause. A busy database takes seconds over that.
	stopWait  = 10 * time.Second
	lookPause = 100 * time.Millisecond
	// retryDelay is less than OpenAI's libraries wait before a retry.
	retryDelay   = 250 * time.Millisecond
	storeTimeout = 5 * time.Second
)

// Deps is what a [Service] needs.
type Deps struct {
	Turns    *turn.Service
	Chats    domain.IChatGateway
	Messages domain.IMessageGateway
	Endings  domain.IEndingGateway
	Log      *slog.Logger
}

// Service starts completions.
type Service struct{ deps Deps }

// NewService returns a Service.
func NewService(deps Deps) *Service { return &Service{deps: deps} }

// Completion is a running turn that answers a request.
type Completion struct {
	*turn.Turn

	findable chan struct{}
}

// Wait returns the result once the conversation's next request can find its chat.
func (c Completion) Wait(ctx context.Context) (domain.TurnResult, error) {
	select {
	case <-c.findable:
	case <-ctx.Done():
	}
	return c.Turn.Wait(ctx)
}

// request is one completion on its way to a turn.
type request struct {
	Deps

	caller, tenantCaller access.Caller
	owner                access.Owner
	in                   domain.CompletionInput
	transcript           domain.Transcript
	// history has an entry for each message of the transcript.
	history []entry
}

// Start stores what is new in the conversation, and begins to answer it.
func (s *Service) Start(ctx context.Context, caller access.Caller, in domain.CompletionInput) (Completion, error) {
	owner, err := caller.Owner(in.AgentID, in.UserID)
	if err != nil {
		return Completion{}, err
	}
	r := &request{Deps: s.deps, caller: caller, tenantCaller: access.TenantCaller(caller.Tenant), owner: owner, in: in}
	if err := r.readMessages(); err != nil {
		return Completion{}, err
	}
	running, err := r.start(ctx)
	if err != nil {
		return Completion{}, err
	}
	completion := Completion{Turn: running, findable: make(chan struct{})}
	go func() {
		defer close(completion.findable)
		if !in.Unstored {
			r.keepEndings(context.WithoutCancel(ctx), running)
		}
	}()
	return completion, nil
}

func (r *request) readMessages() error {
	messages := r.in.Messages
	if len(messages) == 0 || messages[len(messages)-1].Role == chat.RoleAssistant || isBlank(messages[len(messages)-1].Content) {
		return apperr.Field("messages", "must end with a user's message that says something, or with the results of tools")
	}
	r.transcript = domain.Transcript{Messages: make([]chat.Message, 0, len(messages)), ChatExternalID: r.in.Chat, Unstored: r.in.Unstored}
	r.history = make([]entry, 0, len(messages))
	for _, draft := range messages {
		if !isBlank(draft.Content) {
			r.transcript.Messages, r.history = append(r.transcript.Messages, chat.Message{Draft: draft}), append(r.history, entryOf(draft))
		}
	}
	if r.transcript.LastOf(chat.RoleUser) < 0 {
		return apperr.Field("messages", "must hold a user's message")
	}
	return nil
}

func (r *request) start(ctx context.Context) (*turn.Turn, error) {
	for looks, began := 1, time.Now(); ; {
		var p placement
		var err error
		switch {
		case r.in.Unstored:
		case r.in.Chat != "":
			p, err = r.placeInNamed(ctx)
		case looks < maxLooks:
			p, err = r.guess(ctx)
		}
		if err != nil {
			return nil, err
		}
		if p.stopping && time.Since(began) < stopWait {
			if err := wait.For(ctx, lookPause); err != nil {
				return nil, err
			}
			continue
		}
		running, err := r.Turns.Start(ctx, r.caller, r.turnInput(p))
		// Another request took a guessed chat first, or it has just been deleted.
		lost := r.in.Chat == "" && (errors.Is(err, chat.ErrChatBusy) || errors.Is(err, chat.ErrChatNotFound))
		if !lost && !errors.Is(err, chat.ErrHeadMoved) || looks == maxLooks {
			return running, err
		}
		looks++
	}
}

// turnPrefix starts the external id of each turn that this request, or one just like it, begins.
func (r *request) turnPrefix() string { return "completion:" + r.in.Digest + ":" }

func (r *request) turnInput(p placement) domain.TurnInput {
	t := r.transcript
	in := domain.TurnInput{
		ChatID: p.tree.chat.ID, AgentID: r.in.AgentID, UserID: r.in.UserID, ExternalID: r.turnPrefix() + rand.Text(),
		Metadata: r.in.Metadata, Overrides: r.in.Overrides, Transcript: &t,
	}
	if f := p.fork; f != nil {
		// The copies stay out of memory, which has the originals or was told to forget them. A reply to a message that is kept out would be too.
		t.Messages, t.NoMemory = slices.Clone(t.Messages), f.noMemory
		for i := range f.shared {
			t.Messages[i].NoMemory = i != t.LastOf(chat.RoleUser) || f.forgotten && i == f.shared-1
		}
	}
	if p.tree.emptied() {
		t.Known = min(p.tree.deletedFirst, t.LastOf(chat.RoleUser), t.LastOf(chat.RoleAssistant)+1)
	}
	if t.HeadSeq = p.tree.chat.HeadSeq; p.match.length == 0 {
		return in
	}
	t.Known, t.Last = p.match.known, p.tree.nodes[p.match.last].message
	switch {
	case t.Known < len(t.Messages):
		if !p.match.atHead {
			in.ParentSeq = &t.Last.Seq
		}
	case p.turnID != "":
		in.ExternalID, in.Regenerate = p.turnID, p.turnID != t.Last.ExternalID
	default:
		// In a guessed chat, a reply that was interrupted stays on the branch.
		in.Regenerate = r.in.Chat != "" || p.match.last == p.tree.head
	}
	return in
}

// keepEndings tells the index how the chat ends: while the turn runs, for a retry, and after it, for the next request.
func (r *request) keepEndings(ctx context.Context, running *turn.Turn) {
	digests := endings(r.owner, r.history, len(r.history))
	select {
	case <-running.Done():
	case <-time.After(retryDelay):
		r.setEndings(ctx, running.ChatID, digests)
	}
	if result, err := running.Wait(ctx); err == nil && domain.IsCompleteReply(result.Reply) {
		answered := append(slices.Clip(r.history), entryOf(result.Reply.Draft))
		digests = append(endings(r.owner, answered, len(answered)), digests[0])
	}
	r.setEndings(ctx, running.ChatID, digests)
}

func (r *request) setEndings(ctx context.Context, chatID string, digests []int32) {
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	if err := r.Endings.SetEndings(ctx, r.tenantCaller, agent.Endings{ChatID: chatID, Digests: digests}); err != nil {
		r.Log.WarnContext(ctx, "a completion finds this chat only while it is among its user's latest", "chat", chatID, "error", err)
	}
}
