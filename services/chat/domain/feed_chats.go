package domain

import "context"

// maxPageRemovals bounds the ids of deleted messages in one page of changes.
const maxPageRemovals = 1000

// ChatReader is the SourceReader of chats. A cursor's Revision covers
// deletions and resets, and its Seq covers messages.
type ChatReader struct{ logs *Logs }

// NewChatReader returns a ChatReader.
func NewChatReader(logs *Logs) *ChatReader { return &ChatReader{logs: logs} }

// Kind implements SourceReader.
func (*ChatReader) Kind() SourceKind { return SourceChat }

// Changes implements SourceReader.
func (r *ChatReader) Changes(ctx context.Context, query ChangesQuery) ([]Changes, error) {
	reads := make([]LogQuery, len(query.Sources))
	for i, source := range query.Sources {
		reads[i] = LogQuery{
			Target:       Target{ChatID: source.SourceID},
			DeletedAfter: source.Cursor.Revision,
			DeletedLimit: maxPageRemovals,
			Selections: []Selection{{
				Recallable: true, Ascending: true, AfterSeq: source.Cursor.Seq, Limit: query.MaxItems, MaxBytes: query.MaxBytes,
			}},
		}
	}
	logs, err := r.logs.read(ctx, query.Tenant, reads)
	if err != nil {
		return nil, err
	}
	pages := make([]Changes, len(logs))
	for i, log := range logs {
		pages[i] = chatChanges(query.Sources[i], reads[i].Selections[0], log)
	}
	return pages, nil
}

func chatChanges(from SourceCursor, selection Selection, log Log) Changes {
	if !log.Found {
		return GoneChanges(SourceChat, from.SourceID)
	}
	chat, cursor := log.Chat, from.Cursor
	page := Changes{
		Source: Source{ID: chat.ID, Kind: SourceChat, AgentID: chat.AgentID, UserID: chat.UserID},
		Next:   Cursor{Revision: chat.Revision, Seq: chat.LastSeq},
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
		page.Added = append(page.Added, Item{
			ID: m.ID, Text: m.Content.Text, CreatedAt: m.CreatedAt, Seq: m.Seq, ExternalID: m.ExternalID, Role: m.Role, Name: m.Name,
		})
	}
	if selection.full(messages) && messages[len(messages)-1].Seq < chat.LastSeq {
		page.More, page.Next.Seq = true, messages[len(messages)-1].Seq
	}
	return page
}
