// Package folder keeps a folder's files in step with a bank's documents.
package folder

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"
	"unicode/utf8"

	"golang.org/x/sync/errgroup"

	"github.com/threadkeep/threadkeep/internal/doctext"
	"github.com/threadkeep/threadkeep/internal/wait"
	"github.com/threadkeep/threadkeep/pkg/client"
	file "github.com/threadkeep/threadkeep/services/file/domain"
)

const (
	parallelFiles = 4
	watchPause    = time.Second
)

// Options say which folder goes where.
type Options struct {
	API *client.Client
	Dir string
	// Name marks the folder's documents, so that no others are replaced or removed. It is the folder's own by default.
	Name string
	// Without a UserID the documents go to the bank that the agent's users share.
	AgentID, UserID string
	Out, Log        io.Writer
}

// mark is the metadata of a folder's documents.
type mark struct {
	Folder string `json:"folder"`
}

func markOf(document client.Document) (m mark) {
	_ = json.Unmarshal(document.Metadata, &m) // Any other metadata is no mark.
	return m
}

// syncer remembers what it has seen, so that watching reads only the files that change.
type syncer struct {
	Options
	bank client.Bank

	mu     sync.Mutex
	stored map[string]client.Document
	seen   map[string]stamp
	tally  tally
}

type tally struct{ sent, unchanged, removed, skipped, failed int }

func newSyncer(ctx context.Context, o Options) (s *syncer, err error) {
	if o.Dir, err = filepath.Abs(o.Dir); err != nil {
		return nil, err
	}
	o.Name = cmp.Or(o.Name, filepath.Base(o.Dir))
	s = &syncer{Options: o, bank: client.BankAgent, stored: map[string]client.Document{}, seen: map[string]stamp{}}
	if o.UserID != "" {
		s.bank = client.BankOwn
	}
	for document, err := range o.API.Documents(ctx, client.DocumentQuery{AgentID: o.AgentID, UserID: o.UserID, Bank: s.bank, Limit: 200}) {
		if err != nil {
			return nil, err
		}
		s.stored[document.ExternalID] = document
	}
	return s, nil
}

// Sync sends the files that are new or changed, and removes the documents of those that have gone.
func Sync(ctx context.Context, o Options) error {
	s, err := newSyncer(ctx, o)
	if err == nil {
		err = s.pass(ctx)
	}
	if err != nil {
		return err
	}
	if s.report(); s.tally.failed > 0 {
		return errors.New("some files were not indexed")
	}
	return nil
}

// Watch is Sync again and again, until ctx ends. After the first pass it outlasts a failure.
func Watch(ctx context.Context, o Options) error {
	s, err := newSyncer(ctx, o)
	if err == nil {
		err = s.pass(ctx)
	}
	if err != nil {
		return err
	}
	s.report()
	for lastFailure := ""; wait.For(ctx, watchPause) == nil; {
		switch err := s.pass(ctx); {
		case err == nil:
			lastFailure = ""
		case ctx.Err() == nil && err.Error() != lastFailure:
			lastFailure = err.Error()
			fmt.Fprintln(o.Log, "Trying again:", err)
		}
		if s.tally.sent+s.tally.removed > 0 {
			s.report()
		}
	}
	return nil
}

func (s *syncer) report() {
	t := s.tally
	fmt.Fprintf(s.Out, "%d sent, %d unchanged, %d removed, %d skipped, %d failed.\n", t.sent, t.unchanged, t.removed, t.skipped, t.failed)
}

func (s *syncer) pass(ctx context.Context) error {
	s.tally = tally{}
	files, err := walk(s.Dir)
	if err != nil {
		return err
	}
	maps.DeleteFunc(s.seen, func(path string, before stamp) bool { return files[path] != before })
	var due []string
	for path := range files {
		if _, same := s.seen[path]; !same {
			due = append(due, path)
		}
	}
	for path, document := range s.stored {
		if _, exists := files[path]; !exists && markOf(document).Folder == s.Name {
			due = append(due, path)
		}
	}
	slices.Sort(due)
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelFiles)
	for _, path := range due {
		group.Go(func() error {
			current, exists := files[path]
			if !exists {
				return s.remove(ctx, path)
			}
			if err := cmp.Or(ctx.Err(), s.update(ctx, path, current.size)); err != nil {
				return err
			}
			s.locked(func() { s.seen[path] = current })
			return nil
		})
	}
	return group.Wait()
}

func (s *syncer) locked(work func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	work()
}

// note counts a file that was left out, and says why.
func (s *syncer) note(count *int, path string, why error) {
	s.locked(func() {
		// A folder has many binaries, and nobody expects their text.
		if *count++; why.Error() != doctext.ErrBinary.Message && why.Error() != doctext.ErrNoText.Message {
			fmt.Fprintf(s.Log, "%q: %v\n", path, why)
		}
	})
}

// update brings one file's document up to date. Its error is one that other files would meet too.
func (s *syncer) update(ctx context.Context, path string, size int64) error {
	// The server would store it under another name, which the next run would take for a file that has gone.
	if !utf8.ValidString(path) {
		s.note(&s.tally.skipped, path, errors.New("its name is not in UTF-8"))
		return nil
	}
	var known client.Document
	s.locked(func() { known = s.stored[path] })
	var (
		content []byte
		err     error = file.ErrTooLarge
	)
	if size <= file.MaxBytes {
		content, err = os.ReadFile(filepath.Join(s.Dir, filepath.FromSlash(path)))
	}
	if _, unreadable := errors.AsType[*fs.PathError](err); unreadable {
		s.note(&s.tally.failed, path, err)
		return nil
	}
	if known.ID != "" && markOf(known).Folder != s.Name {
		s.note(&s.tally.failed, path, fmt.Errorf("the bank has a document at this path that is not from the folder %q; see --name", s.Name))
		return nil
	}
	var document client.NewDocument
	if err == nil {
		document, err = s.read(ctx, path, content, known)
	}
	switch {
	case errors.Is(err, doctext.ErrNoText), errors.Is(err, doctext.ErrTooLarge), errors.Is(err, file.ErrTooLarge):
		s.note(&s.tally.skipped, path, err)
		return s.remove(ctx, path)
	case err != nil:
		return err
	case document.ExternalID == "":
		s.locked(func() { s.tally.unchanged++ })
		return nil
	}
	switch err := s.send(ctx, document, content); {
	case errors.Is(err, client.ErrInvalid):
		s.note(&s.tally.failed, path, err)
		return nil
	default:
		return err
	}
}

// read returns a file's document, or the zero one if that is already stored. One without Text is to be uploaded.
// The text is looked for here, so that a file which has none is not sent on every run.
func (s *syncer) read(ctx context.Context, path string, content []byte, known client.Document) (client.NewDocument, error) {
	isStored := func(sent []byte) bool { return known.SHA256 == fmt.Sprintf("%x", sha256.Sum256(sent)) }
	if isStored(content) {
		return client.NewDocument{}, nil
	}
	format := doctext.FormatOf(path, "")
	if doctext.IsPDF(path, content) {
		format = doctext.PDF
	}
	text, err := doctext.Extract(ctx, format, bytes.NewReader(content))
	if err != nil || isStored([]byte(text)) {
		return client.NewDocument{}, err
	}
	document := client.NewDocument{ExternalID: path, Bank: s.bank, AgentID: s.AgentID, UserID: s.UserID}
	// Escaped as JSON, a long text could pass the limit of a request.
	if (format == doctext.Prose || format == doctext.Code) && len(text) < doctext.MaxBytes/4 {
		document.Text = text
	}
	document.Metadata, err = json.Marshal(mark{Folder: s.Name})
	return document, err
}

func (s *syncer) send(ctx context.Context, document client.NewDocument, content []byte) error {
	if document.Text == "" {
		upload, err := s.API.UploadFile(ctx, client.Owner{AgentID: s.AgentID, UserID: s.UserID}, filepath.Base(document.ExternalID), bytes.NewReader(content))
		if document.FileID = upload.ID; err != nil {
			return err
		}
	}
	stored, err := s.API.PutDocument(ctx, document)
	if err == nil {
		s.locked(func() { s.stored[document.ExternalID], s.tally.sent = stored, s.tally.sent+1 })
	}
	return err
}

func (s *syncer) remove(ctx context.Context, path string) error {
	var known client.Document
	if s.locked(func() { known = s.stored[path] }); known.ID == "" {
		return nil
	}
	if err := s.API.DeleteDocument(ctx, known.ID); err != nil && !errors.Is(err, client.ErrNotFound) {
		return err
	}
	s.locked(func() {
		delete(s.stored, path)
		s.tally.removed++
	})
	return nil
}
