package tracing

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"sync"
	"time"

	"github.com/threadkeep/threadkeep/services/orchestrator/domain"
)

// File is a [Sink] and a domain.ITraceStoreGateway on a file with one record a
// line. When the file is full it becomes <path>.1, replacing the one before.
// One process at a time may use it.
type File struct {
	path     string
	maxBytes int64

	mu sync.Mutex
}

// NewFile returns a store whose two files together stay within maxBytes.
func NewFile(path string, maxBytes int64) *File { return &File{path: path, maxBytes: maxBytes / 2} }

func (f *File) previous() string { return f.path + ".1" }

// Write implements [Sink].
func (f *File) Write(_ context.Context, batch []Record) error {
	var lines []byte
	for _, record := range batch {
		lines = append(append(lines, encodeJSON(record)...), '\n')
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if info, err := os.Stat(f.path); err == nil && info.Size()+int64(len(lines)) > f.maxBytes {
		if err := os.Rename(f.path, f.previous()); err != nil {
			return err
		}
	}
	file, err := os.OpenFile(f.path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	_, err = file.Write(lines)
	return errors.Join(err, file.Close())
}

// Lag implements domain.ITraceStoreGateway.
func (f *File) Lag() time.Duration { return 2 * FlushPause }

// Purge implements domain.ITraceStoreGateway.
func (f *File) Purge(_ context.Context, selections []domain.SpanSelection) ([]bool, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	filters := make([]filter, len(selections))
	for i, selection := range selections {
		filters[i] = toFilter(selection)
	}
	found, toDelete := make([]bool, len(selections)), map[string]bool{}
	files := map[string][]line{}
	for _, path := range []string{f.previous(), f.path} {
		lines, err := readLines(path)
		if err != nil {
			return nil, err
		}
		files[path] = lines
		for _, line := range lines {
			for i, wanted := range filters {
				if wanted.matches(line.span) {
					found[i], toDelete[line.span.TraceID] = true, true
				}
			}
		}
	}
	for path, lines := range files {
		if err := rewriteWithout(path, lines, toDelete); err != nil {
			return nil, err
		}
	}
	return found, nil
}

// line is one record as it is stored. Its span is zero if a crash has torn it.
type line struct {
	text []byte
	span spanKey
}

func readLines(path string) ([]line, error) {
	content, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var lines []line
	for text := range bytes.Lines(content) {
		var record Record
		_ = json.Unmarshal(text, &record)
		lines = append(lines, line{text, spanKey{
			TraceID: record.TraceID, StartTime: record.Start,
			UserID: record.Attributes[userAttribute], SessionID: record.Attributes[sessionAttribute],
		}})
	}
	return lines, nil
}

// rewriteWithout also drops torn lines, since nobody can tell whose they are.
func rewriteWithout(path string, lines []line, toDelete map[string]bool) error {
	var kept [][]byte
	for _, line := range lines {
		if line.span.TraceID != "" && !toDelete[line.span.TraceID] {
			kept = append(kept, line.text)
		}
	}
	if len(kept) == len(lines) {
		return nil
	}
	if err := os.WriteFile(path+".new", bytes.Join(kept, nil), 0o600); err != nil {
		return err
	}
	return os.Rename(path+".new", path)
}
