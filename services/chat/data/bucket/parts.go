package bucket

import (
	"bytes"
	"context"
	"errors"
	"io"

	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
)

// partWriter uploads an object to S3 through one buffer. The SDK's uploader needs five times that memory.
type partWriter struct {
	ctx         context.Context
	client      *s3.Client
	bucket, key *string
	buffer      []byte
	// uploadID is nil until the object has outgrown one part.
	uploadID *string
	parts    []types.CompletedPart
}

// newWriter starts an object. Closing the writer after ctx has ended abandons it.
func (g *Gateway) newWriter(ctx context.Context, key string) (io.WriteCloser, error) {
	var client *s3.Client
	if !g.bucket.As(&client) {
		return g.bucket.NewWriter(ctx, key, nil)
	}
	return &partWriter{ctx: ctx, client: client, bucket: &g.s3Bucket, key: new(g.s3Prefix + key), buffer: make([]byte, 0, partBytes)}, nil
}

func (w *partWriter) Write(data []byte) (written int, _ error) {
	for written < len(data) {
		if len(w.buffer) == partBytes {
			if err := w.sendPart(); err != nil {
				return written, err
			}
		}
		n := min(len(data)-written, partBytes-len(w.buffer))
		w.buffer, written = append(w.buffer, data[written:written+n]...), written+n
	}
	return written, nil
}

func (w *partWriter) sendPart() error {
	if w.uploadID == nil {
		started, err := w.client.CreateMultipartUpload(w.ctx, &s3.CreateMultipartUploadInput{Bucket: w.bucket, Key: w.key})
		if err != nil {
			return err
		}
		w.uploadID = started.UploadId
	}
	number := new(int32(len(w.parts) + 1))
	sent, err := w.client.UploadPart(w.ctx, &s3.UploadPartInput{Bucket: w.bucket, Key: w.key, UploadId: w.uploadID, PartNumber: number, Body: bytes.NewReader(w.buffer)})
	if err != nil {
		return err
	}
	w.parts, w.buffer = append(w.parts, types.CompletedPart{PartNumber: number, ETag: sent.ETag}), w.buffer[:0]
	return nil
}

func (w *partWriter) Close() error {
	if w.uploadID == nil {
		_, err := w.client.PutObject(w.ctx, &s3.PutObjectInput{Bucket: w.bucket, Key: w.key, Body: bytes.NewReader(w.buffer)})
		return err
	}
	err := w.sendPart()
	if err == nil {
		_, err = w.client.CompleteMultipartUpload(w.ctx, &s3.CompleteMultipartUploadInput{
			Bucket: w.bucket, Key: w.key, UploadId: w.uploadID, MultipartUpload: &types.CompletedMultipartUpload{Parts: w.parts},
		})
	}
	if err == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(w.ctx), stallTimeout)
	defer cancel()
	_, abortErr := w.client.AbortMultipartUpload(ctx, &s3.AbortMultipartUploadInput{Bucket: w.bucket, Key: w.key, UploadId: w.uploadID})
	return errors.Join(err, abortErr)
}
