package bucket

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"sync"

	"github.com/klauspost/compress/zstd"

	"github.com/threadkeep/threadkeep/services/chat/domain"
)

// An object is a file in the export format, cut into Zstandard frames: the
// header and the chat, a block for each page of messages, and the end. `zstd -d`
// reads it whole, and a page of a long chat costs one small ranged read.

var (
	// The options are constants, so neither constructor fails.
	compressor = sync.OnceValue(func() *zstd.Encoder {
		encoder, _ := zstd.NewWriter(nil, zstd.WithEncoderConcurrency(2), zstd.WithWindowSize(1<<20), zstd.WithLowerEncoderMem(true))
		return encoder
	})
	decompressor = sync.OnceValue(func() *zstd.Decoder {
		decoder, _ := zstd.NewReader(nil, zstd.WithDecoderConcurrency(2))
		return decoder
	})
)

func encodeFrame[Record any](records ...Record) ([]byte, error) {
	var lines bytes.Buffer
	encoder := json.NewEncoder(&lines)
	encoder.SetEscapeHTML(false)
	for _, record := range records {
		if err := encoder.Encode(record); err != nil {
			return nil, err
		}
	}
	return compressor().EncodeAll(lines.Bytes(), nil), nil
}

// writeObject hands each frame to write, and returns where the blocks lie.
func writeObject(chat domain.ChatRecord, pages domain.Pages, write func(frame []byte) error) ([]domain.Block, error) {
	var offset int64
	emit := func(frame []byte, err error) error {
		if offset += int64(len(frame)); err != nil {
			return err
		}
		return write(frame)
	}
	if err := emit(encodeFrame[any](domain.Header(), chat)); err != nil {
		return nil, err
	}
	var blocks []domain.Block
	for page, err := range pages {
		if err != nil {
			return nil, err
		}
		block, frame, err := encodeBlock(page, offset)
		if err := emit(frame, err); err != nil {
			return nil, err
		}
		blocks = append(blocks, block)
	}
	return blocks, emit(encodeFrame(domain.MarkerRecord{Type: domain.RecordEnd}))
}

func encodeBlock(page []domain.Message, offset int64) (domain.Block, []byte, error) {
	block := domain.Block{Offset: offset, Messages: len(page), FirstSeq: page[0].Seq, LastSeq: page[len(page)-1].Seq, LeastID: page[0].ID}
	records := make([]domain.MessageRecord, len(page))
	for i, m := range page {
		records[i] = m.Record()
		block.LeastID, block.GreatestID = min(block.LeastID, m.ID), max(block.GreatestID, m.ID)
	}
	frame, err := encodeFrame(records...)
	sum := sha256.Sum256(frame)
	block.Length, block.SHA256 = int64(len(frame)), sum[:]
	return block, frame, err
}

// decodeBlock's errors continue the words "object so-and-so".
func decodeBlock(block domain.Block, frame []byte) ([]domain.Message, error) {
	if sum := sha256.Sum256(frame); !bytes.Equal(sum[:], block.SHA256) {
		return nil, errors.New("does not match its checksum")
	}
	lines, err := decompressor().DecodeAll(frame, nil)
	if err != nil {
		return nil, fmt.Errorf("does not decompress: %w", err)
	}
	messages := make([]domain.Message, 0, block.Messages)
	for line := range bytes.Lines(lines) {
		var record domain.MessageRecord
		if err := json.Unmarshal(line, &record); err != nil {
			return nil, fmt.Errorf("holds a bad record: %w", err)
		}
		messages = append(messages, record.Message())
	}
	if len(messages) != block.Messages {
		return nil, fmt.Errorf("holds %d messages in a block of %d", len(messages), block.Messages)
	}
	return messages, nil
}
