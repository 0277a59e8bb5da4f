package bucket

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"gocloud.dev/blob"
	"gocloud.dev/blob/fileblob"
	_ "gocloud.dev/blob/s3blob" // Registers s3://.
)

// Open returns a gateway onto file://FOLDER or s3://BUCKET[/PREFIX], without
// contacting S3. With an empty URL, every use of it fails.
func Open(ctx context.Context, rawURL string) (*Gateway, error) {
	g := &Gateway{stall: stallTimeout}
	if rawURL == "" {
		return g, nil
	}
	address, err := url.Parse(rawURL)
	if err != nil {
		return nil, errors.New("ARCHIVE_URL is not a URL")
	}
	if address.Scheme == "file" {
		g.folder = folder(filepath.Join(address.Host, filepath.FromSlash(address.Path)))
		// A temporary file beside its object is one that the sweep can find after a crash.
		g.bucket, err = fileblob.OpenBucket(string(g.folder), &fileblob.Options{
			CreateDir: true, DirFileMode: 0o700, NoTempDir: true, Metadata: fileblob.MetadataDontWrite,
		})
	} else {
		g.s3Bucket, g.s3Prefix = address.Host, s3Prefix(*address)
		g.bucket, err = blob.OpenBucket(ctx, s3Address(*address))
	}
	if err != nil {
		return nil, fmt.Errorf("ARCHIVE_URL: %w", err)
	}
	return g, nil
}

// s3Prefix returns what starts the key of every object.
func s3Prefix(address url.URL) string {
	if path := strings.Trim(address.Path, "/"); path != "" {
		return path + "/" + address.Query().Get("prefix")
	}
	return address.Query().Get("prefix")
}

// s3Address rewrites an operator's URL for gocloud.
func s3Address(address url.URL) string {
	query := address.Query()
	// gocloud would silently drop the path in s3://bucket/path.
	if prefix := s3Prefix(address); prefix != "" {
		query.Set("prefix", prefix)
	}
	// Each block has a checksum of ours. A ranged read has none of S3's, and the SDK would print a line for each.
	query.Set("response_checksum_validation", "when_required")
	address.Path, address.RawQuery = "", query.Encode()
	return address.String()
}

// folder does for a bucket on disk what fileblob leaves undone. It is empty for S3.
type folder string

// sync puts an object on the disk, so that a power cut cannot take it after its rows have gone.
func (f folder) sync(key string) error {
	if f == "" {
		return nil
	}
	for name := filepath.FromSlash(key); ; name = filepath.Dir(name) {
		file, err := os.Open(filepath.Join(string(f), name))
		if err != nil {
			return err
		}
		if err := errors.Join(file.Sync(), file.Close()); err != nil || name == "." {
			return err
		}
	}
}

// remove deletes an object, and the temporary file that a crash may have left of it.
func (f folder) remove(key string) error {
	dir, name := filepath.Split(filepath.Join(string(f), filepath.FromSlash(key)))
	if err := os.Remove(dir + name); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), name) {
			err = errors.Join(err, os.RemoveAll(dir+entry.Name()))
		}
	}
	return err
}
