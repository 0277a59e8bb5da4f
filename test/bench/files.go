package main

import (
	"crypto/rand"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/stretchr/testify/require"

	"github.com/threadkeep/threadkeep/internal/doctext"
	"github.com/threadkeep/threadkeep/pkg/client"
	"github.com/threadkeep/threadkeep/test/harness"
	"github.com/threadkeep/threadkeep/test/testenv"
)

// measureFiles sends the largest file to each sort of bucket, and reads it back.
func measureFiles(r *run) {
	const size = 50 << 20
	for i, options := range [][]harness.Option{nil, {harness.WithS3()}} {
		bucket := []string{"a folder", "S3"}[i]
		t := r.newTenant(harness.Start(r, append(options, harness.Split())...))
		resident := r.resident(t.system.Replicas(harness.Chat)[0])
		var file client.File
		upload := func(size int64) client.File {
			file, err := t.api.UploadFile(r.Context(), client.Owner{AgentID: agent}, "noise.bin", io.LimitReader(rand.Reader, size))
			require.NoError(r, err)
			return file
		}
		download := func(file client.File) {
			content, err := t.api.DownloadFile(r.Context(), file.ID)
			require.NoError(r, err)
			defer content.Close()
			read, err := io.Copy(io.Discard, content)
			require.NoError(r, err)
			require.Equal(r, file.Size, read)
		}
		measure := func(name string, work func()) {
			// A new process has no freed memory to hide the work in. A small file pages the code in.
			t.system.Stop(r, harness.Chat)
			t.system.Start(r, harness.Chat)
			t.system.AwaitReady(r)
			download(upload(1))
			before := resident()
			added := max(peakDuring(resident, work)-before, 0)
			r.add(row{measure: fmt.Sprintf("Memory that a 50 MiB %s adds, with %s", name, bucket), figure: mb(added)}, added/megabyte, atMost(20, " MB"))
		}
		measure("upload", func() { file = upload(size) })
		measure("download", func() { download(file) })
	}
}

// measureFolder times `threadkeep index` from its start until nothing is pending.
func measureFolder(r *run) {
	const sectionsPerFile = 10
	system, model, files := harness.Start(r), r.embedder(), r.scaled(60)
	// newFolder returns a folder of Markdown, and its sections.
	newFolder := func() (dir string, sections []string) {
		dir = testenv.Dir(r)
		for i := range files {
			var text strings.Builder
			for j := range sectionsPerFile {
				fmt.Fprintf(&text, "# Part %d\n\n%s\n\n", j, strings.Join(r.writer.messages(3), "\n"))
			}
			require.NoError(r, os.WriteFile(filepath.Join(dir, fmt.Sprintf("notes%d.md", i)), []byte(text.String()), 0o600))
			for _, section := range doctext.Split(doctext.Prose, text.String()) {
				for _, passage := range model.Split(section.Text) {
					sections = append(sections, passage.Text)
				}
			}
		}
		return dir, sections
	}
	indexed := func() float64 {
		t := r.newTenant(system)
		dir, sections := newFolder()
		cmd := system.Command(r, "index", dir, "--agent", agent)
		cmd.Env = append(cmd.Env, "THREADKEEP_URL="+t.url, "THREADKEEP_API_KEY="+t.Key)
		return float64(len(sections)) / timed(func() {
			out, err := cmd.CombinedOutput()
			require.NoError(r, err, "%s", out)
			require.EqualValues(r, files, r.awaitIndex(t).Documents)
		}).Seconds()
	}
	rates := interleave(3, indexed, func() float64 {
		_, sections := newFolder()
		return float64(len(sections)) / timed(func() {
			_, err := model.EmbedDocuments(r.Context(), sections)
			require.NoError(r, err)
		}).Seconds()
	})
	r.addRates("Indexing a folder, passages", rates[0], "the bare embedder", rates[1], atLeast(0.7, "×"))
}
