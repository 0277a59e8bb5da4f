package bucket

import (
	"context"
	"errors"
	"io"
	"time"
)

// Write stores a file's bytes as they arrive. Only the bucket is timed: how slow its sender may be is the caller's to say.
func (g *Gateway) Write(ctx context.Context, key string, content io.Reader) error {
	if g.bucket == nil {
		return errNotConfigured
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	writer, err := g.newWriter(ctx, key)
	if err != nil {
		return unavailable(key, err)
	}
	out := &timedStream{key: key, stall: g.stall, cancel: cancel, move: writer.Write, close: writer.Close}
	if _, err := io.Copy(out, content); err != nil {
		cancel() // Closing after the context has ended abandons the upload.
		_ = out.Close()
		return err
	}
	if err := out.Close(); err != nil {
		return err
	}
	return explain(key, g.folder.sync(key))
}

// Read returns a file's bytes.
func (g *Gateway) Read(ctx context.Context, key string) (io.ReadCloser, error) {
	if g.bucket == nil {
		return nil, errNotConfigured
	}
	ctx, cancel := context.WithCancel(ctx)
	timer := time.AfterFunc(g.stall, cancel)
	reader, err := g.bucket.NewReader(ctx, key, nil)
	if timer.Stop(); err != nil {
		cancel()
		return nil, explain(key, err)
	}
	return &timedStream{key: key, stall: g.stall, cancel: cancel, move: reader.Read, close: reader.Close}, nil
}

// timedStream is a read or a write of one object, which ends if the bucket stalls in any step.
type timedStream struct {
	key    string
	stall  time.Duration
	cancel context.CancelFunc
	move   func([]byte) (int, error)
	close  func() error
}

func (s *timedStream) Read(into []byte) (int, error) {
	defer time.AfterFunc(s.stall, s.cancel).Stop()
	n, err := s.move(into)
	if errors.Is(err, io.EOF) {
		return n, io.EOF
	}
	return n, unavailable(s.key, err)
}

func (s *timedStream) Write(from []byte) (int, error) {
	defer time.AfterFunc(s.stall, s.cancel).Stop()
	n, err := s.move(from)
	return n, unavailable(s.key, err)
}

func (s *timedStream) Close() error {
	defer s.cancel()
	defer time.AfterFunc(s.stall, s.cancel).Stop()
	return unavailable(s.key, s.close())
}
