package chatstore

import (
	"cmp"
	"context"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/threadkeep/threadkeep/internal/apperr"
	"github.com/threadkeep/threadkeep/internal/postgres"
	access "github.com/threadkeep/threadkeep/services/access/domain"
	"github.com/threadkeep/threadkeep/services/chat/data/chatsql"
	"github.com/threadkeep/threadkeep/services/chat/domain"
)

// moveHead makes the current branch end at a node. byUser says whether a restricted key asks for that.
func moveHead(ctx context.Context, log *chatsql.LockedLog, to int64, byUser bool) error {
	move, err := log.MoveHead(ctx, to)
	switch {
	case err != nil || len(move.Left)+len(move.Returned) == 0:
		return err
	case log.Chat.ActiveTurn != nil:
		// Its reply would land on another branch than its question.
		return domain.ErrChatBusy
	}
	if err := log.Record(ctx, domain.OpLeft, move.Left...); err != nil {
		return err
	}
	if err := log.Record(ctx, domain.OpReturned, move.Returned...); err != nil {
		return err
	}
	var batch pgx.Batch
	if returned := move.Returned; len(returned) > 0 {
		queueRereading(&batch, log, returned[0].Seq, returned[len(returned)-1].Seq)
	}
	if byUser {
		batch.Queue(`UPDATE chat SET moved_by_user = true WHERE tenant = @tenant AND id = @chat`, log.Args(nil))
	}
	return log.Tx.SendBatch(ctx, &batch).Close()
}

// switchBranch moves the head to the newest leaf under a message.
func switchBranch(ctx context.Context, tx pgx.Tx, tenant access.Tenant, target domain.ChatTarget, seq int64) (domain.Chat, error) {
	log, err := chatsql.LockLog(ctx, tx, tenant, target)
	if err != nil {
		return domain.Chat{}, err
	}
	node, found, err := log.NodeAt(ctx, seq)
	if err != nil || !found {
		return domain.Chat{}, cmp.Or[error](err, apperr.Field("headSeq", "names no message of this chat"))
	}
	if node, err = log.NewestLeaf(ctx, node); err == nil {
		err = moveHead(ctx, log, node, target.Restricted)
	}
	return log.Chat, err
}

// MoveHead implements domain.IMessageGateway.
func (g *Gateway) MoveHead(ctx context.Context, tenant access.Tenant, target domain.ChatTarget, in domain.HeadMove) error {
	return g.db.InTx(ctx, string(tenant), func(tx pgx.Tx) error {
		log, err := chatsql.LockLog(ctx, tx, tenant, target)
		if err != nil {
			return err
		}
		if known, err := readKeys(ctx, log, []domain.Draft{{ExternalID: in.ReplyExternalID}}); err != nil || len(known) > 0 {
			return cmp.Or[error](err, domain.ErrIdempotencyConflict)
		}
		node, found, err := log.NodeAt(ctx, in.Seq)
		if err != nil || !found {
			return cmp.Or[error](err, domain.ErrMessageNotFound)
		}
		log.Chat.ActiveTurn = nil
		return moveHead(ctx, log, node, in.ByUser)
	})
}

// Rewind implements domain.IMessageGateway.
func (g *Gateway) Rewind(ctx context.Context, tenant access.Tenant, target domain.ChatTarget, in domain.Rewind) (left []domain.Message, err error) {
	const parentSQL = `SELECT ` + chatsql.ParentSQL + ` FROM message m WHERE ` + chatsql.OwnRowsSQL + ` AND seq = @seq`
	last := domain.Selection{
		Kinds: []domain.Kind{domain.KindMessage}, Window: true, Restricted: target.Restricted, Limit: in.Count, MaxBytes: domain.MaxInternalPageBytes,
	}
	err = g.db.InTx(ctx, string(tenant), func(tx pgx.Tx) error {
		log, err := chatsql.LockLog(ctx, tx, tenant, target)
		if err != nil {
			return err
		}
		if in.IfHeadSeq != nil && *in.IfHeadSeq != log.Chat.HeadSeq {
			return domain.ErrHeadMoved
		}
		if left, err = selectLocked(ctx, log, last); err != nil || len(left) == 0 {
			return err
		}
		if len(left) < in.Count && last.Full(left) {
			return apperr.Field("count", "takes in more than 16 MiB of messages; rewind %d or fewer at a time", len(left))
		}
		slices.Reverse(left)
		var parent int64
		if err := tx.QueryRow(ctx, parentSQL, log.Args(pgx.NamedArgs{"seq": left[0].Seq})).Scan(&parent); err != nil {
			return err
		}
		return moveHead(ctx, log, parent, target.Restricted)
	})
	if err != nil {
		return nil, err
	}
	for i := range left {
		left[i].OffBranch = true
	}
	return left, nil
}

// addSiblings fills in SiblingSeqs. Only a message that names its parent can have any, so most pages need no query.
func (g *Gateway) addSiblings(ctx context.Context, tenant access.Tenant, lists ...[]domain.Message) error {
	const sql = `
		SELECT array_agg(seq) FROM (
			SELECT seq FROM message WHERE ` + chatsql.InLogSQL + ` AND parent_seq = @parent AND kind || '' = 'message'
		) children
		HAVING count(*) > 1`
	type parent struct {
		chatID string
		seq    int64
	}
	children := map[parent][]*domain.Message{}
	for _, messages := range lists {
		for i, m := range messages {
			if m.ParentSeq != nil && m.Kind == domain.KindMessage {
				key := parent{m.ChatID, *m.ParentSeq}
				children[key] = append(children[key], &messages[i])
			}
		}
	}
	if len(children) == 0 {
		return nil
	}
	batch := chatsql.Indexed(g.db, tenant)
	for of, messages := range children {
		var seqs []int64
		args := pgx.NamedArgs{"tenant": tenant, "chat": chatsql.Key(chatsql.ChatEntity, of.chatID), "parent": of.seq}
		batch.Queue(sql, args).Query(postgres.ForEach(func() {
			slices.Sort(seqs)
			for _, m := range messages {
				m.SiblingSeqs = seqs
			}
		}, &seqs))
	}
	return batch.Send(ctx)
}
