package postgres

import (
	"bytes"
	"cmp"
	"slices"
	"time"

	"github.com/threadkeep/threadkeep/services/chat/domain"
)

// chatState is the part of a chat's row that an import moves.
type chatState struct {
	lastSeq, clearedSeq, revision int64
	archived                      bool
}

// storedKey is a row of message_key.
type storedKey struct {
	messageID [16]byte
	seq       int64
	content   []byte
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
	// edited is true if a message was deleted here, rather than before the export.
	edited bool

	added int64
	// firstAt and lastAt are the earliest and the latest date among the added messages.
	firstAt, lastAt time.Time
}

func newTarget(id [16]byte, record domain.ChatRecord) *importTarget {
	return &importTarget{id: id, agentHash: agentHash(record.AgentID), record: record, keys: map[string]storedKey{}, deleted: map[int64]bool{}}
}

// externalKey returns the hash of an entry's external id, or nil.
func externalKey(entry domain.ImportedEntry) []byte {
	if entry.Deleted {
		return entry.ExternalHash
	}
	return hash(entry.Message.ExternalID)
}

// keysOf returns the names under which a chat may know an entry.
func keysOf(entry domain.ImportedEntry) [][]byte {
	return slices.DeleteFunc([][]byte{externalKey(entry), originHash(entry.Message.ID)}, func(name []byte) bool { return name == nil })
}

// importPlan is what a batch is to write.
type importPlan struct {
	report     domain.ImportReport
	now        time.Time
	targets    []*importTarget
	messages   messageRows
	keys       keyRows
	tombstones tombstoneRows
}

func planImport(chats []domain.ImportedChat, targets []*importTarget) (*importPlan, error) {
	plan := &importPlan{now: time.Now()}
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
		for _, entry := range chat.Entries {
			plan.report.Messages.Count(plan.place(target, chat.Record, entry))
		}
		target.clearedSeq = max(target.clearedSeq, min(chat.Record.ClearedSeq, target.lastSeq))
		if target.archived && target.lastSeq > target.before.lastSeq {
			return nil, domain.ArchivedError{ChatID: publicID(chatEntity, target.id)}
		}
	}
	return plan, nil
}

// place decides what becomes of an entry, and adds its rows if it is new.
func (p *importPlan) place(target *importTarget, record domain.ChatRecord, entry domain.ImportedEntry) domain.Outcome {
	m := entry.Message
	external, origin := externalKey(entry), originHash(m.ID)
	known, found := target.keys[string(external)]
	switch {
	case key(chatEntity, record.ID) == target.id && m.Seq > 0 && m.Seq <= target.before.lastSeq:
		// The file is back where it was made, and the chat has had this seq.
		known = storedKey{seq: m.Seq}
	case found:
		p.addKey(target, origin, storedKey{known.messageID, known.seq, noContent})
	default:
		if known, found = target.keys[string(origin)]; !found {
			return p.add(target, record, entry)
		}
	}
	switch {
	case target.deleted[known.seq]:
		return domain.Deleted
	case len(known.content) > 0 && !entry.Deleted && !bytes.Equal(known.content, contentHash(m.Draft)):
		return domain.Conflicting
	default:
		return domain.Repeated
	}
}

// noContent is the content hash of a key that stands for an id in a file.
var noContent = []byte{}

func (p *importPlan) add(target *importTarget, record domain.ChatRecord, entry domain.ImportedEntry) domain.Outcome {
	m, id := entry.Message, newKey()
	if m.Kind == domain.KindSummary && target.edited {
		// It was written elsewhere, and may retell what was deleted here.
		return domain.Deleted
	}
	target.lastSeq = max(m.Seq, target.lastSeq+1)
	seq := target.lastSeq
	p.addKey(target, externalKey(entry), storedKey{id, seq, contentHash(m.Draft)})
	p.addKey(target, originHash(m.ID), storedKey{id, seq, noContent})
	if entry.Deleted {
		target.revision++
		target.deleted[seq] = true
		p.tombstones.add(target.id, target.revision, seq, id)
		return domain.Deleted
	}

	if m.Seq != 0 && seq != m.Seq {
		// The chat has gone its own way, so the file's seqs mean nothing in it.
		m.NoMemory = m.NoMemory || m.Seq <= record.ClearedSeq
		m.ReplyToSeq, m.CoversSeq = 0, 0
	}
	m = asStored(domain.Message{Seq: seq}, m.Draft, cmp.Or(m.CreatedAt, p.now))
	p.messages.add(target.id, target.agentHash, id, seq, m.Draft)
	if target.added++; target.added == 1 || m.CreatedAt.Before(target.firstAt) {
		target.firstAt = m.CreatedAt
	}
	target.lastAt = later(target.lastAt, m.CreatedAt)
	return domain.Stored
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
