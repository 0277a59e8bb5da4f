package transfer

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"

	"github.com/threadkeep/threadkeep/internal/apperr"
	access "github.com/threadkeep/threadkeep/services/access/domain"
	"github.com/threadkeep/threadkeep/services/chat/domain"
	file "github.com/threadkeep/threadkeep/services/file/domain"
)

// A file is one record, and then as many records of data as hold its size. Files come before the messages that hold them.
const (
	recordFile     = "file"
	recordFileData = "file_data"
	fileDataBytes  = 384 << 10
)

type fileRecord struct {
	Type string `json:"type"`
	file.File
}

type fileDataRecord struct {
	Type string `json:"type"`
	Data []byte `json:"data"`
}

func (t *Transfer) exportFiles(ctx context.Context, caller access.Caller, query domain.ExportQuery, out *json.Encoder) error {
	if t.files == nil || len(query.ExternalIDs) > 0 {
		return nil
	}
	return t.files.Export(ctx, caller, query.Filter, func(f file.File, content io.Reader) error {
		err := out.Encode(fileRecord{Type: recordFile, File: f})
		piece := make([]byte, min(f.Size, fileDataBytes))
		for left := f.Size; left > 0 && err == nil; left -= fileDataBytes {
			piece = piece[:min(left, fileDataBytes)]
			if _, err = io.ReadFull(content, piece); err == nil {
				err = out.Encode(fileDataRecord{Type: recordFileData, Data: piece})
			}
		}
		return err
	})
}

func (r *importRun) takeFile(ctx context.Context, line []byte) error {
	var record fileRecord
	if err := cmp.Or(r.drain(ctx), decodeRecord(line, &record), domain.NormalizeTime("createdAt", &record.CreatedAt)); err != nil {
		return err
	}
	data := &fileData{lines: r.lines, line: &r.line, left: record.Size}
	switch stored, err := r.transfer.files.Import(ctx, r.caller, record.File, data); {
	case errors.Is(err, file.ErrNotFound):
		r.report.Files.Count(domain.Deleted)
	case err != nil:
		return err
	case stored:
		r.report.Files.Count(domain.Stored)
	default:
		r.report.Files.Count(domain.Repeated)
	}
	_, err := io.Copy(io.Discard, data)
	return err
}

// fileData reads a file's bytes from the lines that follow its record.
type fileData struct {
	lines *bufio.Scanner
	line  *int
	left  int64
	piece []byte
}

func (d *fileData) Read(into []byte) (int, error) {
	if len(d.piece) == 0 {
		if d.left <= 0 {
			return 0, io.EOF
		}
		var record fileDataRecord
		if *d.line++; !d.lines.Scan() || json.Unmarshal(d.lines.Bytes(), &record) != nil || record.Type != recordFileData || len(record.Data) == 0 {
			return 0, cmp.Or[error](d.lines.Err(), apperr.Field("type", "must be %q, with more of the file's data", recordFileData))
		}
		d.piece, d.left = record.Data, d.left-int64(len(record.Data))
	}
	n := copy(into, d.piece)
	d.piece = d.piece[n:]
	return n, nil
}
