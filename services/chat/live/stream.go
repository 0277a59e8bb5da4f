package live

import (
	"context"
	"errors"
	"slices"
	"time"

	access "github.com/threadkeep/threadkeep/services/access/domain"
	"github.com/threadkeep/threadkeep/services/chat/domain"
)

const (
	pageItems = 100
	pageBytes = 256 << 10
	// keepAlive stops proxies from closing a stream in which nothing happens.
	keepAlive = 15 * time.Second
)

// EventType says what an event tells of.
type EventType string

// The types of event.
const (
	// EventMessage and EventEdited have the whole Message, and EventDeleted its id and seq.
	EventMessage EventType = "message"
	EventEdited  EventType = "edited"
	EventDeleted EventType = "deleted"
	// EventChat has the Chat, after a patch of it or a change of branch.
	EventChat EventType = "chat"
	// EventStep has a Step. EventOutcome ends the turn, with its reply or failure notice as the Message.
	EventStep    EventType = "step"
	EventOutcome EventType = "outcome"
)

// Event is one thing that happened in a chat.
type Event struct {
	Type EventType
	// Position is where the stream stands after it.
	Position Position
	ChatID   string
	Message  domain.Message
	Chat     domain.Chat
	Step     domain.TurnStep
}

// Sink takes a stream's events.
type Sink interface {
	Send(Event) error
	// Idle is called when the stream has caught up, and now and then while nothing happens.
	Idle(Position) error
}

// Stream is one caller's view of one chat.
type Stream struct {
	service *Service
	caller  access.Caller
	chatID  string
	at      Position
	changed <-chan domain.WatchState
	sink    Sink
}

// Run sends events until ctx ends or the sink fails. It fails with domain.ErrChatNotFound
// once the chat is out of the caller's reach, and with access.ErrUnauthorized once its key is revoked.
func (s *Stream) Run(ctx context.Context, sink Sink) error {
	s.sink = sink
	quiet := time.NewTicker(keepAlive)
	defer quiet.Stop()
	for more := true; ; {
		for more {
			var err error
			if more, err = s.sendPage(ctx); err != nil {
				return err
			}
		}
		if err := sink.Idle(s.at); err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-quiet.C:
		case state := <-s.changed:
			if more = true; state.Revoked {
				return access.ErrUnauthorized
			}
		}
	}
}

func (s *Stream) send(event Event) error {
	event.Position, event.ChatID = s.at, s.chatID
	return s.sink.Send(event)
}

// sendPage sends some of what lies beyond the stream's position, and reports whether more may follow.
func (s *Stream) sendPage(ctx context.Context) (more bool, err error) {
	newer := domain.Selection{AllBranches: true, Ascending: true, AfterSeq: s.at.Seq, Limit: pageItems, MaxBytes: pageBytes}
	log, err := s.service.chats.Read(ctx, s.caller, s.chatID, domain.LogQuery{
		Selections: []domain.Selection{newer}, ChangedAfter: s.at.Revision, ChangeLimit: pageItems,
	})
	if err != nil {
		return false, err
	}
	if err := s.sendChanges(ctx, log); err != nil || len(log.Changes) == pageItems {
		return true, err
	}
	s.at.Revision = log.Chat.Revision

	// Read after the log, so that no reply comes before its last tokens.
	steps, err := s.service.store.Steps(ctx, s.caller.Tenant, domain.StepQuery{ChatID: s.chatID, After: s.at.Step})
	if err != nil {
		return false, err
	}
	messages := log.Selected[0]
	for _, m := range messages {
		s.at.Seq = m.Seq - 1
		if err := s.sendSteps(&steps); err != nil || steps.More && len(steps.Steps) == 0 {
			return true, err
		}
		if err := s.sendMessage(ctx, m); err != nil {
			return false, err
		}
	}
	if newer.Full(messages) {
		return true, nil
	}
	s.at.Seq = log.Chat.LastSeq
	err = s.sendSteps(&steps)
	return steps.More || len(steps.Steps) > 0, err
}

// sendChanges tells what happened to the chat, and to the messages that the stream has passed.
func (s *Stream) sendChanges(ctx context.Context, log domain.Log) error {
	isMove := func(change domain.MessageChange) bool {
		return change.Op == domain.OpLeft || change.Op == domain.OpReturned
	}
	if settings := settingsOf(log.Chat); settings != s.at.Settings {
		if s.at.Settings = settings; !slices.ContainsFunc(log.Changes, isMove) {
			if err := s.send(Event{Type: EventChat, Chat: log.Chat}); err != nil {
				return err
			}
		}
	}
	for i, change := range log.Changes {
		s.at.Revision = change.Revision
		later := log.Changes[i+1:]
		var err error
		switch {
		case isMove(change):
			if !slices.ContainsFunc(later, isMove) {
				err = s.send(Event{Type: EventChat, Chat: log.Chat})
			}
		case change.Seq > s.at.Seq, slices.ContainsFunc(later, func(next domain.MessageChange) bool { return next.Seq == change.Seq && !isMove(next) }):
			// A later event shows the message as it is now.
		case change.Op == domain.OpDeleted:
			err = s.send(Event{Type: EventDeleted, Message: domain.Message{ID: change.MessageID, Seq: change.Seq}})
		default:
			err = s.sendEdited(ctx, change)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (s *Stream) sendEdited(ctx context.Context, change domain.MessageChange) error {
	m, err := s.service.chats.GetMessage(ctx, s.caller, domain.MessageRef{ChatID: s.chatID, MessageID: change.MessageID})
	if errors.Is(err, domain.ErrMessageNotFound) {
		// It is hidden from this caller, or its delete follows.
		return nil
	} else if err != nil {
		return err
	}
	return s.send(Event{Type: EventEdited, Message: m})
}

// sendSteps sends, and takes off the page, the steps that came before the next message.
func (s *Stream) sendSteps(page *domain.StepPage) error {
	for ; len(page.Steps) > 0 && page.Steps[0].AfterSeq <= s.at.Seq; page.Steps = page.Steps[1:] {
		next := page.Steps[0]
		// Reasoning often quotes the system prompt, which a restricted key may not read.
		hidden := next.Step.Type == domain.StepReasoning && s.caller.Restricted()
		if s.at.Step = next.Number; hidden || next.Step.Type == domain.StepEnd {
			continue
		}
		s.at.InTurn = true
		if err := s.send(Event{Type: EventStep, Step: next.Step}); err != nil {
			return err
		}
	}
	return nil
}

// endsTurn reports whether a message is the outcome of the turn that the stream is in.
// A turn that fails stores its notice straight after its partial reply, in the same commit.
func (s *Stream) endsTurn(ctx context.Context, m domain.Message) (bool, error) {
	if answers := s.at.InTurn && m.ReplyToSeq != 0 && m.Role != domain.RoleTool; !answers || m.Status != domain.StatusInterrupted {
		return answers, nil
	}
	notice := domain.Selection{AllBranches: true, Seqs: []int64{m.Seq + 1}, Kinds: []domain.Kind{domain.KindFailure}, ReplyToSeq: m.ReplyToSeq, Limit: 1}
	log, err := s.service.chats.Read(ctx, s.caller, s.chatID, domain.LogQuery{Selections: []domain.Selection{notice}})
	return err == nil && len(log.Selected[0]) == 0, err
}

func (s *Stream) sendMessage(ctx context.Context, m domain.Message) error {
	if ends, err := s.endsTurn(ctx, m); err != nil {
		return err
	} else if ends {
		s.at.InTurn = false
		if err := s.send(Event{Type: EventOutcome, Message: m}); err != nil {
			return err
		}
	}
	s.at.Seq = m.Seq
	return s.send(Event{Type: EventMessage, Message: m})
}
