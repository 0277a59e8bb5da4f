package turn

import (
	"context"
	"errors"

	"github.com/threadkeep/threadkeep/internal/apperr"
	chat "github.com/threadkeep/threadkeep/services/chat/domain"
	"github.com/threadkeep/threadkeep/services/orchestrator/domain"
)

// findRegenerated finds the user's message that is to get another reply. No message is stored
// for such a request, so its external id goes on the reply, and a repeat is known by that.
func (r *run) findRegenerated(ctx context.Context) error {
	seq := r.in.ParentSeq
	r.repliesAfter = r.chat.LastSeq
	if reply, found, err := r.findByExternalID(ctx); err != nil {
		return err
	} else if found {
		if reply.ReplyToSeq == 0 || seq != nil && *seq != reply.ReplyToSeq {
			return chat.ErrIdempotencyConflict
		}
		seq, r.earlier = &reply.ReplyToSeq, resultFrom(reply)
	}
	query := chat.MessageQuery{ChatID: r.chat.ID, Kinds: []chat.Kind{chat.KindMessage}, Role: chat.RoleUser, Limit: 1}
	if seq != nil {
		query.AllBranches, query.AfterSeq, query.BeforeSeq = true, *seq-1, *seq+1
	}
	page, err := r.Messages.ListMessages(ctx, r.tenantCaller, query)
	switch {
	case err != nil:
		return err
	case len(page.Messages) == 0 && seq != nil:
		return apperr.Field("parentSeq", "must name a message of the user in this chat")
	case len(page.Messages) == 0:
		return apperr.Field("regenerate", "needs a message of the user to answer")
	}
	r.asked = page.Messages[0]
	return nil
}

// claimRegenerated makes sure, under the lease, that the new reply can have the request's external id. An
// earlier attempt may have finished a moment ago, or its reply may have been deleted. Neither must move the head.
func (r *run) claimRegenerated(ctx context.Context) error {
	if !r.held || r.earlier.found() || r.in.ExternalID == "" {
		return nil
	}
	err := r.Chats.MoveHead(ctx, r.tenantCaller, chat.HeadMove{ChatID: r.chat.ID, Seq: r.asked.Seq, ByUser: r.caller.Restricted(), ReplyExternalID: r.in.ExternalID})
	if !errors.Is(err, chat.ErrIdempotencyConflict) {
		return err
	}
	if err := r.findRegenerated(ctx); err != nil || r.earlier.found() {
		return err
	}
	return domain.ErrTurnDeleted
}

// returnToQuestion makes the current branch end at the message being answered, if the reply is to be
// an alternative to others or the message is off the branch. The prompt and recall then see only what led to it.
func (r *run) returnToQuestion(ctx context.Context) error {
	if !r.in.Regenerate && !r.asked.OffBranch {
		return nil
	}
	r.asked.OffBranch = false
	return r.Chats.MoveHead(ctx, r.tenantCaller, chat.HeadMove{ChatID: r.chat.ID, Seq: r.asked.Seq, ByUser: r.caller.Restricted()})
}
