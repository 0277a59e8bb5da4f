package bucket

import (
	"context"
	"errors"
	"io"

	"gocloud.dev/blob"
)

// IsFolder reports whether the archive is on a disk.
func (g *Gateway) IsFolder() bool { return g.folder != "" }

// MoveFrom brings every object of an S3 archive into this one, which must be a folder, and returns
// their number. An object leaves S3 only once it is on the disk, so a move that was cut off can be repeated.
func (g *Gateway) MoveFrom(ctx context.Context, source *Gateway) (moved int, err error) {
	if !g.IsFolder() || source.IsFolder() || source.bucket == nil {
		return 0, errors.New("an archive can be moved only from S3 to a folder")
	}
	for objects := source.bucket.List(nil); ; moved++ {
		object, err := objects.Next(ctx)
		if errors.Is(err, io.EOF) {
			return moved, nil
		} else if err != nil {
			return moved, err
		}
		if err := g.copyFrom(ctx, source.bucket, object.Key); err != nil {
			return moved, explain(object.Key, err)
		}
		if err := source.Delete(ctx, object.Key); err != nil {
			return moved, err
		}
	}
}

func (g *Gateway) copyFrom(ctx context.Context, source *blob.Bucket, key string) error {
	reader, err := source.NewReader(ctx, key, nil)
	if err != nil {
		return err
	}
	defer reader.Close()
	if err := g.bucket.Upload(ctx, key, reader, &blob.WriterOptions{ContentType: reader.ContentType()}); err != nil {
		return err
	}
	return g.folder.sync(key)
}
