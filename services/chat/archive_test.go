package chat_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/klauspost/compress/zstd"
	"github.com/stretchr/testify/require"

	"github.com/threadkeep/threadkeep/internal/postgres"
	"github.com/threadkeep/threadkeep/internal/settings"
	"github.com/threadkeep/threadkeep/pkg/client"
	"github.com/threadkeep/threadkeep/services/chat/archive"
	"github.com/threadkeep/threadkeep/services/chat/chatlog"
	"github.com/threadkeep/threadkeep/services/chat/data/archivestore"
	"github.com/threadkeep/threadkeep/services/chat/data/bucket"
	"github.com/threadkeep/threadkeep/services/chat/data/chatsql"
	"github.com/threadkeep/threadkeep/services/chat/data/chatstore"
	"github.com/threadkeep/threadkeep/services/chat/data/feedstore"
	"github.com/threadkeep/threadkeep/services/chat/data/jobstore"
	"github.com/threadkeep/threadkeep/services/chat/domain"
)

const (
	patience = time.Minute
	glance   = 20 * time.Millisecond
)

// archived is a slice whose archive is a folder.
type archived struct {
	slice

	t      *testing.T
	api    user
	folder string
}

func newArchived(t *testing.T) archived {
	t.Helper()
	folder := t.TempDir()
	s := newSlice(t, settings.Environment{"ARCHIVE_URL": "file://" + folder, "ARCHIVE_AFTER": "0"})
	return archived{slice: s, t: t, api: s.as(t, acme), folder: folder}
}

func (a archived) archiveAll() archive.Report {
	a.t.Helper()
	report, err := a.archiver.Run(a.t.Context(), archive.Request{})
	require.NoError(a.t, err)
	return report
}

func (a archived) files() (paths []string) {
	// A file may be swept during the walk.
	_ = filepath.WalkDir(a.folder, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			paths = append(paths, path)
		}
		return nil
	})
	return paths
}

// contents is all that the archive holds, decompressed.
func (a archived) contents() string {
	var all []byte
	decoder, err := zstd.NewReader(nil)
	require.NoError(a.t, err)
	defer decoder.Close()
	for _, path := range a.files() {
		if object, err := os.ReadFile(path); err == nil {
			all, err = decoder.DecodeAll(object, all)
			require.NoError(a.t, err)
		}
	}
	return string(all)
}

func (a archived) awaitFiles(n int) {
	a.t.Helper()
	require.Eventually(a.t, func() bool { return len(a.files()) == n }, patience, glance)
}

// interfering is a bucket in which something happens between the upload and the commit.
type interfering struct {
	domain.IBucketGateway

	meanwhile func() error
}

func (b interfering) Put(ctx context.Context, key string, chat domain.ChatRecord, pages domain.Pages) (domain.Object, error) {
	object, err := b.IBucketGateway.Put(ctx, key, chat, pages)
	return object, errors.Join(err, b.meanwhile())
}

func (a archived) archiveWhile(meanwhile func() error) (archive.Report, error) {
	folder, err := bucket.Open(a.t.Context(), "file://"+a.folder)
	require.NoError(a.t, err)
	archives, objects := archivestore.NewGateway(a.db), interfering{folder, meanwhile}
	logs := chatlog.NewStore(chatstore.NewGateway(a.db, chatsql.NewPartitions(a.db)), archives, objects, feedstore.NewSignalGateway(a.db))
	return archive.NewArchiver(logs, archives, objects, jobstore.NewLeaseGateway(a.db)).Run(a.t.Context(), archive.Request{})
}

func TestAnArchivedChatAnswersAsItDidAndAnAppendRestoresIt(t *testing.T) {
	t.Parallel()
	a := newArchived(t)
	chat := a.api.open(supportChat)
	var stored []wireMessage
	for batch := range 3 {
		messages := []string{`{"role":"system","kind":"event","content":"event","metadata":{"a":"<1.0>"}}`}
		for i := range 399 {
			messages = append(messages, fmt.Sprintf(`{"role":"user","content":"%d of %d","externalId":"%[1]d-%[2]d"}`, i, batch))
		}
		stored = append(stored, a.api.append(chat, messages...)...)
	}
	a.api.delete(chat + "/messages/" + stored[500].ID).is(http.StatusNoContent)
	answers := func() (all []string) {
		for _, path := range []string{
			"", "?order=asc&afterSeq=480", "?beforeSeq=1020&limit=200", "?kind=event", "?externalId=7-1", "?afterSeq=9999",
			"/" + stored[700].ID,
		} {
			all = append(all, a.api.get(chat+"/messages"+path).is(http.StatusOK).body)
		}
		a.api.get(chat + "/messages/" + stored[500].ID).is(http.StatusNotFound)
		excerpts, err := a.chats.Recall(t.Context(), acme, []domain.Window{{ChatID: chatID(chat), Seq: 500, Context: 3}})
		require.NoError(t, err)
		changes, err := a.feed.Changes(t.Context(), domain.ChangesQuery{Tenant: "acme", Sources: []domain.SourceCursor{
			{SourceID: chatID(chat), Cursor: domain.Cursor{Revision: 1, Seq: 490}},
		}})
		require.NoError(t, err)
		changes[0].ReadAt = time.Time{}
		return append(all, encode(t, excerpts), encode(t, changes), a.api.get("/v1/export").body)
	}
	before := answers()

	report := a.archiveAll()
	require.Equal(t, archive.Report{Chats: 1, Messages: 1199, FreedBytes: report.FreedBytes}, report)
	require.Contains(t, a.api.get("/v1/chats").body, "archivedAt")
	require.Zero(t, a.count("SELECT count(*) FROM message"))
	require.Equal(t, before, answers())
	require.True(t, strings.HasPrefix(a.files()[0], filepath.Join(a.folder, "acme")+"/"))
	require.Zero(t, a.archiveAll().Chats)

	copied := a.as(t, newTenant())
	copied.post("/v1/imports", a.contents()).is(http.StatusOK)
	require.Contains(t, copied.get("/v1/chats").body, `"messageCount":1199`, "an object is a file that can be imported")

	require.Equal(t, stored[1], a.api.append(chat, `{"role":"user","content":"0 of 0","externalId":"0-0"}`)[0])
	require.NotContains(t, a.api.get(chat).body, "archivedAt")
	require.Equal(t, before, answers())
	require.EqualValues(t, 1201, a.api.append(chat, said("back"))[0].Seq)
	a.awaitFiles(0)
}

func TestDeletesReachTheArchive(t *testing.T) {
	t.Parallel()
	a := newArchived(t)
	edited, deleted := a.api.open(supportChat), a.api.open(supportChat)
	secret := a.api.append(edited, said("the first secret"), said("harmless"))[0]
	a.api.append(deleted, said("the second secret"))
	a.api.post(edited+"/handoff", `{"targetAgentId":"pm"}`).is(http.StatusCreated)
	require.EqualValues(t, 3, a.archiveAll().Chats)

	a.api.delete(edited + "/messages/" + secret.ID).is(http.StatusNoContent)
	a.api.delete(deleted).is(http.StatusNoContent)
	require.NotContains(t, a.api.get("/v1/export").body, "secret")
	a.awaitFiles(0)
	require.EqualValues(t, 1, a.archiveAll().Chats)
	require.Contains(t, a.contents(), "harmless")
	require.NotContains(t, a.contents(), "secret")
}

func TestWhatRacesTheArchiverLosesNothingAndRevivesNothing(t *testing.T) {
	t.Parallel()
	for name, try := range map[string]struct {
		meanwhile func(a archived, chat string, first wireMessage) error
		want      []string
	}{
		"an append": {func(a archived, chat string, _ wireMessage) error {
			a.api.append(chat, said("three"))
			return nil
		}, []string{"one", "two", "three"}},
		"a message delete": {func(a archived, chat string, first wireMessage) error {
			a.api.delete(chat + "/messages/" + first.ID)
			return nil
		}, []string{"two"}},
		"a chat delete": {func(a archived, chat string, _ wireMessage) error {
			a.api.delete(chat)
			return nil
		}, nil},
		"a turn": {func(a archived, chat string, _ wireMessage) error {
			_, err := a.leases.AcquireLease(a.t.Context(), acme, domain.ChatLease{ChatID: chatID(chat), Purpose: domain.PurposeTurn, TTL: time.Hour})
			return err
		}, []string{"one", "two"}},
		"a sweep, after the archiver stood still past its lease": {func(a archived, _ string, _ wireMessage) error {
			a.count("WITH lost AS (DELETE FROM chat_lease) SELECT 0")
			return a.archiver.Sweep(a.t.Context())
		}, []string{"one", "two"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			a := newArchived(t)
			chat := a.api.open(supportChat)
			first := a.api.append(chat, said("one"), said("two"))[0]
			report, err := a.archiveWhile(func() error { return try.meanwhile(a, chat, first) })
			require.NoError(t, err)
			require.Equal(t, archive.Report{Skipped: 1, FreedBytes: report.FreedBytes}, report)
			a.awaitFiles(0)
			require.EqualValues(t, len(try.want), a.count("SELECT count(*) FROM message"))
			if try.want != nil {
				require.Equal(t, try.want, a.api.page(chat, "order=asc").texts())
			}
		})
	}
}

func TestAnUploadThatFailsKeepsTheRowsAndLeavesNoFile(t *testing.T) {
	t.Parallel()
	a := newArchived(t)
	chat := a.api.open(supportChat)
	a.api.append(chat, said("one"))
	report, err := a.archiveWhile(func() error {
		// What a crash in mid-upload leaves on disk.
		return errors.Join(os.Rename(a.files()[0], a.files()[0]+".1.tmp"), domain.ErrArchiveDamaged)
	})
	require.ErrorIs(t, err, domain.ErrArchiveDamaged)
	require.EqualValues(t, 1, report.Failed)
	a.awaitFiles(0)
	require.Equal(t, []string{"one"}, a.api.page(chat, "").texts())
	require.EqualValues(t, 1, a.archiveAll().Chats)
}

func TestAMissingOrDamagedObjectIsAnErrorAndNeverAnEmptyChat(t *testing.T) {
	t.Parallel()
	a := newArchived(t)
	chat := a.api.open(supportChat)
	a.api.append(chat, said("one"))
	a.archiveAll()
	path := a.files()[0]
	sound, err := os.ReadFile(path)
	require.NoError(t, err)
	altered := bytes.Clone(sound)
	altered[len(altered)-60] ^= 1

	for _, damage := range []func() error{
		func() error { return os.Remove(path) },
		func() error { return os.WriteFile(path, nil, 0o600) },
		func() error { return os.WriteFile(path, altered, 0o600) },
	} {
		require.NoError(t, damage())
		for _, refused := range []reply{a.api.get(chat + "/messages"), a.api.get("/v1/export"), a.api.post(chat+"/messages", `{"messages":[`+said("two")+`]}`)} {
			refused.refused(http.StatusInternalServerError, "ARCHIVE_DAMAGED")
		}
		require.Contains(t, a.api.get(chat).is(http.StatusOK).body, "archivedAt")
	}
	require.NoError(t, os.WriteFile(path, sound, 0o600))
	require.Equal(t, []string{"one"}, a.api.page(chat, "").texts())
	require.NoError(t, os.Remove(path))
	a.api.delete(chat).is(http.StatusNoContent)
}

func TestEmptyAndSparsePartitionsGiveTheirSpaceBack(t *testing.T) {
	t.Parallel()
	a := newArchived(t)
	busy := a.api.open(supportChat)
	a.api.append(busy, said("in a turn"))
	_, err := a.leases.AcquireLease(t.Context(), acme, domain.ChatLease{ChatID: chatID(busy), Purpose: domain.PurposeTurn, TTL: time.Hour})
	require.NoError(t, err)
	for _, agent := range []string{"support", "sales", "pm"} {
		a.api.append(a.api.open(`{"agentId":"`+agent+`"}`), strings.Repeat(said(strings.Repeat("x", 1000))+",", 499)+said(""))
	}
	size := func() int64 {
		return a.count("SELECT sum(pg_total_relation_size(relid))::bigint FROM pg_partition_tree('message')")
	}
	before := size()
	// A rewrite keeps the rows that an older snapshot can still see, so it may take another run.
	require.Eventually(t, func() bool {
		_, err := a.archiver.Run(t.Context(), archive.Request{})
		return err == nil && before-size() > 1_500_000
	}, patience, 10*glance)
	require.Equal(t, []string{"in a turn"}, a.api.page(busy, "").texts())
	require.NoError(t, a.db.CheckRowSecurity(t.Context()))
}

func TestTheScheduledJobArchivesOnlyIdleChats(t *testing.T) {
	t.Parallel()
	api := newSlice(t, settings.Environment{"ARCHIVE_URL": "file://" + t.TempDir(), "ARCHIVE_AFTER": "100ms"}).as(t, acme)
	chat := api.open(supportChat)
	api.append(chat, said("one"))
	require.Eventually(t, func() bool { return strings.Contains(api.get(chat).body, "archivedAt") }, patience, glance)

	a := newArchived(t)
	a.api.append(a.api.open(supportChat), said("just now"))
	a.api.post("/v1/imports", file(`{"type":"chat","agentId":"support","externalId":"old"}`, `{"type":"message","role":"user","content":{"text":""},"externalId":"1","createdAt":"2020-01-01T00:00:00Z"}`))
	for want, storedFor := range []time.Duration{time.Hour, 0} {
		report, err := a.archiver.Run(t.Context(), archive.Request{IdleFor: time.Hour, StoredFor: storedFor})
		require.NoError(t, err)
		require.EqualValues(t, want, report.Chats)
	}
}

// count runs a query for one number as the tenant acme.
func (a archived) count(sql string) int64 {
	numbers, err := postgres.Collect(a.t.Context(), a.db, "acme", pgx.RowTo[int64], sql)
	require.NoError(a.t, err)
	return numbers[0]
}

func TestAnExportThatFailsMidwayBreaksTheConnection(t *testing.T) {
	t.Parallel()
	a := newArchived(t)
	// The first chat is more than the reply holds back, and the last is beyond the first round trip.
	a.api.append(a.api.open(supportChat), said(strings.Repeat("x", 1<<20)))
	for range 32 {
		a.api.open(supportChat)
	}
	last := a.api.open(supportChat)
	a.api.append(last, said("lost"))
	a.archiveAll()
	for _, path := range a.files() {
		if strings.Contains(path, chatID(last)) {
			require.NoError(t, os.Remove(path))
		}
	}

	server := httptest.NewServer(a.router)
	t.Cleanup(server.Close)
	require.ErrorIs(t, client.New(server.URL, encode(t, acme)).Export(t.Context(), client.Owner{}, io.Discard), io.ErrUnexpectedEOF)
}
