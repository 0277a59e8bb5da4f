//go:build eval

package embedding

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"hash/crc32"
	"math"
	"os"
	"path/filepath"
	"strings"
	"sync"
)

// cached keeps the vectors of documents in a file, so that an evaluation can
// rebuild its index without running the model again. Queries are never kept.
//
// The file is a list of records of one size: a text's hash, its vector and a
// checksum. Records are only appended, each in one write, so processes may share it.
type cached struct {
	Embedder
	file       *os.File
	dimensions int

	mu      sync.Mutex
	offsets map[cacheKey]int64
	scanned int64
}

type cacheKey [16]byte

func keyOf(text string) cacheKey {
	sum := sha256.Sum256([]byte(strings.TrimSpace(text)))
	return cacheKey(sum[:len(cacheKey{})])
}

func withCache(model *local) (Embedder, error) {
	dir := os.Getenv("EMBEDDING_CACHE_DIR")
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	name := keyOf(model.id)
	path := filepath.Join(dir, hex.EncodeToString(name[:])+".vectors")
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE|os.O_APPEND, 0o600) //nolint:gosec // The operator names the folder.
	if err != nil {
		return nil, err
	}
	return &cached{Embedder: model, file: file, dimensions: model.dimensions, offsets: map[cacheKey]int64{}}, nil
}

func (c *cached) Close() error {
	return errors.Join(c.Embedder.Close(), c.file.Close())
}

func (c *cached) EmbedDocuments(ctx context.Context, texts []string) ([][]float32, error) {
	vectors := make([][]float32, len(texts))
	var missing []string
	for i, text := range texts {
		if vectors[i] = c.read(keyOf(text)); vectors[i] == nil {
			missing = append(missing, text)
		}
	}
	fresh, err := c.Embedder.EmbedDocuments(ctx, missing)
	if err != nil {
		return nil, err
	}
	for i, text := range texts {
		if vectors[i] != nil {
			continue
		}
		vectors[i], fresh = fresh[0], fresh[1:]
		if err := c.write(keyOf(text), vectors[i]); err != nil {
			return nil, fmt.Errorf("write to EMBEDDING_CACHE_DIR: %w", err)
		}
	}
	return vectors, nil
}

func (c *cached) write(key cacheKey, vector []float32) error {
	record := key[:]
	for _, x := range vector {
		record = binary.LittleEndian.AppendUint32(record, math.Float32bits(x))
	}
	_, err := c.file.Write(binary.LittleEndian.AppendUint32(record, crc32.ChecksumIEEE(record)))
	return err
}

// read returns nil for a text that is not in the file.
func (c *cached) read(key cacheKey) []float32 {
	c.mu.Lock()
	defer c.mu.Unlock()
	record := make([]byte, len(key)+4*c.dimensions+crc32.Size)
	c.scan(record)
	offset, ok := c.offsets[key]
	if !ok {
		return nil
	}
	if _, err := c.file.ReadAt(record, offset); err != nil || !intact(record) {
		return nil
	}
	vector := make([]float32, c.dimensions)
	for i := range vector {
		vector[i] = math.Float32frombits(binary.LittleEndian.Uint32(record[len(key)+4*i:]))
	}
	return vector
}

// scan notes the records that have been appended since it last ran.
func (c *cached) scan(record []byte) {
	for {
		if _, err := c.file.ReadAt(record, c.scanned); err != nil {
			return
		}
		if !intact(record) {
			c.scanned++ // A crash tore this record; look for the start of the next.
			continue
		}
		c.offsets[cacheKey(record)] = c.scanned
		c.scanned += int64(len(record))
	}
}

func intact(record []byte) bool {
	end := len(record) - crc32.Size
	return crc32.ChecksumIEEE(record[:end]) == binary.LittleEndian.Uint32(record[end:])
}
