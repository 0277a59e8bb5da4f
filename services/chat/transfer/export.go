package transfer

import (
	"cmp"
	"context"
	"encoding/json"
	"io"

	access "github.com/threadkeep/threadkeep/services/access/domain"
	"github.com/threadkeep/threadkeep/services/chat/chatlog"
	"github.com/threadkeep/threadkeep/services/chat/domain"
)

// exportBatch is how many chats share a round trip, each with the first page of its log.
// A page holds at least one message, so this also bounds an export's memory.
const exportBatch = 8

// Export writes all that a query selects. A chat's
// log is cut where it stood when the export reached it. Without its end record,
// the output is incomplete.
func (t *Transfer) Export(ctx context.Context, caller access.Caller, query domain.ExportQuery, out io.Writer) (err error) {
	if query.Filter, err = caller.Filter(query.Filter.AgentID, query.Filter.UserID); err != nil {
		return err
	}
	query.Restricted = caller.Restricted()
	file := json.NewEncoder(out)
	file.SetEscapeHTML(false)
	if err := file.Encode(domain.Header()); err != nil {
		return err
	}
	if err := t.exportAgents(ctx, caller, query, file); err != nil {
		return err
	}
	if err := t.exportFiles(ctx, caller, query, file); err != nil {
		return err
	}
	var pinning []string
	for after := ""; ; {
		chats, err := t.store.ExportChats(ctx, caller.Tenant, query, after, exportBatch)
		if err != nil {
			return err
		}
		if len(chats) == 0 {
			break
		}
		if err := t.exportChats(ctx, caller, chats, file); err != nil {
			return err
		}
		for _, exported := range chats {
			if after = exported.Chat.ID; len(exported.Chat.Pins) > 0 {
				pinning = append(pinning, after)
			}
		}
	}
	if err := t.exportAuthored(ctx, caller, query, file); err != nil {
		return err
	}
	for _, slice := range []domain.FactRecords{t.facts, t.documents} {
		if slice == nil || len(query.ExternalIDs) > 0 {
			continue
		}
		if err := slice.ExportRecords(ctx, caller, query.Filter, func(record json.RawMessage) error { return file.Encode(record) }); err != nil {
			return err
		}
	}
	if err := t.exportPins(ctx, caller, pinning, file); err != nil {
		return err
	}
	return file.Encode(domain.MarkerRecord{Type: domain.RecordEnd})
}

func (t *Transfer) exportPins(ctx context.Context, caller access.Caller, chatIDs []string, file *json.Encoder) error {
	for _, id := range chatIDs {
		record, err := t.pins.Record(ctx, caller, id)
		if err == nil && len(record.Pins) > 0 {
			err = file.Encode(record)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (t *Transfer) exportChats(ctx context.Context, caller access.Caller, chats []domain.ExportedChat, file *json.Encoder) error {
	queries := make([]domain.LogQuery, len(chats))
	for i, exported := range chats {
		opening := chatlog.Page(0)
		opening.BeforeSeq, opening.MaxBytes = exported.Chat.LastSeq+1, opening.MaxBytes/4
		queries[i] = domain.LogQuery{Target: domain.ChatTarget{ChatID: exported.Chat.ID}, Selections: []domain.Selection{opening}}
	}
	logs, err := t.logs.Read(ctx, caller.Tenant, queries)
	if err != nil {
		return err
	}
	for i, log := range logs {
		if log.Found {
			if err := t.exportChat(ctx, caller, chats[i], log.Selected[0], file); err != nil {
				return err
			}
		}
	}
	return nil
}

// exportChat writes a chat, then its messages and tombstones in the order of their seqs.
func (t *Transfer) exportChat(ctx context.Context, caller access.Caller, exported domain.ExportedChat, opening []domain.Message, file *json.Encoder) error {
	chat, deleted := exported.Chat, exported.Deleted
	record := chat.Record()
	record.Participants = exported.Participants
	if record.Handoff = exported.Handoff; chat.ExternalID == "" {
		record.OriginHash = exported.OriginHash
	}
	if err := file.Encode(record); err != nil {
		return err
	}
	writeDeleted := func(beforeSeq int64) (err error) {
		for ; err == nil && len(deleted) > 0 && deleted[0].Seq < beforeSeq; deleted = deleted[1:] {
			err = file.Encode(deleted[0])
		}
		return err
	}
	hidden := hiddenNodes{parents: map[int64]int64{}}
	writePage := func(page []domain.Message) error {
		if caller.Restricted() {
			page = hidden.leaveOut(page)
		}
		records, err := t.recordsOf(ctx, caller, exported, page)
		for i := 0; i < len(records) && err == nil; i++ {
			if err = writeDeleted(records[i].Seq); err == nil {
				err = file.Encode(records[i])
			}
		}
		return err
	}

	if err := writePage(opening); err != nil {
		return err
	}
	if len(opening) > 0 {
		for page, err := range t.logs.Pages(ctx, caller.Tenant, chat.ID, opening[len(opening)-1].Seq, chat.LastSeq) {
			if err == nil {
				err = writePage(page)
			}
			if err != nil {
				return err
			}
		}
	}
	return writeDeleted(chat.LastSeq + 1)
}

// hiddenNodes takes out of a chat's pages what a restricted key may not see, and keeps the rest one tree.
type hiddenNodes struct {
	// parents maps each hidden message to the shown one that it follows.
	parents map[int64]int64
	// last is the latest message of the kind KindMessage, and lastShown the latest such that is not hidden.
	last, lastShown int64
}

func (h *hiddenNodes) leaveOut(page []domain.Message) (shown []domain.Message) {
	for _, m := range page {
		parent := *cmp.Or(m.ParentSeq, &h.last)
		if earlier, hidden := h.parents[parent]; hidden {
			parent = earlier
		}
		if m.ParentSeq != nil || parent != h.lastShown {
			m.ParentSeq = &parent
		}
		if !m.HiddenFromUser() {
			shown = append(shown, m)
		}
		if m.Kind != domain.KindMessage {
			continue
		}
		if h.last = m.Seq; m.HiddenFromUser() {
			h.parents[m.Seq] = parent
		} else {
			h.lastShown = m.Seq
		}
	}
	return shown
}

// recordsOf returns the records of a page of messages, each with its origin.
func (t *Transfer) recordsOf(ctx context.Context, caller access.Caller, exported domain.ExportedChat, page []domain.Message) (records []domain.MessageRecord, err error) {
	var unnamed []int64
	for _, m := range page {
		if caller.Bound() {
			m.TraceID = ""
		}
		m.SiblingSeqs = nil
		record := m.Record()
		if m.ExternalID == "" {
			record.OriginHash, unnamed = domain.OriginHash(m.ID), append(unnamed, m.Seq)
		}
		records = append(records, record)
	}
	if !exported.Imported || len(unnamed) == 0 {
		return records, nil
	}
	origins, err := t.store.Origins(ctx, caller.Tenant, exported.Chat.ID, unnamed)
	for i := range records {
		if origin, imported := origins[records[i].Seq]; imported {
			records[i].OriginHash = origin
		}
	}
	return records, err
}
