package chatsql

import (
	"context"

	"github.com/jackc/pgx/v5"

	access "github.com/threadkeep/threadkeep/services/access/domain"
	"github.com/threadkeep/threadkeep/services/chat/domain"
)

// QuotesMessageSQL is the condition on handoff_note for the notes that quote message @seq of chat @chat.
const QuotesMessageSQL = `source_chat_id = @chat AND @seq = ANY (source_seqs)`

// NoteArgs makes DeleteMessageSQL delete a chat's hand-off note.
func NoteArgs(tenant access.Tenant, holder [16]byte) pgx.NamedArgs {
	return pgx.NamedArgs{"tenant": tenant, "chat": holder, "seq": 1}
}

// DeleteNotes deletes the hand-off notes that a condition on handoff_note
// selects, and the notes that quote those.
func DeleteNotes(ctx context.Context, tx pgx.Tx, tenant access.Tenant, condition string, args pgx.NamedArgs) error {
	rows, _ := tx.Query(ctx, `
		SELECT id, archived_at IS NOT NULL FROM chat
		WHERE tenant = @tenant AND id = ANY (ARRAY(SELECT chat_id FROM handoff_note WHERE tenant = @tenant AND `+condition+`))
		ORDER BY id
		FOR NO KEY UPDATE`, args)
	holders, err := pgx.CollectRows(rows, pgx.RowToStructByPos[struct {
		ID       [16]byte
		Archived bool
	}])
	if err != nil {
		return err
	}
	for _, holder := range holders {
		if holder.Archived {
			return domain.ArchivedError{ChatID: PublicID(ChatEntity, holder.ID)}
		}
		if _, err := tx.Exec(ctx, DeleteMessageSQL, NoteArgs(tenant, holder.ID)); err != nil {
			return err
		}
		if err := DeleteNotes(ctx, tx, tenant, QuotesMessageSQL, NoteArgs(tenant, holder.ID)); err != nil {
			return err
		}
	}
	return nil
}

// HoldersSQL is an SQL array of the chats whose notes a condition on handoff_note n selects,
// and of those whose notes quote one of these notes in turn.
func HoldersSQL(condition string) string {
	return `ARRAY(
		WITH RECURSIVE holder (id) AS (
			SELECT chat_id FROM handoff_note n WHERE tenant = @tenant AND ` + condition + `
			UNION
			SELECT next.chat_id FROM holder, LATERAL (
				SELECT chat_id FROM handoff_note WHERE tenant = @tenant AND source_chat_id = holder.id AND 1 = ANY (source_seqs) OFFSET 0
			) next
		)
		SELECT id FROM holder)`
}

// LockWithNotesSQL locks the chats that an SQL query selects, and those whose notes quote them.
// Whatever locks many chats takes them in the order of their ids.
func LockWithNotesSQL(chats string) string {
	return `
		SELECT FROM chat
		WHERE tenant = @tenant AND id = ANY (ARRAY(` + chats + `) || ` + HoldersSQL(`source_chat_id = ANY (ARRAY(`+chats+`))`) + `)
		ORDER BY id
		FOR NO KEY UPDATE`
}

// ForgetNotesSQL takes out of memory the notes, among those that a condition on handoff_note
// selects, that quote what memory may no longer hold.
func ForgetNotesSQL(condition string) string {
	return ClearNotesSQL(HoldersSQL(condition + ` AND (
		SELECT NOT s.memory OR s.cleared_seq >= ANY (n.source_seqs) FROM chat s WHERE s.tenant = @tenant AND s.id = n.source_chat_id)`))
}

// ClearNotesSQL clears each chat in an SQL array up to its note, which works in the archive too.
func ClearNotesSQL(holders string) string {
	return `
		UPDATE chat c SET cleared_seq = 1, revision = revision + 1, reset_revision = revision + 1
		WHERE tenant = @tenant AND id = ANY (` + holders + `) AND cleared_seq = 0
		  AND coalesce((SELECT m.memory FROM message m
		                WHERE m.tenant = @tenant AND m.chat_id = c.id AND m.agent_hash = c.agent_hash AND m.seq = 1), true)`
}
