package transfer

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/threadkeep/threadkeep/internal/apperr"
	"github.com/threadkeep/threadkeep/internal/cleantext"
	"github.com/threadkeep/threadkeep/internal/jsonlimit"
	access "github.com/threadkeep/threadkeep/services/access/domain"
	"github.com/threadkeep/threadkeep/services/chat/domain"
)

const (
	// maxRecordBytes leaves room for the longest message with every byte escaped.
	maxRecordBytes = 32 << 20

	// A batch is one transaction. It ends at either limit.
	batchRecords = 1000
	batchBytes   = 2 << 20
)

// Import stores what is new in a file of the export format. It stops at the
// first bad record, naming its line; all that came before is stored by then.
func (t *Transfer) Import(ctx context.Context, caller access.Caller, file io.Reader) (domain.ImportReport, error) {
	if caller.Bound() {
		return domain.ImportReport{}, access.ErrForbidden.Saying("Only a tenant key may import.")
	}
	lines := bufio.NewScanner(file)
	run := &importRun{transfer: t, caller: caller, lines: lines}
	lines.Buffer(make([]byte, 64<<10), maxRecordBytes)

	var failure error
	for failure == nil && lines.Scan() {
		run.line++
		// A body that breaks off yields half a line, which is not the file's fault.
		if failure = lines.Err(); failure == nil {
			failure = run.take(ctx, bytes.TrimSpace(bytes.TrimPrefix(lines.Bytes(), []byte("\uFEFF"))))
		}
	}
	switch {
	case failure != nil:
	case errors.Is(lines.Err(), bufio.ErrTooLong):
		run.line, failure = run.line+1, apperr.Field("body", "has a line longer than 32 MiB")
	case lines.Err() != nil:
		failure = lines.Err()
	case run.open || !run.begun:
		failure = apperr.Field("body", "stops without the record {\"type\":\"end\"}, so the file is incomplete")
	}
	if err := run.drain(ctx); err != nil {
		return run.report, err
	}
	if refusal, ok := errors.AsType[*apperr.Error](failure); ok && refusal.Kind < apperr.Internal {
		return run.report, refusal.Saying("line %d: %s", run.line, refusal.Message)
	}
	return run.report, failure
}

// importRun gathers records into batches, and reads the next while one is being stored.
type importRun struct {
	transfer *Transfer
	caller   access.Caller
	lines    *bufio.Scanner
	// begun is true after the first header, and open between a header and its end.
	begun, open bool
	// chat is the record that messages belong to.
	chat *domain.ChatRecord
	tree *domain.ImportedTree
	// line counts the lines of the file, and entries those since the chat's record.
	line           int
	entries        int64
	batch          []domain.ImportedChat
	records, bytes int

	storing errgroup.Group
	// report belongs to storing while that runs.
	report  domain.ImportReport
	unknown int64
}

func (r *importRun) take(ctx context.Context, line []byte) error {
	if len(line) == 0 {
		return nil
	}
	line = cleantext.JSON(line)
	if len(line) > jsonlimit.SmallBytes {
		// A line that is not JSON gets its message below.
		if _, err := jsonlimit.Check(bytes.NewReader(line), nil); apperr.IsKind(err, apperr.Invalid) {
			return err
		}
	}
	kind, err := recordType(line)
	if err != nil {
		return err
	}
	if !r.open && kind != domain.RecordHeader {
		return apperr.Field("type", "must be %q at the start of a file", domain.RecordHeader)
	}
	switch kind {
	case domain.RecordHeader:
		if r.open {
			return apperr.Field("type", "is a second header, so the file before it is incomplete")
		}
		r.begun, r.open, r.chat = true, true, nil
		return checkHeader(line)
	case domain.RecordEnd:
		r.open = false
		return nil
	case domain.RecordAuthored:
		return nil
	case domain.RecordChat:
		err = r.takeChat(line)
	case domain.RecordMessage, domain.RecordDeleted, domain.RecordStored:
		err = r.takeEntry(kind, line)
	default:
		return r.takeOther(ctx, kind, line)
	}
	if r.records, r.bytes = r.records+1, r.bytes+len(line); err == nil && (r.records >= batchRecords || r.bytes >= batchBytes) {
		return r.flush(ctx)
	}
	return err
}

func (r *importRun) takeChat(line []byte) error {
	record, err := parseChat(r.caller, line)
	if err == nil {
		r.chat, r.tree, r.entries = &record, &domain.ImportedTree{Nodes: map[int64]int64{}}, 0
		r.batch = append(r.batch, domain.ImportedChat{Record: record, Tree: r.tree})
	}
	return err
}

func (r *importRun) takeEntry(kind string, line []byte) error {
	if r.chat == nil {
		return apperr.Field("type", "is %q, but no chat comes before it", kind)
	}
	entry, err := parseEntry(kind, line)
	if err != nil {
		return err
	}
	if id := entry.Message.ChatID; id != "" && id != r.chat.ID {
		return apperr.Field("chatId", "must be the id of the chat before it")
	}
	if len(r.batch) == 0 {
		r.batch = []domain.ImportedChat{{Record: *r.chat, Continued: true, Tree: r.tree}}
	}
	r.entries++
	entry.Place, entry.Line = cmp.Or(entry.Message.Seq, r.entries), r.line
	last := &r.batch[len(r.batch)-1]
	last.Entries = append(last.Entries, entry)
	return nil
}

func (r *importRun) takeOther(ctx context.Context, kind string, line []byte) error {
	if kind == domain.RecordAgent && r.transfer.agents != nil {
		return r.takeAgent(ctx, line)
	}
	if kind == domain.RecordPins {
		var record domain.PinsRecord
		if err := cmp.Or(r.drain(ctx), decodeRecord(line, &record)); err != nil {
			return err
		}
		return r.transfer.pins.Import(ctx, r.caller, record)
	}
	if kind == recordFile && r.transfer.files != nil {
		return r.takeFile(ctx, line)
	}
	slice, tally := r.transfer.facts, &r.report.Facts
	if documents := r.transfer.documents; documents != nil && slices.Contains(documents.RecordTypes(), kind) {
		slice, tally = documents, &r.report.Documents
	}
	if slice == nil || !slices.Contains(slice.RecordTypes(), kind) {
		r.unknown++
		return nil
	}
	if err := r.drain(ctx); err != nil {
		return err
	}
	outcome, err := slice.ImportRecord(ctx, r.caller, line)
	tally.Count(outcome)
	return err
}

// flush starts storing the batch, once the one before it is stored.
func (r *importRun) flush(ctx context.Context) error {
	if err := r.storing.Wait(); err != nil || len(r.batch) == 0 {
		return err
	}
	batch, tenant := r.batch, r.caller.Tenant
	r.batch, r.records, r.bytes = nil, 0, 0
	r.storing.Go(func() error {
		return r.transfer.logs.Write(ctx, tenant, func() error {
			stored, err := r.transfer.store.Import(ctx, tenant, batch)
			r.report.Chats.Add(stored.Chats)
			r.report.Messages.Add(stored.Messages)
			return err
		})
	})
	return nil
}

// drain stores all that has been taken.
func (r *importRun) drain(ctx context.Context) error {
	if err := r.flush(ctx); err != nil {
		return err
	}
	err := r.storing.Wait()
	r.report.Unknown = r.unknown
	return err
}
