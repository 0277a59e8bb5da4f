package chats

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/threadkeep/threadkeep/internal/apperr"
	"github.com/threadkeep/threadkeep/internal/cleantext"
	"github.com/threadkeep/threadkeep/internal/msgformat"
	access "github.com/threadkeep/threadkeep/services/access/domain"
	"github.com/threadkeep/threadkeep/services/chat/domain"
)

// Submit is Append for messages that a client wrote, which a key that may sit
// in a browser can do only as the user.
func (s *Service) Submit(ctx context.Context, caller access.Caller, in domain.Append) ([]domain.Appended, error) {
	if caller.Restricted() && slices.ContainsFunc(in.Drafts, isNotUserMessage) {
		return nil, domain.ErrUserMessagesOnly
	}
	for i, draft := range in.Drafts {
		if err := checkUsersDraft(caller, draft, fmt.Sprintf("messages[%d].", i)); err != nil {
			return nil, err
		}
	}
	if err := s.checkResults(ctx, caller, in.ChatID, in.Drafts, func(i int) string { return fmt.Sprintf("messages[%d].content", i) }); err != nil {
		return nil, err
	}
	return s.Append(ctx, caller, in)
}

// checkUsersDraft refuses what a key that is bound to a user may not claim.
func checkUsersDraft(caller access.Caller, d domain.Draft, prefix string) error {
	switch {
	case caller.UserID == "":
		return nil
	case d.Model != "" || d.Provider != "" || d.Usage != nil || d.Status != "":
		return access.ErrForbidden.Saying("A key that is bound to a user may not set %smodel, provider, usage or status.", prefix)
	case d.AuthorID != "" && d.AuthorID != caller.UserID:
		return access.ErrForbidden.Saying("%sauthorId must be this key's own user.", prefix)
	case caller.Restricted() && slices.ContainsFunc(d.Content.Parts, isToolPart):
		return domain.ErrUserMessagesOnly.Saying("This key may not store tool calls or their results. Mint it as trusted to allow that.")
	}
	return nil
}

func isToolPart(part msgformat.Part) bool {
	return part.Type == msgformat.ToolCall || part.Type == msgformat.ToolResult
}

func isNotUserMessage(d domain.Draft) bool {
	return d.Role != domain.RoleUser || d.Kind != "" && d.Kind != domain.KindMessage
}

// Append stores messages of any role and kind in a chat within the caller's
// reach, and answers each draft in order.
func (s *Service) Append(ctx context.Context, caller access.Caller, in domain.Append) ([]domain.Appended, error) {
	drafts, err := normalizeDrafts(in.Drafts, in.Replace)
	if err != nil {
		return nil, err
	}
	unique, err := withoutRepeats(drafts)
	if err != nil {
		return nil, err
	}
	in.Drafts = unique.drafts

	var appended []domain.Appended
	err = s.deps.Logs.Write(ctx, caller.Tenant, func() (err error) {
		appended, err = s.deps.Messages.Append(ctx, caller.Tenant, domain.TargetOf(caller, in.ChatID).Needing(domain.Write), in)
		return err
	})
	if err != nil {
		return nil, unique.blame(err)
	}
	for i := range appended {
		if caller.Restricted() && appended[i].Outcome == domain.Repeated && appended[i].Message.HiddenFromUser() {
			// An event that says the same has this external id, and the rest of it is not the user's to read.
			appended[i].Message.Draft = unique.drafts[i]
		}
		s.present(caller, &appended[i].Message)
	}
	return unique.expand(appended), nil
}

// ListMessages returns a page of a chat's log.
func (s *Service) ListMessages(ctx context.Context, caller access.Caller, in domain.MessageQuery) (domain.MessagePage, error) {
	if len(in.Kinds) == 0 {
		in.Kinds = []domain.Kind{domain.KindMessage, domain.KindHandoff}
	}
	limit := domain.PageSize(in.Limit)
	selection := domain.Selection{
		Ascending: in.Ascending, AfterSeq: in.AfterSeq, BeforeSeq: in.BeforeSeq, Kinds: in.Kinds, Role: in.Role,
		ExternalID: cleantext.String(in.ExternalID), ReplyToSeq: in.ReplyToSeq, Limit: limit + 1,
		MaxBytes: cmp.Or(in.MaxBytes, domain.MaxInternalPageBytes), FirstChars: in.FirstChars,
		AllBranches: in.AllBranches, Window: in.Window, Instructions: in.Instructions,
	}
	log, err := s.read(ctx, caller, in.ChatID, selection)
	if err != nil {
		return domain.MessagePage{}, err
	}
	messages := log.Selected[0]
	return domain.MessagePage{Chat: log.Chat, Messages: messages[:min(limit, len(messages))], More: selection.Full(messages)}, nil
}

// GetMessage returns a message, on whichever branch it is.
func (s *Service) GetMessage(ctx context.Context, caller access.Caller, in domain.MessageRef) (domain.Message, error) {
	if in.MessageID == "" {
		return domain.Message{}, domain.ErrMessageNotFound
	}
	log, err := s.read(ctx, caller, in.ChatID, domain.Selection{MessageID: in.MessageID, AllBranches: true, Limit: 1})
	if err != nil {
		return domain.Message{}, err
	}
	if len(log.Selected[0]) == 0 {
		return domain.Message{}, domain.ErrMessageNotFound
	}
	return log.Selected[0][0], nil
}

// DeleteMessage removes a message and all that was derived from it.
func (s *Service) DeleteMessage(ctx context.Context, caller access.Caller, in domain.MessageRef) error {
	return s.deps.Logs.Write(ctx, caller.Tenant, func() error {
		return s.deps.Messages.DeleteMessage(ctx, caller.Tenant, domain.TargetOf(caller, in.ChatID).Needing(domain.Write), in.MessageID)
	})
}

// Recall answers each window in order, with text that is not yet scrubbed.
func (s *Service) Recall(ctx context.Context, caller access.Caller, windows []domain.Window) ([]domain.Excerpt, error) {
	queries := make([]domain.LogQuery, len(windows))
	for i, w := range windows {
		seq, neighbours := max(w.Seq, 1), max(w.Context, 0)
		queries[i] = domain.LogQuery{Target: domain.TargetOf(caller, w.ChatID), Selections: []domain.Selection{
			{Recallable: true, Events: w.Events, BeforeSeq: seq, Limit: neighbours, FirstChars: w.FirstChars},
			{Recallable: true, Events: w.Events, Ascending: true, AfterSeq: seq - 1, Limit: neighbours + 1, FirstChars: w.FirstChars},
		}}
	}
	logs, err := s.deps.Logs.Read(ctx, caller.Tenant, queries)
	if err != nil {
		return nil, err
	}
	excerpts := make([]domain.Excerpt, len(windows))
	for i, log := range logs {
		if !log.Found {
			continue
		}
		before, rest := log.Selected[0], log.Selected[1]
		if len(rest) == 0 || rest[0].Seq != windows[i].Seq {
			continue
		}
		slices.Reverse(before)
		excerpts[i] = domain.Excerpt{AgentID: log.Chat.AgentID, UserID: log.Chat.UserID, Messages: slices.Concat(before, rest)}
		for j := range excerpts[i].Messages {
			m := &excerpts[i].Messages[j]
			m.Name = log.Chat.SpeakerOf(m.Draft)
			s.present(caller, m)
		}
	}
	return excerpts, nil
}

// Headings returns the chats that the query picks and the caller reaches, in no order.
func (s *Service) Headings(ctx context.Context, caller access.Caller, query domain.HeadingQuery) ([]domain.Heading, error) {
	query.Owner = access.Filter{AgentID: cmp.Or(caller.AgentID, query.Owner.AgentID), UserID: cmp.Or(caller.UserID, query.Owner.UserID)}
	return s.deps.Chats.Headings(ctx, caller.Tenant, query)
}

// ResolveImported maps messages from their ids in an export to their ids here,
// in order. One that was not imported maps to the zero value. So does one that was deleted or lost text
// here, since what the file derived from it may repeat that text. One without a MessageID names a chat.
func (s *Service) ResolveImported(ctx context.Context, caller access.Caller, refs []domain.MessageRef) ([]domain.MessageRef, error) {
	return s.deps.Origins.ResolveImported(ctx, caller.Tenant, refs)
}

// normalizeDrafts returns checked copies of drafts, with their defaults filled in.
func normalizeDrafts(drafts []domain.Draft, replace bool) ([]domain.Draft, error) {
	if len(drafts) == 0 || len(drafts) > domain.MaxAppendMessages {
		return nil, apperr.Field("messages", "must hold 1 to %d messages, not %d", domain.MaxAppendMessages, len(drafts))
	}
	drafts = slices.Clone(drafts)
	for i := range drafts {
		if drafts[i].IfRevision != nil && !replace {
			return nil, apperr.Field(fmt.Sprintf("messages[%d].ifRevision", i), `needs "onConflict": "replace"`)
		}
		if err := drafts[i].Normalize(fmt.Sprintf("messages[%d].", i)); err != nil {
			return nil, err
		}
	}
	return drafts, nil
}
