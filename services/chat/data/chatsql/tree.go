package chatsql

import (
	"cmp"
	"context"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/threadkeep/threadkeep/internal/postgres"
	"github.com/threadkeep/threadkeep/services/chat/domain"
)

// The tree's rules are with its columns, in the migration that adds them.
const (
	nodesSQL = ` FROM message WHERE ` + OwnRowsSQL + ` AND kind = 'message'`
	// ParentSQL is the node that row m follows, or 0.
	ParentSQL = `coalesce(m.parent_seq, (SELECT seq` + nodesSQL + ` AND seq < m.seq ORDER BY seq DESC LIMIT 1), 0)`
	// ParentIsOnBranchSQL is true if row m follows a node of the current branch, or none.
	ParentIsOnBranchSQL = `NOT EXISTS (SELECT FROM message WHERE ` + OwnRowsSQL + ` AND off_branch AND seq = ` + ParentSQL + ` OFFSET 0)`
	// nextNodeSQL is the first node after row m by seq, whether or not it follows m.
	nextNodeSQL = `(SELECT seq` + nodesSQL + ` AND seq > m.seq ORDER BY seq LIMIT 1)`
	// hangingSQL selects the rows of other kinds that hang on node m.
	hangingSQL = `
		SELECT seq FROM message
		WHERE ` + OwnRowsSQL + ` AND kind <> 'message' AND parent_seq IS NULL AND seq > m.seq AND seq < coalesce(` + nextNodeSQL + `, ` + noEndSQL + `)
		UNION ALL
		SELECT seq FROM message WHERE ` + OwnRowsSQL + ` AND parent_seq = m.seq AND kind || '' <> 'message'
		OFFSET 0`
	noEndSQL = `9223372036854775807`
)

// NodeAt returns the node at a seq, or the one that the row there hangs on. It reports false if there is no such row.
func (l *LockedLog) NodeAt(ctx context.Context, seq int64) (node int64, found bool, err error) {
	const sql = `
		SELECT CASE WHEN kind = 'message' THEN seq ELSE ` + ParentSQL + ` END, seq = @seq
		FROM message m WHERE ` + OwnRowsSQL + ` AND seq <= @seq ORDER BY seq DESC LIMIT 1`
	err = l.Tx.QueryRow(ctx, sql, l.Args(pgx.NamedArgs{"seq": seq})).Scan(&node, &found)
	// The head of a chat from before there were branches is its last seq, which may have been deleted.
	return node, found || seq == 0 || seq == l.Chat.HeadSeq, postgres.OrMissing(err, nil)
}

// NewestLeaf returns the newest node among a node and all that follow it.
func (l *LockedLog) NewestLeaf(ctx context.Context, node int64) (leaf int64, err error) {
	const (
		// It goes from run to run, so a long branch costs no more than a short one.
		runEndSQL = `coalesce((
			SELECT seq` + nodesSQL + ` AND seq >= m.seq
			  AND seq < coalesce((SELECT seq` + nodesSQL + ` AND parent_seq >= 0 AND seq > m.seq ORDER BY seq LIMIT 1), ` + noEndSQL + `)
			ORDER BY seq DESC LIMIT 1), 0)`
		sql = `
			WITH RECURSIVE run (last) AS (
				SELECT ` + runEndSQL + ` FROM (SELECT @node::bigint AS seq) m
				UNION ALL
				SELECT ` + runEndSQL + ` FROM run, LATERAL (SELECT seq` + nodesSQL + ` AND parent_seq = run.last OFFSET 0) m
			)
			SELECT max(last) FROM run`
	)
	err = l.Tx.QueryRow(ctx, sql, l.Args(pgx.NamedArgs{"node": node})).Scan(&leaf)
	return leaf, err
}

// Move is the rows that a move of the head took off the current branch and put on it, each in the order of their seqs.
type Move struct{ Left, Returned []Changed }

// MoveHead makes the current branch end at a node, in time that grows only with what leaves and returns.
// The caller records those changes.
func (l *LockedLog) MoveHead(ctx context.Context, to int64) (move Move, err error) {
	const (
		flipSQL = `
			WITH RECURSIVE new_path (seq) AS (
				SELECT @to::bigint
				UNION ALL
				SELECT ` + ParentSQL + `
				FROM new_path, LATERAL (SELECT seq, parent_seq FROM message WHERE ` + OwnRowsSQL + ` AND seq = new_path.seq AND off_branch OFFSET 0) m
			), fork AS (
				SELECT min(seq) AS seq FROM new_path
			), old_path (seq) AS (
				SELECT @from::bigint
				UNION ALL
				SELECT ` + ParentSQL + `
				FROM old_path, LATERAL (SELECT seq, parent_seq FROM message WHERE ` + OwnRowsSQL + ` AND seq = old_path.seq OFFSET 0) m
				WHERE old_path.seq > (SELECT seq FROM fork)
			), nodes AS (
				SELECT seq FROM (TABLE new_path UNION ALL TABLE old_path) path WHERE seq > (SELECT seq FROM fork)
			), hanging AS (
				SELECT note.seq FROM nodes m, LATERAL (` + hangingSQL + `) note
			)
			UPDATE message SET off_branch = NOT off_branch
			WHERE ` + OwnRowsSQL + ` AND seq = ANY (ARRAY(TABLE nodes UNION ALL TABLE hanging))
			RETURNING seq, id, off_branch`
		headSQL = `
			UPDATE chat SET head_seq = @to, branched = true, head_behind = EXISTS (SELECT` + nodesSQL + ` AND seq > @to)
			WHERE tenant = @tenant AND id = @chat
			RETURNING head_behind`
	)
	from, _, err := l.NodeAt(ctx, l.Chat.HeadSeq)
	if err != nil || from == to {
		return move, err
	}
	var (
		batch pgx.Batch
		row   Changed
		off   bool
	)
	args := l.Args(pgx.NamedArgs{"from": from, "to": to})
	batch.Queue(flipSQL, args).Query(postgres.ForEach(func() {
		if off {
			move.Left = append(move.Left, row)
		} else {
			move.Returned = append(move.Returned, row)
		}
	}, &row.Seq, &row.ID, &off))
	batch.Queue(headSQL, args).Query(postgres.ForEach(func() {}, &l.Chat.HeadBehind))
	err = l.Tx.SendBatch(ctx, &batch).Close()
	l.Chat.HeadSeq, l.Chat.Branched = to, true
	for _, rows := range [][]Changed{move.Left, move.Returned} {
		slices.SortFunc(rows, func(a, b Changed) int { return cmp.Compare(a.Seq, b.Seq) })
	}
	return move, err
}

// NameParentsSQL follows the storing of new children of the nodes @parents of a LockedLog. Any child
// that followed one of those by default has siblings now, and so must name it too.
const NameParentsSQL = `
	UPDATE message SET parent_seq = (SELECT max(parent) FROM unnest(@parents::bigint[]) AS parent WHERE parent < message.seq)
	WHERE ` + OwnRowsSQL + ` AND parent_seq IS NULL
	  AND seq = ANY (ARRAY(SELECT ` + nextNodeSQL + ` FROM unnest(@parents::bigint[]) AS m (seq)))`

// Unlink comes before the deletion of a row. Whatever followed it or hung on it goes to its parent.
func (l *LockedLog) Unlink(ctx context.Context, seq int64) error {
	const returnSQL = `
		UPDATE message SET off_branch = false
		WHERE ` + OwnRowsSQL + ` AND seq = ANY (ARRAY(
			SELECT note.seq
			FROM (SELECT seq, parent_seq` + nodesSQL + ` AND seq = @seq AND off_branch OFFSET 0) m, LATERAL (` + hangingSQL + `) note
			WHERE ` + ParentIsOnBranchSQL + `))
		RETURNING seq, id`
	var (
		batch    pgx.Batch
		returned []Changed
	)
	args := l.Args(pgx.NamedArgs{"seq": seq})
	batch.Queue(returnSQL, args).Query(postgres.Into(&returned, pgx.RowToStructByPos[Changed]))
	batch.Queue(unlinkSQL, args)
	if err := l.Tx.SendBatch(ctx, &batch).Close(); err != nil {
		return err
	}
	return l.Record(ctx, domain.OpReturned, returned...)
}

const unlinkSQL = `
	WITH gone AS (
		SELECT seq, parent_seq IS NOT NULL AS named, ` + ParentSQL + ` AS parent, coalesce(` + nextNodeSQL + `, ` + noEndSQL + `) AS next
		FROM message m WHERE ` + OwnRowsSQL + ` AND seq = @seq AND kind = 'message'
	), adopted AS (
		UPDATE message SET parent_seq = (SELECT parent FROM gone)
		WHERE ` + OwnRowsSQL + ` AND seq = ANY (ARRAY(
			SELECT seq FROM message WHERE ` + OwnRowsSQL + ` AND parent_seq = (SELECT seq FROM gone)
			UNION ALL
			SELECT seq FROM message
			WHERE ` + OwnRowsSQL + ` AND parent_seq IS NULL AND seq > (SELECT seq FROM gone WHERE named) AND seq <= (SELECT next FROM gone)))
	)
	UPDATE chat SET head_seq = gone.parent, head_behind = head_behind OR gone.named
	FROM gone WHERE tenant = @tenant AND id = @chat AND coalesce(head_seq, last_seq) = gone.seq`
