package reader

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"errors"
	"io"

	"github.com/klauspost/compress/zstd"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	readBuffer = 64 << 10
	// maxZstdWindow keeps a hostile frame from claiming the machine's memory.
	maxZstdWindow = 128 << 20
)

var errSQLite = errors.New("this is an SQLite database. For OpenClaw, pipe its events in: " +
	`sqlite3 FILE "SELECT event_json FROM transcript_events ORDER BY session_id, seq" | threadkeep import - --agent AGENT`)

// decodeText undoes compression, and reads UTF-8 unless a byte-order mark says otherwise.
func decodeText(input io.Reader) (*bufio.Reader, error) {
	plain, err := decompress(bufio.NewReaderSize(input, readBuffer))
	if err != nil {
		return nil, err
	}
	if bytes.HasPrefix(peek(plain, 16), []byte("SQLite format 3")) {
		return nil, errSQLite
	}
	return bufio.NewReaderSize(transform.NewReader(plain, unicode.BOMOverride(transform.Nop)), readBuffer), nil
}

const byteOrderMark = "\ufeff"

func decompress(input *bufio.Reader) (*bufio.Reader, error) {
	var (
		plain io.Reader
		err   error
	)
	switch head := peek(input, 4); {
	case bytes.HasPrefix(head, []byte("\x1f\x8b")):
		plain, err = gzip.NewReader(input)
	case bytes.Equal(head, []byte("\x28\xb5\x2f\xfd")):
		// With one worker the decoder starts no goroutine, and so needs no closing.
		plain, err = zstd.NewReader(input, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxZstdWindow))
	default:
		return input, nil
	}
	if err != nil {
		return nil, err
	}
	return bufio.NewReaderSize(plain, readBuffer), nil
}

// peek returns fewer bytes for a short input. A read error comes again with the next read.
func peek(input *bufio.Reader, count int) []byte {
	head, _ := input.Peek(count)
	return head
}
