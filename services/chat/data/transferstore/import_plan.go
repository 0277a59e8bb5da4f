package transferstore

import (
	"bytes"
	"cmp"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	access "github.com/threadkeep/threadkeep/services/access/domain"
	"github.com/threadkeep/threadkeep/services/chat/data/chatsql"
	"github.com/threadkeep/threadkeep/services/chat/domain"
)

// chatState is the part of a chat's row that an import moves.
type chatState struct {
	lastSeq, clearedSeq, revision int64
	archived                      bool
	// head is the node that ends the current branch. headBehind is true if a newer one may exist.
	head       int64
	headBehind bool
}

// storedKey is a row of message_key.
type storedKey struct {
	messageID [16]byte
	seq       int64
	content   []byte
	alias     bool
}

// importTarget is a chat as a batch finds it, and then leaves it.
type importTarget struct {
	chatState

	id            [16]byte
	agentHash     int32
	record        domain.ChatRecord
	before        chatState
	fresh, locked bool
	keys          map[string]storedKey
	deleted       map[int64]bool
	// seqs finds messages by their own ids, for a file that is back where it was made. It lacks those in the archive.
	seqs      map[[16]byte]int64
	updatedAt time.Time
	// edited is true if a message was deleted or lost text here, rather than before the export.
	edited bool

	// tree is nil while the batch only adds to the end of the newest branch.
	tree *treePlan
	// excluded are the added messages whose memory an edit had turned off.
	excluded []chatsql.Changed

	added int64
	// note is what the first message quotes, if this batch adds that message.
	note *domain.HandoffSource
	// firstAt and lastAt are the earliest and the latest date among the added messages.
	firstAt, lastAt time.Time
}

func newTarget(id [16]byte, record domain.ChatRecord) *importTarget {
	return &importTarget{
		id: id, agentHash: chatsql.AgentHash(record.AgentID), record: record,
		keys: map[string]storedKey{}, deleted: map[int64]bool{}, seqs: map[[16]byte]int64{},
	}
}

// made reports whether a record was exported from this very chat.
func (t *importTarget) made(record domain.ChatRecord) bool {
	return chatsql.Key(chatsql.ChatEntity, record.ID) == t.id
}

// clearedThrough reports whether memory holds no message up to a seq.
func (t *importTarget) clearedThrough(seq int64) bool {
	for seq > t.clearedSeq && t.deleted[seq] {
		seq--
	}
	return seq <= t.clearedSeq
}

// externalKey returns the hash of an entry's external id, or nil.
func externalKey(entry domain.ImportedEntry) []byte {
	if entry.Deleted {
		return entry.ExternalHash
	}
	return chatsql.Hash(entry.Message.ExternalID)
}

// keysOf returns the names under which a chat may know an entry.
func keysOf(entry domain.ImportedEntry) [][]byte {
	names := [][]byte{externalKey(entry), entry.OriginHash, domain.OriginHash(entry.Message.ID)}
	return slices.DeleteFunc(names, func(name []byte) bool { return name == nil })
}

// importPlan is what a batch is to write.
type importPlan struct {
	tenant     access.Tenant
	report     domain.ImportReport
	now        time.Time
	targets    []*importTarget
	messages   chatsql.MessageRows
	keys       keyRows
	origins    keyRows
	tombstones tombstoneRows
	// people holds the statements for authors and mentions.
	people pgx.Batch
	// files holds those for attachments, which run once the branches are settled.
	files pgx.Batch
	// placed is what each record's tree is to become, once the batch is stored.
	placed map[*domain.ImportedTree]domain.ImportedTree
}

func planImport(tenant access.Tenant, chats []domain.ImportedChat, targets []*importTarget) (*importPlan, error) {
	plan := &importPlan{tenant: tenant, now: time.Now(), placed: map[*domain.ImportedTree]domain.ImportedTree{}}
	seen := map[*importTarget]bool{}
	for i, chat := range chats {
		target, outcome := targets[i], domain.Repeated
		switch {
		case target == nil:
			outcome = domain.Deleted
		case target.fresh && !seen[target]:
			outcome = domain.Stored
		}
		if !chat.Continued {
			plan.report.Chats.Count(outcome)
		}
		if target == nil {
			plan.report.Messages.Deleted += int64(len(chat.Entries))
			continue
		}
		if !seen[target] {
			seen[target], plan.targets = true, append(plan.targets, target)
		}
		plan.nameChat(target, chat.Record, outcome == domain.Stored)
		if err := plan.placeAll(target, chat); err != nil {
			return nil, err
		}
		if target.archived && target.lastSeq > target.before.lastSeq {
			return nil, domain.ArchivedError{ChatID: chatsql.PublicID(chatsql.ChatEntity, target.id)}
		}
	}
	return plan, nil
}

// nameChat lets a chat be found by all that a record calls it. The record that makes the chat gives its origin.
func (p *importPlan) nameChat(target *importTarget, record domain.ChatRecord, makes bool) {
	inFile := domain.OriginHash(record.ID)
	for i, name := range [][]byte{chatsql.OrHash(record.OriginHash, inFile), inFile, domain.OriginHash(chatsql.PublicID(chatsql.ChatEntity, target.id))} {
		if name != nil {
			p.origins.add(target.id, name, storedKey{alias: i > 0 || !makes})
		}
	}
}

// place decides what becomes of an entry, and adds its rows if it is new. It also returns the entry's seq here.
func (p *importPlan) place(target *importTarget, record domain.ChatRecord, entry domain.ImportedEntry) (domain.WriteOutcome, int64) {
	m := entry.Message
	var known storedKey
	for _, name := range keysOf(entry) {
		if known = target.keys[string(name)]; known.seq > 0 {
			break
		}
	}
	ownSeq, own := target.seqs[chatsql.Key(chatsql.MessageEntity, m.ID)]
	switch {
	case own:
		// Known by its id and not its seq, which a chat restored from a backup gives out again.
		known = storedKey{seq: ownSeq}
	case known.seq > 0:
		p.addAliases(target, record, entry, known)
	case target.archived && target.made(record) && record.UpdatedAt.Equal(target.updatedAt) && m.Seq > 0 && m.Seq <= target.before.lastSeq:
		// Both end with the same append, so the chat need not be restored to compare ids.
		known = storedKey{seq: m.Seq}
	default:
		outcome := p.add(target, record, entry)
		return outcome, target.lastSeq
	}
	if !target.deleted[known.seq] && len(known.content) > 0 && !entry.Deleted && !bytes.Equal(known.content, chatsql.ContentHash(m.Draft)) {
		return domain.Conflicting, known.seq
	}
	if cmp.Or(m.Seq, known.seq) <= record.ClearedSeq && target.clearedThrough(known.seq-1) {
		target.clearedSeq = max(target.clearedSeq, known.seq)
	}
	if target.deleted[known.seq] {
		return domain.Deleted, known.seq
	}
	return domain.Repeated, known.seq
}

// noContent is the content hash of a key that stands for an id in a file.
var noContent = []byte{}

func (p *importPlan) add(target *importTarget, record domain.ChatRecord, entry domain.ImportedEntry) domain.WriteOutcome {
	m, id := entry.Message, chatsql.NewKey()
	seq := max(m.Seq, target.lastSeq+1)
	if cmp.Or(m.Seq, seq) <= record.ClearedSeq {
		if target.clearedThrough(target.lastSeq) {
			target.clearedSeq = seq
		} else {
			// Clearing up to here would take the chat's own messages out of memory too.
			m.NoMemory = true
		}
	}
	target.lastSeq = seq

	// A summary that was written elsewhere may retell what was deleted or replaced here.
	deleted := entry.Deleted || m.Kind == domain.KindSummary && target.edited
	var content []byte
	if !deleted {
		content = chatsql.ContentHash(m.Draft)
	}
	p.addKey(target, externalKey(entry), storedKey{messageID: id, seq: seq, content: content})
	origin := storedKey{messageID: id, seq: seq, content: noContent}
	p.addKey(target, chatsql.OrHash(entry.OriginHash, domain.OriginHash(m.ID)), origin)
	p.addAliases(target, record, entry, origin)
	if deleted {
		target.revision++
		target.deleted[seq] = true
		p.tombstones.add(target.id, target.revision, seq, id)
		return domain.Deleted
	}

	if m.Seq != 0 && seq != m.Seq {
		// The chat has gone its own way, so the file's seqs mean nothing in it.
		m.ReplyToSeq, m.CoversSeq = 0, 0
	}
	if seq == 1 && record.Handoff != nil {
		target.note = record.Handoff
	}
	m = chatsql.AsStored(domain.Message{Seq: seq}, m.Draft, cmp.Or(m.CreatedAt, p.now))
	if target.attach(&m); m.Excluded {
		target.excluded = append(target.excluded, chatsql.Changed{Seq: seq, ID: id})
	}
	chatsql.QueuePeople(&p.people, p.tenant, target.id, record.UserID, m)
	chatsql.QueueImportedHolds(&p.files, p.tenant, target.id, id, m)
	p.messages.Add(target.id, target.agentHash, id, m)
	if target.added++; target.added == 1 || m.CreatedAt.Before(target.firstAt) {
		target.firstAt = m.CreatedAt
	}
	target.lastAt = later(target.lastAt, m.CreatedAt)
	return domain.Stored
}

// addAliases lets a stored message be found by all that a file calls it, as the file's facts and notes do.
func (p *importPlan) addAliases(target *importTarget, record domain.ChatRecord, entry domain.ImportedEntry, stored storedKey) {
	stored.content, stored.alias = noContent, true
	p.addKey(target, entry.OriginHash, stored)
	p.addKey(target, domain.OriginHash(entry.Message.ID), stored)
	if seq := entry.Message.Seq; seq != 0 && seq != stored.seq && record.ID != "" {
		p.addKey(target, seqHash(record.ID, seq), stored)
	}
}

func (p *importPlan) addKey(target *importTarget, name []byte, stored storedKey) {
	if _, has := target.keys[string(name)]; name != nil && !has {
		target.keys[string(name)] = stored
		p.keys.add(target.id, name, stored)
	}
}

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}
