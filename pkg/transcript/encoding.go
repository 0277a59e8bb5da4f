package transcript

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

// decodeText undoes compression, UTF-16 and a byte-order mark, going by the first bytes.
func decodeText(input io.Reader) (*bufio.Reader, error) {
	text, err := decompress(bufio.NewReaderSize(input, readBuffer))
	if err != nil {
		return nil, err
	}
	head := peek(text, 16)
	fromUTF16 := func(order unicode.Endianness) *bufio.Reader {
		return bufio.NewReaderSize(transform.NewReader(text, unicode.UTF16(order, unicode.UseBOM).NewDecoder()), readBuffer)
	}
	switch {
	case bytes.HasPrefix(head, []byte("SQLite format 3")):
		return nil, errSQLite
	case bytes.HasPrefix(head, []byte("\xff\xfe\x00\x00")), bytes.HasPrefix(head, []byte("\x00\x00")):
		return nil, errors.New("the file is UTF-32 or not text; save it as UTF-8")
	// JSON starts with an ASCII character, so without a mark one of the first two bytes is zero.
	case bytes.HasPrefix(head, []byte("\xff\xfe")), len(head) > 1 && head[1] == 0:
		return fromUTF16(unicode.LittleEndian), nil
	case bytes.HasPrefix(head, []byte("\xfe\xff")), len(head) > 1 && head[0] == 0:
		return fromUTF16(unicode.BigEndian), nil
	case bytes.HasPrefix(head, []byte(byteOrderMark)):
		_, err = text.Discard(len(byteOrderMark))
	}
	return text, err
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
