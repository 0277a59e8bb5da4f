package embedding

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"time"
)

// stallTimeout ends a download that has stopped, however slow a live one may be.
const stallTimeout = 2 * time.Minute

// ensure leaves the pinned file in dir. A missing or damaged one is downloaded.
func (f pinnedFile) ensure(ctx context.Context, source, dir string) error {
	path := filepath.Join(dir, filepath.FromSlash(f.path))
	state := "missing"
	if existing, err := os.Open(path); err == nil { //nolint:gosec // The operator names the model's folder.
		err = f.verify(existing)
		_ = existing.Close()
		if err == nil {
			return nil
		}
		state = "damaged"
	}
	if err := f.download(ctx, source+f.path, path); err != nil {
		return fmt.Errorf("%s is %s, and downloading it failed (copy it there, or set HF_ENDPOINT to a mirror): %w", path, state, err)
	}
	return nil
}

func (f pinnedFile) verify(content io.Reader) error {
	hash := sha256.New()
	if _, err := io.Copy(hash, io.LimitReader(content, f.bytes+1)); err != nil {
		return err
	}
	if got := hex.EncodeToString(hash.Sum(nil)); got != f.sha256 {
		return fmt.Errorf("its SHA-256 checksum is %s, not %s", got, f.sha256)
	}
	return nil
}

// download renames the file into place only once it is whole and verified, so
// neither a crash nor a second process can leave a part of it behind.
func (f pinnedFile) download(ctx context.Context, url, path string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil { //nolint:gosec // Models are public.
		return err
	}
	partial, err := os.CreateTemp(filepath.Dir(path), ".download-*")
	if err != nil {
		return err
	}
	defer func() { _ = os.Remove(partial.Name()) }()

	if err := errors.Join(f.receive(ctx, url, partial), partial.Chmod(0o644), partial.Close()); err != nil {
		return err
	}
	return os.Rename(partial.Name(), path)
}

func (f pinnedFile) receive(ctx context.Context, url string, into io.Writer) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	stall := time.AfterFunc(stallTimeout, func() { cancel(fmt.Errorf("nothing arrived for %s", stallTimeout)) })
	defer stall.Stop()

	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return err
	}
	request.Close = true
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("%s answered %s", request.URL.Redacted(), response.Status)
	}

	fmt.Fprintf(os.Stderr, "Downloading the embedding model's %s (%.1f MB). This happens once.\n", filepath.Base(f.path), float64(f.bytes)/1e6)
	return f.verify(io.TeeReader(response.Body, writerFunc(func(chunk []byte) (int, error) {
		stall.Reset(stallTimeout)
		return into.Write(chunk)
	})))
}

type writerFunc func([]byte) (int, error)

func (write writerFunc) Write(chunk []byte) (int, error) { return write(chunk) }
