package importer

import (
	"context"
	"crypto/sha256"
	"errors"
	"io"
	"os"
	"slices"
	"time"

	"github.com/threadkeep/threadkeep/internal/wait"
	"github.com/threadkeep/threadkeep/pkg/client"
)

// watchPause is the time between looks. Polling also works on network and container mounts.
const watchPause = time.Second

// fingerprint is a file as it was when last imported.
type fingerprint struct {
	size     int64
	modified time.Time
	hash     [sha256.Size]byte
	done     progress
}

// Watch imports the paths, and then whatever is added to them, until ctx ends.
// It outlasts bad files and an absent server.
func Watch(ctx context.Context, options Options, paths []string) error {
	if slices.Contains(paths, "-") {
		return errors.New("--watch follows files and folders, not standard input")
	}
	for _, path := range paths {
		if _, err := os.Stat(path); err != nil {
			return err
		}
	}
	known := map[string]fingerprint{}
	for {
		run := newRun(options)
		err := run.importAll(ctx, paths, func(file input) error { return run.importChanged(ctx, file, known) })
		if run.report.files > 0 {
			run.report.print(options.Out)
		}
		if errors.Is(err, errNoAgent) || errors.Is(err, client.ErrUnauthorized) || errors.Is(err, client.ErrForbidden) {
			return err
		}
		if err != nil && ctx.Err() == nil {
			run.report.note("will try again: " + err.Error())
		}
		if wait.For(ctx, watchPause) != nil {
			return nil
		}
	}
}

func (r *run) importChanged(ctx context.Context, file input, known map[string]fingerprint) error {
	if file.info == nil {
		return fatalError{errors.New(file.path + " is a pipe, which cannot be watched")}
	}
	before, seen := known[file.path]
	now := fingerprint{size: file.info.Size(), modified: file.info.ModTime()}
	if seen && now.size == before.size && now.modified.Equal(before.modified) {
		return nil
	}
	start, err := hashFile(file, before.size, &now)
	if err != nil {
		return err
	}
	// Of a file that has only grown, only the new messages are sent.
	if start == before.hash {
		now.done = before.done
	}
	if now.hash != before.hash {
		err = r.importOne(ctx, file, &now.done)
	}
	// A faulty file waits for its next change, but an outage is tried again.
	if _, outage := errors.AsType[fatalError](err); outage {
		delete(known, file.path)
	} else {
		known[file.path] = now
	}
	return err
}

// hashFile sets the hash of the fingerprint's bytes, and returns that of the first prefix bytes.
func hashFile(file input, prefix int64, whole *fingerprint) (start [sha256.Size]byte, err error) {
	content, err := file.open()
	if err != nil {
		return start, err
	}
	defer content.Close()
	hash := sha256.New()
	if _, err := io.Copy(hash, io.LimitReader(content, min(prefix, whole.size))); err != nil {
		return start, err
	}
	hash.Sum(start[:0])
	_, err = io.Copy(hash, io.LimitReader(content, whole.size-prefix))
	hash.Sum(whole.hash[:0])
	return start, err
}
