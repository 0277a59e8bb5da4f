package transfer

import (
	"context"
	"encoding/json"

	access "github.com/threadkeep/threadkeep/services/access/domain"
	"github.com/threadkeep/threadkeep/services/chat/domain"
)

// exportAuthored writes what the query's user has said in other people's chats, so that an export holds all that an erasure would remove.
func (t *Transfer) exportAuthored(ctx context.Context, caller access.Caller, query domain.ExportQuery, file *json.Encoder) error {
	if query.Filter.UserID == "" || len(query.ExternalIDs) > 0 {
		return nil
	}
	for after := ""; ; {
		chats, err := t.store.JoinedChats(ctx, caller.Tenant, query, after, exportBatch)
		if err != nil || len(chats) == 0 {
			return err
		}
		for _, chat := range chats {
			if err := t.exportAuthoredIn(ctx, caller, chat, query.Filter.UserID, file); err != nil {
				return err
			}
			after = chat.ID
		}
	}
}

func (t *Transfer) exportAuthoredIn(ctx context.Context, caller access.Caller, chat domain.Chat, userID string, file *json.Encoder) error {
	for page, err := range t.logs.Pages(ctx, caller.Tenant, chat.ID, 0, chat.LastSeq) {
		for i := 0; i < len(page) && err == nil; i++ {
			if m := page[i]; m.AuthorID == userID && (!caller.Restricted() || !m.HiddenFromUser()) {
				record := m.Record()
				record.Type, record.TraceID, record.SiblingSeqs = domain.RecordAuthored, "", nil
				err = file.Encode(record)
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}
