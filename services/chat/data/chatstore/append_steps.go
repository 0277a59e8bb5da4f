package chatstore

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/threadkeep/threadkeep/internal/postgres"
	access "github.com/threadkeep/threadkeep/services/access/domain"
	"github.com/threadkeep/threadkeep/services/chat/data/chatsql"
	"github.com/threadkeep/threadkeep/services/chat/domain"
)

// appendInSteps is Append under the chat's lock. It is for drafts that may edit messages or start branches, and for a chat that is busy.
func (g *Gateway) appendInSteps(ctx context.Context, tenant access.Tenant, target domain.ChatTarget, in domain.Append) (appended []domain.Appended, err error) {
	target.Restricted = target.Restricted || in.ByUser
	err = g.db.InTx(ctx, string(tenant), func(tx pgx.Tx) error {
		log, err := chatsql.LockLog(ctx, tx, tenant, target)
		if err != nil {
			return err
		}
		steps := appendSteps{LockedLog: log, target: target, in: in}
		appended, err = steps.run(ctx)
		return err
	})
	if err != nil {
		return nil, err
	}
	return appended, g.readBack(ctx, tenant, target, appended, domain.Stored, domain.Repeated, domain.Replaced)
}

type appendSteps struct {
	*chatsql.LockedLog

	target   domain.ChatTarget
	in       domain.Append
	appended []domain.Appended
}

// knownKey is a row of message_key. Content is nil if the message was deleted.
type knownKey struct {
	Place   int
	Seq     int64
	Content []byte
}

func (s *appendSteps) run(ctx context.Context) ([]domain.Appended, error) {
	if err := s.check(ctx); err != nil {
		return nil, err
	}
	if err := s.addPeople(ctx); err != nil {
		return nil, err
	}
	known, err := readKeys(ctx, s.LockedLog, s.in.Drafts)
	if err != nil {
		return nil, err
	}
	var replaced []int
	if s.in.Replace {
		if replaced, err = s.replace(ctx, known); err != nil {
			return nil, err
		}
	}
	for i, draft := range s.in.Drafts {
		// A repeat moves no head, so that a retry changes nothing.
		if draft.ParentSeq == nil || slices.ContainsFunc(known, func(key knownKey) bool { return key.Place == i }) {
			continue
		}
		if err := s.appendUpTo(ctx, i); err != nil {
			return nil, err
		}
		if err := s.moveTo(ctx, *draft.ParentSeq); err != nil {
			return nil, err
		}
	}
	if err := s.appendUpTo(ctx, len(s.in.Drafts)); err != nil {
		return nil, err
	}
	for _, place := range replaced {
		s.appended[place].Outcome = domain.Replaced
	}
	var batch pgx.Batch
	for i, one := range s.appended {
		if one.Outcome != domain.Stored {
			continue
		}
		chatsql.QueuePeople(&batch, s.Tenant, chatsql.Key(chatsql.ChatEntity, s.Chat.ID), s.Chat.UserID, one.Message)
		if refused, err := s.HoldFiles(ctx, one.Message, nil); err != nil {
			return nil, err
		} else if refused != "" {
			return nil, domain.DraftError{Draft: i, Field: "content", Reason: domain.UnknownFile(refused)}
		}
	}
	return s.appended, s.Tx.SendBatch(ctx, &batch).Close()
}

// addPeople gives the drafts their authors, and the mentions in their texts.
func (s *appendSteps) addPeople(ctx context.Context) error {
	people, err := peopleOf(ctx, s.LockedLog)
	if err != nil {
		return err
	}
	s.in.Drafts = slices.Clone(s.in.Drafts)
	for i := range s.in.Drafts {
		d := &s.in.Drafts[i]
		if slices.ContainsFunc(d.Mentions, func(id string) bool { return !slices.Contains(people, id) }) {
			return domain.DraftError{Draft: i, Field: "mentions", Reason: "must name only the chat's user and its participants"}
		}
		if !s.Chat.Shared {
			continue
		}
		if d.Role == domain.RoleUser {
			d.AuthorID = cmp.Or(d.AuthorID, s.target.Binding.UserID, s.Chat.UserID)
		}
		d.Mentions = withMentioned(d.Mentions, *d, people)
	}
	return nil
}

func (s *appendSteps) check(ctx context.Context) error {
	if s.Chat.DeletedByUser {
		return domain.ErrChatNotFound
	}
	if s.in.ReadAtRevision == 0 {
		return nil
	}
	return s.CheckUnchanged(ctx, s.in.ReadAtRevision, domain.OpReplaced, domain.OpLeft)
}

func readKeys(ctx context.Context, log *chatsql.LockedLog, drafts []domain.Draft) ([]knownKey, error) {
	const sql = `
		SELECT wanted.place - 1, k.seq, k.content_hash
		FROM unnest(@hashes::bytea[]) WITH ORDINALITY AS wanted (hash, place),
		LATERAL (SELECT * FROM message_key WHERE tenant = @tenant AND chat_id = @chat AND external_hash = wanted.hash LIMIT 1) k`
	hashes := make([][]byte, len(drafts))
	for i, draft := range drafts {
		hashes[i] = chatsql.Hash(draft.ExternalID)
	}
	rows, _ := log.Tx.Query(ctx, sql, log.Args(pgx.NamedArgs{"hashes": hashes}))
	return pgx.CollectRows(rows, pgx.RowToStructByPos[knownKey])
}

// replace edits the known messages to match their drafts, and returns the places of those that differed.
// A framework saves its whole history each time, so only these are read whole.
func (s *appendSteps) replace(ctx context.Context, known []knownKey) (places []int, err error) {
	outlines := domain.Selection{AllBranches: true, Limit: len(known), FirstChars: 1}
	keys := map[int64]knownKey{}
	for _, key := range known {
		outlines.Seqs, keys[key.Seq] = append(outlines.Seqs, key.Seq), key
	}
	stored, err := selectLocked(ctx, s.LockedLog, outlines)
	if err != nil {
		return nil, err
	}
	for _, outline := range stored {
		key := keys[outline.Seq]
		draft := s.in.Drafts[key.Place]
		if draft.Role != outline.Role || draft.Kind != outline.Kind {
			return nil, domain.ConflictError{Draft: key.Place}
		}
		if err := outline.CheckRevision(draft.IfRevision); err != nil {
			return nil, err
		}
		rest := outline.ReplacedBy(draft)
		rest.Content = outline.Content
		if bytes.Equal(key.Content, chatsql.ContentHash(draft)) && len(domain.ChangesBetween(outline.Draft, rest)) == 0 {
			continue
		}
		if _, err := editLocked(ctx, s.LockedLog, domain.Selection{Seqs: []int64{key.Seq}}, func(chat domain.Chat, d *domain.Draft) error {
			if !s.target.MayChange(chat, *d) {
				return domain.ErrNotAuthor
			}
			*d = d.ReplacedBy(draft)
			return nil
		}); err != nil {
			return nil, err
		}
		places = append(places, key.Place)
	}
	return places, nil
}

// moveTo makes a message the head, for the next draft to follow.
func (s *appendSteps) moveTo(ctx context.Context, parentSeq int64) error {
	node, found, err := s.NodeAt(ctx, parentSeq)
	if err != nil {
		return err
	}
	if !found {
		return domain.DraftError{Draft: len(s.appended), Field: "parentSeq", Reason: "names no message of this chat"}
	}
	if s.in.InTurn {
		s.Chat.ActiveTurn = nil
	}
	return moveHead(ctx, s.LockedLog, node, s.target.Restricted)
}

// appendUpTo stores after the head the drafts that come before a place, and have not been answered.
func (s *appendSteps) appendUpTo(ctx context.Context, end int) error {
	const (
		catchUpSQL = `UPDATE chat SET head_behind = false WHERE tenant = @tenant AND id = @chat AND head_behind`
		stateSQL   = `SELECT coalesce(head_seq, last_seq), last_seq FROM chat WHERE tenant = @tenant AND id = @chat`
	)
	start, before := len(s.appended), s.Chat
	if start == end {
		return nil
	}
	var batch pgx.Batch
	batch.Queue(catchUpSQL, s.Args(nil))
	sent := &appendRequest{target: s.target, drafts: s.in.Drafts[start:end]}
	queueAppends(&batch, s.Tenant, true, sent)
	batch.Queue(stateSQL, s.Args(nil)).Query(postgres.ForEach(func() {}, &s.Chat.HeadSeq, &s.Chat.LastSeq))
	if err := s.Tx.SendBatch(ctx, &batch).Close(); err != nil {
		return err
	}
	answers, err := sent.answers()
	if conflict, ok := errors.AsType[domain.ConflictError](err); ok {
		return domain.ConflictError{Draft: start + conflict.Draft}
	}
	if s.appended = append(s.appended, answers...); err != nil || !before.HeadBehind {
		return err
	}
	return s.nameParent(ctx, before, start)
}

// nameParent ties the rows that were just stored, up to the first node among them, to the head that the chat had before.
func (s *appendSteps) nameParent(ctx context.Context, before domain.Chat, start int) error {
	const (
		// A summary covers nothing that comes back to the branch later.
		linkSQL = `
			UPDATE message SET parent_seq = @parent, covers_seq = CASE WHEN covers_seq > @parent THEN @parent ELSE covers_seq END
			WHERE ` + chatsql.OwnRowsSQL + ` AND seq > @after AND seq <= @through`
		stayBehindSQL = `UPDATE chat SET head_behind = true WHERE tenant = @tenant AND id = @chat`
		siblingsSQL   = `SELECT count(*) FROM message WHERE ` + chatsql.OwnRowsSQL + ` AND parent_seq = @parent AND kind || '' = 'message'`
	)
	args := s.Args(pgx.NamedArgs{"parent": before.HeadSeq, "parents": []int64{before.HeadSeq}, "after": before.LastSeq, "through": s.Chat.LastSeq})
	first := slices.IndexFunc(s.appended[start:], func(one domain.Appended) bool {
		return one.Outcome == domain.Stored && one.Message.Kind == domain.KindMessage
	})
	if s.Chat.HeadBehind = first < 0; first >= 0 {
		args["through"] = s.appended[start+first].Message.Seq
	}
	var (
		batch    pgx.Batch
		siblings int
	)
	batch.Queue(linkSQL, args)
	if s.Chat.HeadBehind {
		batch.Queue(stayBehindSQL, args)
	} else {
		batch.Queue(chatsql.NameParentsSQL, args)
		batch.Queue(siblingsSQL, args).Query(postgres.ForEach(func() {}, &siblings))
	}
	if err := s.Tx.SendBatch(ctx, &batch).Close(); err != nil || siblings <= domain.MaxSiblings {
		return err
	}
	return domain.DraftError{Draft: start + first, Field: "parentSeq", Reason: fmt.Sprintf("names a message that %d others already follow, which is the limit", domain.MaxSiblings)}
}
