package feed

import (
	"context"
	"slices"

	access "github.com/threadkeep/threadkeep/services/access/domain"
	"github.com/threadkeep/threadkeep/services/chat/chatlog"
	"github.com/threadkeep/threadkeep/services/chat/domain"
)

// maxPageChanges bounds the changes to stored messages that one page takes in.
const maxPageChanges = 1000

// ChatReader is the SourceReader of chats. A cursor's Seq covers new
// messages, and its Revision covers resets and all that happens to older ones.
type ChatReader struct{ logs *chatlog.Store }

// NewChatReader returns a ChatReader.
func NewChatReader(logs *chatlog.Store) *ChatReader { return &ChatReader{logs: logs} }

// Kind implements SourceReader.
func (*ChatReader) Kind() domain.SourceKind { return domain.SourceChat }

// Changes implements SourceReader.
func (r *ChatReader) Changes(ctx context.Context, query domain.ChangesQuery) ([]domain.Changes, error) {
	limits := domain.Selection{Recallable: true, Events: true, Ascending: true, Limit: query.MaxItems, MaxBytes: query.MaxBytes}
	reads := make([]domain.LogQuery, len(query.Sources))
	for i, source := range query.Sources {
		newer := limits
		newer.AfterSeq = source.Cursor.Seq
		reads[i] = domain.LogQuery{
			Target: domain.ChatTarget{ChatID: source.SourceID}, Selections: []domain.Selection{newer},
			ChangedAfter: source.Cursor.Revision, ChangeLimit: maxPageChanges,
		}
	}
	logs, err := r.logs.Read(ctx, query.Tenant, reads)
	if err != nil {
		return nil, err
	}
	pages := make([]domain.Changes, len(logs))
	for i, log := range logs {
		page := chatPage{ChatReader: r, tenant: query.Tenant, limits: limits, from: query.Sources[i], log: log}
		if err := page.fill(ctx); err != nil {
			return nil, err
		}
		pages[i] = page.changes
	}
	return pages, nil
}

// chatPage makes one chat's page of changes.
type chatPage struct {
	*ChatReader

	tenant  access.Tenant
	limits  domain.Selection
	from    domain.SourceCursor
	log     domain.Log
	changes domain.Changes
}

func (p *chatPage) fill(ctx context.Context) error {
	if !p.log.Found {
		p.changes = domain.GoneChanges(domain.SourceChat, p.from.SourceID)
		return nil
	}
	chat, cursor, page := p.log.Chat, p.from.Cursor, &p.changes
	page.Source = domain.Source{ID: chat.ID, Kind: domain.SourceChat, AgentID: chat.AgentID, UserID: chat.MemoryOwner().UserID}
	page.Next = domain.Cursor{Revision: chat.Revision, Seq: chat.LastSeq}
	if cursor.Revision > chat.Revision || cursor.Seq > chat.LastSeq {
		page.Ahead, page.Next = true, cursor
		return nil
	}
	if cursor != (domain.Cursor{}) && cursor.Revision < chat.ResetRevision {
		// The messages were read from the old cursor, and may now be another user's, so they come with the next page.
		page.Reset, page.More, page.Next.Seq = true, true, 0
		return nil
	}
	if err := p.addChanged(ctx); err != nil {
		return err
	}
	// Never behind the last reset, which would then be ordered again.
	page.Next.Revision = max(page.Next.Revision, chat.ResetRevision)

	messages := p.log.Selected[0]
	p.add(messages)
	if p.limits.Full(messages) && messages[len(messages)-1].Seq < chat.LastSeq {
		page.More, page.Next.Seq = true, messages[len(messages)-1].Seq
	}
	return nil
}

// addChanged drops and reads again the messages that changed after the index had passed them.
// What it reads may be newer than the change, which does no harm: the newer change follows.
func (p *chatPage) addChanged(ctx context.Context) error {
	changes, page := p.log.Changes, &p.changes
	if len(changes) == maxPageChanges {
		page.More, page.Next.Revision = true, changes[len(changes)-1].Revision
	}
	endBefore := func(i int) { changes, page.Next.Revision = changes[:i], changes[i].Revision-1 }
	wanted := func(change domain.MessageChange) bool { return change.Op.Adds() && change.Seq <= p.from.Cursor.Seq }

	again := p.limits
	for i, change := range changes {
		if !wanted(change) {
			continue
		}
		// A reply that is saved as it streams is embedded when it pauses, and not for every token.
		later := (change.Op == domain.OpGrew || change.Op == domain.OpEdited) && change.Age < domain.QuietTime
		// With the seqs in order, a selection that its limits cut short still answers the first changes.
		if later || len(again.Seqs) > 0 && change.Seq < again.Seqs[len(again.Seqs)-1] {
			page.Later, page.More = later, !later
			endBefore(i)
			break
		}
		again.Seqs = append(again.Seqs, change.Seq)
	}
	if len(again.Seqs) > 0 {
		logs, err := p.logs.Read(ctx, p.tenant, []domain.LogQuery{{Target: domain.ChatTarget{ChatID: p.from.SourceID}, Selections: []domain.Selection{again}}})
		if err != nil {
			return err
		}
		messages := slices.Concat(logs[0].Selected...)
		p.add(messages)
		if again.Full(messages) {
			if i := slices.IndexFunc(changes, func(c domain.MessageChange) bool { return wanted(c) && c.Seq > messages[len(messages)-1].Seq }); i >= 0 {
				page.More = true
				endBefore(i)
			}
		}
	}
	for _, change := range changes {
		if change.Op.Hides() {
			page.Removed = append(page.Removed, change.MessageID)
		}
	}
	return nil
}

func (p *chatPage) add(messages []domain.Message) {
	for _, m := range messages {
		p.changes.Added = append(p.changes.Added, domain.Item{
			ID: m.ID, Text: m.Content.IndexedText(), CreatedAt: m.CreatedAt, Seq: m.Seq, ExternalID: m.ExternalID, Role: m.Role, Name: p.log.Chat.SpeakerOf(m.Draft),
			Event: m.Kind == domain.KindEvent, Metadata: m.Metadata,
		})
	}
}
