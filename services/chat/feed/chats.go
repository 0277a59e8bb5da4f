package feed

import (
	"context"

	"github.com/threadkeep/threadkeep/services/chat/chatlog"
	"github.com/threadkeep/threadkeep/services/chat/domain"
)

// maxPageRemovals bounds the ids of deleted messages in one page of changes.
const maxPageRemovals = 1000

// ChatReader is the SourceReader of chats. A cursor's Revision covers
// deletions and resets, and its Seq covers messages.
type ChatReader struct{ logs *chatlog.Store }

// NewChatReader returns a ChatReader.
func NewChatReader(logs *chatlog.Store) *ChatReader { return &ChatReader{logs: logs} }

// Kind implements SourceReader.
func (*ChatReader) Kind() domain.SourceKind { return domain.SourceChat }

// Changes implements SourceReader.
func (r *ChatReader) Changes(ctx context.Context, query domain.ChangesQuery) ([]domain.Changes, error) {
	reads := make([]domain.LogQuery, len(query.Sources))
	for i, source := range query.Sources {
		reads[i] = domain.LogQuery{
			Target:       domain.ChatTarget{ChatID: source.SourceID},
			DeletedAfter: source.Cursor.Revision,
			DeletedLimit: maxPageRemovals,
			Selections: []domain.Selection{{
				Recallable: true, Ascending: true, AfterSeq: source.Cursor.Seq, Limit: query.MaxItems, MaxBytes: query.MaxBytes,
			}},
		}
	}
	logs, err := r.logs.Read(ctx, query.Tenant, reads)
	if err != nil {
		return nil, err
	}
	pages := make([]domain.Changes, len(logs))
	for i, log := range logs {
		pages[i] = chatChanges(query.Sources[i], reads[i].Selections[0], log)
	}
	return pages, nil
}

func chatChanges(from domain.SourceCursor, selection domain.Selection, log domain.Log) domain.Changes {
	if !log.Found {
		return domain.GoneChanges(domain.SourceChat, from.SourceID)
	}
	chat, cursor := log.Chat, from.Cursor
	page := domain.Changes{
		Source: domain.Source{ID: chat.ID, Kind: domain.SourceChat, AgentID: chat.AgentID, UserID: chat.UserID},
		Next:   domain.Cursor{Revision: chat.Revision, Seq: chat.LastSeq},
	}
	if cursor.Revision > chat.Revision || cursor.Seq > chat.LastSeq {
		page.Ahead, page.Next = true, cursor
		return page
	}
	if cursor.Seq > 0 && cursor.Revision < chat.ResetRevision {
		// The messages were read from the old cursor, so they come with the next page.
		page.Reset, page.More, page.Next.Seq = true, true, 0
		return page
	}

	for _, tombstone := range log.Deleted {
		page.Removed = append(page.Removed, tombstone.MessageID)
	}
	if len(log.Deleted) == maxPageRemovals {
		// Never behind the last reset, which would then be ordered again.
		page.More, page.Next.Revision = true, max(log.Deleted[maxPageRemovals-1].Revision, chat.ResetRevision)
	}
	messages := log.Selected[0]
	for _, m := range messages {
		page.Added = append(page.Added, domain.Item{
			ID: m.ID, Text: m.Content.Text, CreatedAt: m.CreatedAt, Seq: m.Seq, ExternalID: m.ExternalID, Role: m.Role, Name: m.Name,
		})
	}
	if selection.Full(messages) && messages[len(messages)-1].Seq < chat.LastSeq {
		page.More, page.Next.Seq = true, messages[len(messages)-1].Seq
	}
	return page
}
