// Package bucket keeps archived chats and uploaded files in a folder or in S3.
package bucket

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"syscall"
	"time"

	"github.com/aws/aws-sdk-go-v2/feature/s3/transfermanager"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/smithy-go"
	"gocloud.dev/blob"
	"gocloud.dev/gcerrors"

	"github.com/threadkeep/threadkeep/services/chat/domain"
)

const (
	// stallTimeout is how long the bucket may take over one block.
	stallTimeout = 10 * time.Second
	// partBytes is the smallest part of an upload that S3 takes.
	partBytes = 5 << 20
)

// Gateway implements domain.IBucketGateway.
type Gateway struct {
	// bucket is nil if no archive is configured.
	bucket *blob.Bucket
	// folder is set if the bucket is one.
	folder folder
	// s3Bucket and s3Prefix say where it is otherwise.
	s3Bucket, s3Prefix string
	stall              time.Duration
}

var errNotConfigured = domain.ErrArchiveUnavailable.Saying("The archive is unavailable, since ARCHIVE_URL is not set.")

// watch returns a context that ends unless progress is called often enough.
func (g *Gateway) watch(ctx context.Context) (watched context.Context, progress, stop func()) {
	watched, cancel := context.WithCancel(ctx)
	timer := time.AfterFunc(g.stall, cancel)
	return watched, func() { timer.Reset(g.stall) }, func() {
		timer.Stop()
		cancel()
	}
}

// explain words an error of the bucket for the domain.
func explain(key string, err error) error {
	switch {
	case err == nil:
		return nil
	case gcerrors.Code(err) == gcerrors.NotFound:
		return damaged(key, "is missing")
	case errors.Is(err, context.Canceled):
		return domain.ErrArchiveUnavailable.Wrap(fmt.Errorf("%s: no answer in time: %w", key, err))
	default:
		return domain.ErrArchiveUnavailable.Wrap(fmt.Errorf("%s: %w", key, err))
	}
}

func damaged(key, how string) error {
	return domain.ErrArchiveDamaged.Wrap(fmt.Errorf("object %s %s", key, how))
}

// Put implements domain.IBucketGateway.
func (g *Gateway) Put(ctx context.Context, key string, chat domain.ChatRecord, pages domain.Pages) (domain.Object, error) {
	if g.bucket == nil {
		return domain.Object{}, errNotConfigured
	}
	object, err := g.upload(ctx, key, chat, pages)
	if err != nil {
		return domain.Object{}, err
	}
	if err := g.folder.sync(key); err != nil {
		return domain.Object{}, explain(key, err)
	}
	for _, block := range object.Blocks {
		if _, err := g.ReadBlock(ctx, key, block); err != nil {
			return domain.Object{}, err
		}
	}
	return object, nil
}

func (g *Gateway) upload(ctx context.Context, key string, chat domain.ChatRecord, pages domain.Pages) (domain.Object, error) {
	ctx, progress, stop := g.watch(ctx)
	defer stop()
	writer, err := g.bucket.NewWriter(ctx, key, &blob.WriterOptions{ContentType: "application/zstd", BeforeWrite: g.uploadInSmallParts})
	if err != nil {
		return domain.Object{}, explain(key, err)
	}
	blocks, err := writeObject(chat, pages, func(frame []byte) error {
		progress()
		_, err := writer.Write(frame)
		return unavailable(key, err)
	})
	if err != nil {
		// Closing after the context has ended abandons the upload.
		stop()
		_ = writer.Close()
		return domain.Object{}, err
	}
	return domain.Object{Key: key, Blocks: blocks}, unavailable(key, writer.Close())
}

// uploadInSmallParts replaces gocloud's uploader, which gathers 16 MiB before it sends anything and has no option for that.
func (g *Gateway) uploadInSmallParts(as func(any) bool) error {
	var (
		uploader *transfermanager.Client
		client   *s3.Client
	)
	if as(&uploader) && g.bucket.As(&client) {
		*uploader = *transfermanager.New(client, func(o *transfermanager.Options) {
			o.PartSizeBytes, o.MultipartUploadThreshold, o.Concurrency = partBytes, partBytes, 1
			o.RequestChecksumCalculation = client.Options().RequestChecksumCalculation
		})
	}
	return nil
}

// unavailable is explain for a write, where "not found" can only mean the bucket itself.
func unavailable(key string, err error) error {
	if gcerrors.Code(err) == gcerrors.NotFound {
		return domain.ErrArchiveUnavailable.Wrap(fmt.Errorf("%s: %w", key, err))
	}
	return explain(key, err)
}

// ReadBlock implements domain.IBucketGateway.
func (g *Gateway) ReadBlock(ctx context.Context, key string, block domain.Block) ([]domain.Message, error) {
	if g.bucket == nil {
		return nil, errNotConfigured
	}
	ctx, _, stop := g.watch(ctx)
	defer stop()
	reader, err := g.bucket.NewRangeReader(ctx, key, block.Offset, block.Length, nil)
	if err != nil {
		// S3 refuses a range that lies beyond an object that was cut short.
		if attributes, sizeErr := g.bucket.Attributes(ctx, key); sizeErr == nil && attributes.Size < block.Offset+block.Length {
			return nil, damaged(key, "is cut short")
		}
		return nil, explain(key, err)
	}
	frame, err := io.ReadAll(reader)
	if err := errors.Join(err, reader.Close()); err != nil {
		return nil, explain(key, err)
	}
	messages, err := decodeBlock(block, frame)
	if err != nil {
		return nil, damaged(key, err.Error())
	}
	return messages, nil
}

// Delete implements domain.IBucketGateway.
func (g *Gateway) Delete(ctx context.Context, key string) error {
	if g.bucket == nil {
		return errNotConfigured
	}
	if g.folder != "" {
		return explain(key, withReason(g.folder.remove(key)))
	}
	ctx, _, stop := g.watch(ctx)
	defer stop()
	if err := g.bucket.Delete(ctx, key); gcerrors.Code(err) != gcerrors.NotFound {
		return explain(key, withReason(err))
	}
	return nil
}

// withReason picks out the system's or the server's own word for a failure, which names no path and no host.
func withReason(err error) error {
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		return domain.ObjectError{Reason: errno.Error(), Cause: err}
	}
	if refusal, ok := errors.AsType[smithy.APIError](err); ok {
		return domain.ObjectError{Reason: refusal.ErrorCode(), Cause: err}
	}
	return err
}

// Check writes, reads and deletes a small object.
func (g *Gateway) Check(ctx context.Context) error {
	// No tenant's name starts with an underscore.
	key, probe := "_probe-"+rand.Text(), []byte(rand.Text())
	if err := g.bucket.WriteAll(ctx, key, probe, nil); err != nil {
		return fmt.Errorf("write: %w", err)
	}
	read, err := g.bucket.ReadAll(ctx, key)
	if err == nil && !bytes.Equal(read, probe) {
		err = errors.New("an object came back altered")
	}
	return errors.Join(err, g.Delete(ctx, key))
}

// Close releases the bucket.
func (g *Gateway) Close() error {
	if g.bucket == nil {
		return nil
	}
	return g.bucket.Close()
}
