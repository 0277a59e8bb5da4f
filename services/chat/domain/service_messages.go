package domain

import (
	"cmp"
	"context"
	"slices"

	access "github.com/threadkeep/threadkeep/services/access/domain"
)

// Submit is Append for messages that a client wrote, which a key that may sit
// in a browser can do only as the user.
func (s *Service) Submit(ctx context.Context, caller access.Caller, in Append) ([]Appended, error) {
	if caller.Restricted() && slices.ContainsFunc(in.Drafts, isNotUserMessage) {
		return nil, ErrUserMessagesOnly
	}
	return s.Append(ctx, caller, in)
}

func isNotUserMessage(d Draft) bool {
	return d.Role != RoleUser || d.Kind != "" && d.Kind != KindMessage
}

// Append stores messages of any role and kind in a chat within the caller's
// reach, and answers each draft in order.
func (s *Service) Append(ctx context.Context, caller access.Caller, in Append) ([]Appended, error) {
	drafts, err := normalizeDrafts(in.Drafts)
	if err != nil {
		return nil, err
	}
	unique, err := withoutRepeats(drafts)
	if err != nil {
		return nil, err
	}
	in.Drafts = unique.drafts

	var appended []Appended
	err = s.logs.write(ctx, caller.Tenant, func() (err error) {
		appended, err = s.chats.Append(ctx, caller.Tenant, reach(caller, in.ChatID), in)
		return err
	})
	if err != nil {
		return nil, unique.blame(err)
	}
	for i := range appended {
		if caller.Restricted() && appended[i].Outcome == Repeated && appended[i].Message.hiddenFromUser() {
			// An event that says the same has this external id, and the rest of it is not the user's to read.
			appended[i].Message.Draft = unique.drafts[i]
		}
		s.present(caller, &appended[i].Message)
	}
	return unique.expand(appended), nil
}

// ListMessages returns a page of a chat's log.
func (s *Service) ListMessages(ctx context.Context, caller access.Caller, in MessageQuery) (MessagePage, error) {
	if len(in.Kinds) == 0 {
		in.Kinds = []Kind{KindMessage, KindHandoff}
	}
	limit := pageSize(in.Limit)
	selection := Selection{
		Ascending: in.Ascending, AfterSeq: in.AfterSeq, BeforeSeq: in.BeforeSeq, Kinds: in.Kinds, Role: in.Role,
		ExternalID: storable(in.ExternalID), ReplyToSeq: in.ReplyToSeq, Limit: limit + 1,
		MaxBytes: cmp.Or(in.MaxBytes, maxInternalPageBytes), FirstChars: in.FirstChars,
	}
	log, err := s.read(ctx, caller, in.ChatID, selection)
	if err != nil {
		return MessagePage{}, err
	}
	messages := log.Selected[0]
	return MessagePage{Chat: log.Chat, Messages: messages[:min(limit, len(messages))], More: selection.full(messages)}, nil
}

// GetMessage returns a message.
func (s *Service) GetMessage(ctx context.Context, caller access.Caller, in MessageRef) (Message, error) {
	if in.MessageID == "" {
		return Message{}, ErrMessageNotFound
	}
	log, err := s.read(ctx, caller, in.ChatID, Selection{MessageID: in.MessageID, Limit: 1})
	if err != nil {
		return Message{}, err
	}
	if len(log.Selected[0]) == 0 {
		return Message{}, ErrMessageNotFound
	}
	return log.Selected[0][0], nil
}

// DeleteMessage removes a message and all that was derived from it.
func (s *Service) DeleteMessage(ctx context.Context, caller access.Caller, in MessageRef) (struct{}, error) {
	if caller.Restricted() {
		switch m, err := s.GetMessage(ctx, caller, in); {
		case err != nil:
			return struct{}{}, err
		case m.Kind == KindHandoff:
			return struct{}{}, access.ErrForbidden.Saying("This key may not delete a hand-off note. Delete the message that it quotes, or the chat.")
		}
	}
	return struct{}{}, s.logs.write(ctx, caller.Tenant, func() error {
		return s.chats.DeleteMessage(ctx, caller.Tenant, reach(caller, in.ChatID), in.MessageID)
	})
}

// Recall answers each window in order, with text that is not yet scrubbed.
func (s *Service) Recall(ctx context.Context, caller access.Caller, windows []Window) ([]Excerpt, error) {
	queries := make([]LogQuery, len(windows))
	for i, w := range windows {
		seq, neighbours := max(w.Seq, 1), max(w.Context, 0)
		queries[i] = LogQuery{Target: reach(caller, w.ChatID), Selections: []Selection{
			{Recallable: true, BeforeSeq: seq, Limit: neighbours, FirstChars: w.FirstChars},
			{Recallable: true, Ascending: true, AfterSeq: seq - 1, Limit: neighbours + 1, FirstChars: w.FirstChars},
		}}
	}
	logs, err := s.logs.read(ctx, caller.Tenant, queries)
	if err != nil {
		return nil, err
	}
	excerpts := make([]Excerpt, len(windows))
	for i, log := range logs {
		if !log.Found {
			continue
		}
		before, rest := log.Selected[0], log.Selected[1]
		if len(rest) == 0 || rest[0].Seq != windows[i].Seq {
			continue
		}
		slices.Reverse(before)
		excerpts[i] = Excerpt{AgentID: log.Chat.AgentID, UserID: log.Chat.UserID, Messages: slices.Concat(before, rest)}
		for j := range excerpts[i].Messages {
			s.present(caller, &excerpts[i].Messages[j])
		}
	}
	return excerpts, nil
}
