package bucket

import (
	"crypto/rand"
	"encoding/hex"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/threadkeep/threadkeep/services/chat/domain"
	"github.com/threadkeep/threadkeep/test/testenv"
)

func open(t *testing.T, address string) *Gateway {
	t.Helper()
	gateway, err := Open(t.Context(), address)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, gateway.Close()) })
	// A loaded machine is not a stalled bucket.
	gateway.stall = time.Minute
	return gateway
}

func onePage(yield func([]domain.Message, error) bool) { yield([]domain.Message{{Seq: 1}}, nil) }

func TestAFolderConforms(t *testing.T) {
	t.Parallel()
	gateway := open(t, (&url.URL{Scheme: "file", Path: filepath.Join(t.TempDir(), "not yet made")}).String())
	require.NoError(t, gateway.Check(t.Context()))
	checkBucket(t, gateway)
}

func TestS3Conforms(t *testing.T) {
	t.Parallel()
	gateway := open(t, testenv.S3(t).URL)
	require.NoError(t, gateway.Check(t.Context()))
	checkBucket(t, gateway)
}

func TestAPathInAnS3URLIsAPrefix(t *testing.T) {
	t.Parallel()
	address, err := url.Parse(testenv.S3(t).URL)
	require.NoError(t, err)
	withPath := *address
	withPath.Path = "/chats"
	object, err := open(t, withPath.String()).Put(t.Context(), "key", domain.ChatRecord{}, onePage)
	require.NoError(t, err)

	prefix := address.Query().Get("prefix")
	query := address.Query()
	query.Del("prefix")
	address.RawQuery = query.Encode()
	_, err = open(t, address.String()).ReadBlock(t.Context(), "chats/"+prefix+"key", object.Blocks[0])
	require.NoError(t, err)
}

func TestABucketThatHangsFailsOrIsNotSetIsUnavailable(t *testing.T) {
	t.Parallel()
	s3 := testenv.S3(t)
	gateways := []*Gateway{open(t, "")}
	for _, handler := range []http.HandlerFunc{
		func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusForbidden) },
		func(_ http.ResponseWriter, r *http.Request) {
			_, _ = io.Copy(io.Discard, r.Body)
			<-r.Context().Done()
		},
	} {
		server := httptest.NewServer(handler)
		t.Cleanup(server.Close)
		gateway := open(t, strings.Replace(s3.URL, url.QueryEscape(s3.Endpoint), url.QueryEscape(server.URL), 1))
		gateway.stall = 100 * time.Millisecond
		gateways = append(gateways, gateway)
	}
	for _, gateway := range gateways {
		_, putErr := gateway.Put(t.Context(), "key", domain.ChatRecord{}, onePage)
		_, readErr := gateway.ReadBlock(t.Context(), "key", domain.Block{Length: 1})
		for _, err := range []error{putErr, readErr, gateway.Delete(t.Context(), "key")} {
			require.ErrorIs(t, err, domain.ErrArchiveUnavailable)
		}
	}
}

func TestALargeObjectIsSentInPartsOfFiveMiB(t *testing.T) {
	t.Parallel()
	gateway := open(t, testenv.S3(t).URL)
	noise := make([]byte, 1<<20)
	_, err := gateway.Put(t.Context(), "key", domain.ChatRecord{}, func(yield func([]domain.Message, error) bool) {
		for seq := range int64(7) {
			_, _ = rand.Read(noise)
			yield([]domain.Message{{Seq: seq + 1, Draft: domain.Draft{Content: domain.Content{Text: hex.EncodeToString(noise)}}}}, nil)
		}
	})
	require.NoError(t, err)
	attributes, err := gateway.bucket.Attributes(t.Context(), "key")
	require.NoError(t, err)
	require.Regexp(t, `-2"?$`, attributes.ETag, "the tag of an upload in parts ends with their number")
}
