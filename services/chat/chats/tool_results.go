package chats

import (
	"context"
	"fmt"

	"github.com/threadkeep/threadkeep/internal/apperr"
	"github.com/threadkeep/threadkeep/internal/msgformat"
	access "github.com/threadkeep/threadkeep/services/access/domain"
	"github.com/threadkeep/threadkeep/services/chat/domain"
)

// checkResults refuses a tool's result whose call is neither earlier among the drafts nor in the chat.
// field names a draft's content.
func (s *Service) checkResults(ctx context.Context, caller access.Caller, chatID string, drafts []domain.Draft, field func(draft int) string) error {
	called := map[string]bool{}
	// The call is usually in the last reply, so the search goes backwards and its pages start small.
	earlier := domain.Selection{Kinds: []domain.Kind{domain.KindMessage}, Role: domain.RoleAssistant, AllBranches: true, Limit: 2, MaxBytes: domain.MaxPageBytes}
	for i, draft := range drafts {
		noteCalls(called, draft.Content)
		for j, part := range draft.Content.Parts {
			for part.Type == msgformat.ToolResult && part.CallID != "" && !called[part.CallID] {
				log, err := s.read(ctx, caller, chatID, earlier)
				if err != nil {
					return err
				}
				if len(log.Selected[0]) == 0 {
					return apperr.Field(fmt.Sprintf("%s.parts[%d].callId", field(i), j), "names no tool call that comes before it in this chat")
				}
				for _, m := range log.Selected[0] {
					noteCalls(called, m.Content)
					earlier.BeforeSeq = m.Seq
				}
				earlier.Limit = domain.PageSize(8 * earlier.Limit)
			}
		}
	}
	return nil
}

func noteCalls(called map[string]bool, content domain.Content) {
	for _, ref := range content.ToolRefs {
		called[ref.CallID] = true
	}
	for _, part := range content.Parts {
		if part.Type == msgformat.ToolCall {
			called[part.ID] = true
		}
	}
}
