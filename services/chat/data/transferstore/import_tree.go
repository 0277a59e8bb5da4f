package transferstore

import (
	"cmp"
	"context"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/threadkeep/threadkeep/internal/apperr"
	"github.com/threadkeep/threadkeep/services/chat/data/chatsql"
	"github.com/threadkeep/threadkeep/services/chat/domain"
)

// treePlan is what a batch does to a chat that has branches, or gains some. Its new
// messages are stored off the branch, and then the head moves as in any switch.
type treePlan struct {
	// newest is the newest node, or -1 until the batch has added one.
	newest int64
	// parents are the nodes that new messages name.
	parents []int64
	head    int64
}

// placeAll places the entries of one record. In a file without branches, what is new goes
// after the chat's head. In a file with branches, it goes after its parent in the file.
func (p *importPlan) placeAll(target *importTarget, chat domain.ImportedChat) error {
	tree := *cmp.Or(chat.Tree, &domain.ImportedTree{Nodes: map[int64]int64{}})
	tree.Branched = tree.Branched || chat.Record.HeadSeq != nil
	for _, entry := range chat.Entries {
		if entry.Reference {
			seq, err := target.referenced(entry)
			if err != nil {
				return err
			}
			tree.Nodes[entry.Place] = seq
			continue
		}
		m := &entry.Message
		parent := tree.Last
		if m.ParentSeq != nil {
			var known bool
			if parent, known = tree.Nodes[*m.ParentSeq]; !known && *m.ParentSeq != 0 {
				return apperr.Field("parentSeq", "of line %d names no message before it in its chat", entry.Line)
			}
			tree.Branched = true
		}
		if m.ParentSeq = nil; tree.Branched {
			m.ParentSeq = &parent
		}
		outcome, seq := p.place(target, chat.Record, entry)
		p.report.Messages.Count(outcome)
		tree.Added = tree.Added || outcome == domain.Stored
		if m.Kind == domain.KindMessage {
			// What followed a message that was deleted here follows its parent.
			if outcome != domain.Deleted {
				parent = seq
			}
			tree.Last = parent
		}
		tree.Nodes[entry.Place] = parent
	}
	if tree.Branched && tree.Added {
		head := tree.Last
		if named := chat.Record.HeadSeq; named != nil {
			if node, known := tree.Nodes[*named]; known || *named == 0 {
				head = node
			}
		}
		target.branch().head = head
	}
	if chat.Tree != nil {
		p.placed[chat.Tree] = tree
	}
	return nil
}

// referenced returns the seq of the stored message that an entry names.
func (t *importTarget) referenced(entry domain.ImportedEntry) (int64, error) {
	seq := cmp.Or(t.seqs[chatsql.Key(chatsql.MessageEntity, entry.Message.ID)], t.keys[string(externalKey(entry))].seq)
	switch {
	case t.archived:
		return 0, domain.ArchivedError{ChatID: chatsql.PublicID(chatsql.ChatEntity, t.id)}
	case seq == 0 || t.deleted[seq]:
		return 0, apperr.Field("externalId", "or id of line %d names no message that its chat has", entry.Line)
	}
	return seq, nil
}

func (t *importTarget) branch() *treePlan {
	if t.tree == nil {
		t.tree = &treePlan{newest: t.head, head: t.head}
		if t.headBehind {
			t.tree.newest = -1
		}
	}
	return t.tree
}

// attach ties a new message to its parent, which is the head unless it names one.
func (t *importTarget) attach(m *domain.Message) {
	if m.ParentSeq == nil && t.tree == nil && !t.headBehind {
		if m.Kind == domain.KindMessage {
			t.head = m.Seq
		}
		return
	}
	tree := t.branch()
	parent := *cmp.Or(m.ParentSeq, &tree.head)
	m.OffBranch, m.ParentSeq = true, nil
	if parent != tree.newest {
		// A summary covers nothing that comes back to the branch later.
		m.ParentSeq, m.CoversSeq = &parent, min(m.CoversSeq, parent)
	}
	if m.Kind == domain.KindMessage {
		if m.ParentSeq != nil {
			tree.parents = append(tree.parents, parent)
		}
		tree.newest, tree.head = m.Seq, m.Seq
	}
}

// settleTrees gives each chat with branches its current one, and records which new messages memory must leave out.
func (p *importPlan) settleTrees(ctx context.Context, tx pgx.Tx) error {
	for _, target := range p.targets {
		if target.tree == nil && target.excluded == nil {
			continue
		}
		log, err := chatsql.LockLog(ctx, tx, p.tenant, domain.ChatTarget{ChatID: chatsql.PublicID(chatsql.ChatEntity, target.id)})
		if err == nil {
			err = log.Record(ctx, domain.OpExcluded, target.excluded...)
		}
		if err == nil && target.tree != nil {
			err = settleTree(ctx, log, target)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func settleTree(ctx context.Context, log *chatsql.LockedLog, target *importTarget) error {
	const (
		addedSQL = chatsql.OwnRowsSQL + ` AND seq > @before AND off_branch`
		// A note that hangs on a message of the current branch is on it already.
		notesSQL = `
			UPDATE message SET off_branch = false
			WHERE ` + chatsql.OwnRowsSQL + ` AND seq = ANY (ARRAY(
				SELECT m.seq FROM (SELECT seq, parent_seq FROM message WHERE ` + addedSQL + ` AND kind <> 'message' OFFSET 0) m
				WHERE ` + chatsql.ParentIsOnBranchSQL + `))`
		behindSQL = `UPDATE chat SET branched = true, head_behind = true WHERE tenant = @tenant AND id = @chat`
	)
	args := log.Args(pgx.NamedArgs{"before": target.before.lastSeq, "parents": target.tree.parents})
	var batch pgx.Batch
	batch.Queue(chatsql.NameParentsSQL, args)
	batch.Queue(notesSQL, args)
	batch.Queue(behindSQL, args)
	if err := log.Tx.SendBatch(ctx, &batch).Close(); err != nil {
		return err
	}
	move, err := log.MoveHead(ctx, target.tree.head)
	if err != nil {
		return err
	}
	rows, _ := log.Tx.Query(ctx, `SELECT seq, id FROM message WHERE `+addedSQL+` ORDER BY seq`, args)
	left, err := pgx.CollectRows(rows, pgx.RowToStructByPos[chatsql.Changed])
	if err != nil {
		return err
	}
	isAdded := func(m chatsql.Changed) bool { return m.Seq > target.before.lastSeq }
	if err := log.Record(ctx, domain.OpLeft, slices.Concat(slices.DeleteFunc(move.Left, isAdded), left)...); err != nil {
		return err
	}
	return log.Record(ctx, domain.OpReturned, slices.DeleteFunc(move.Returned, isAdded)...)
}
