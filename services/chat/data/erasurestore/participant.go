package erasurestore

import (
	"context"
	"errors"

	"github.com/jackc/pgx/v5"

	access "github.com/threadkeep/threadkeep/services/access/domain"
	"github.com/threadkeep/threadkeep/services/chat/data/chatsql"
	"github.com/threadkeep/threadkeep/services/chat/domain"
)

// authoredBatch is how many of a user's messages in another's chat one transaction deletes.
const authoredBatch = 200

// joinedSQL selects the chats of others, with agent @agent if that is set, that user @user is in or has written in.
const joinedSQL = `
	SELECT chat_id FROM participant p
	WHERE tenant = @tenant AND user_id = @user AND user_id <> '' AND role <> 'owner'
	  AND @agent::text IN ('', (SELECT agent_id FROM chat WHERE tenant = @tenant AND id = p.chat_id))`

// leaveChats takes an erased user out of other people's chats, which are locked.
func leaveChats(ctx context.Context, tx pgx.Tx, args pgx.NamedArgs) error {
	const ownRowsSQL = ` WHERE tenant = @tenant AND user_id = @user AND user_id <> '' AND chat_id = ANY (@chats)`
	rows, _ := tx.Query(ctx, joinedSQL, args)
	chats, err := pgx.CollectRows(rows, pgx.RowTo[[16]byte])
	if err != nil || len(chats) == 0 {
		return err
	}
	args["chats"] = chats
	var batch pgx.Batch
	batch.Queue(`DELETE FROM participant`+ownRowsSQL, args)
	batch.Queue(`DELETE FROM mention`+ownRowsSQL, args)
	batch.Queue(chatsql.SettleSharingSQL, args)
	return tx.SendBatch(ctx, &batch).Close()
}

// deleteAuthored deletes some of the erased user's messages in a chat that stays, newest first. If more may be left, the chat is due again.
func deleteAuthored(ctx context.Context, tx pgx.Tx, tenant access.Tenant, erasureID string, chatID [16]byte, through int64) error {
	const (
		findSQL = `
			SELECT seq FROM message
			WHERE ` + chatsql.OwnRowsSQL + ` AND seq <= @through
			  AND extras ->> 'authorId' = (SELECT user_id FROM erasure WHERE tenant = @tenant AND id = @erasure)
			ORDER BY seq DESC LIMIT @limit`
		againSQL = `UPDATE erasure_chat SET cleaned = false, authored_through = @through WHERE tenant = @tenant AND erasure_id = @erasure AND chat_id = @chat`
	)
	if through == 0 {
		return nil
	}
	log, err := chatsql.LockLog(ctx, tx, tenant, domain.ChatTarget{ChatID: chatsql.PublicID(chatsql.ChatEntity, chatID)})
	if errors.Is(err, domain.ErrChatNotFound) {
		return nil
	} else if err != nil {
		return err
	}
	args := log.Args(erasureArgs(tenant, erasureID))
	args["through"], args["limit"] = through, authoredBatch
	rows, _ := tx.Query(ctx, findSQL, args)
	seqs, err := pgx.CollectRows(rows, pgx.RowTo[int64])
	for i := 0; i < len(seqs) && err == nil; i++ {
		err = log.Delete(ctx, seqs[i])
	}
	if err != nil || len(seqs) < authoredBatch {
		return err
	}
	args["through"] = seqs[len(seqs)-1] - 1
	_, err = tx.Exec(ctx, againSQL, args)
	return err
}
