package adminpages

import (
	"cmp"
	"context"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/threadkeep/threadkeep/pkg/client"
	"github.com/threadkeep/threadkeep/services/console/site"
)

// maxImport bounds a file that is kept on the console's disk while it is read.
const maxImport = 2 << 30

// An Importer stores the history in a file, as the command "import" does, and writes its progress and its result to log.
type Importer func(ctx context.Context, api *client.Client, owner client.Owner, path string, log io.Writer) error

type imports struct {
	importer Importer
	// slot lets one import run at a time, since each may hold a long conversation in memory.
	slot chan struct{}
}

func showImport(r *site.Request) error { return show(r, "import", "Import", "import", struct{}{}) }

// A reportLine is one line of an import's report, for static/import.js.
type reportLine struct {
	Text   string `json:"text"`
	Failed bool   `json:"failed,omitempty"`
}

func (i imports) run(r *site.Request) error {
	select {
	case i.slot <- struct{}{}:
		defer func() { <-i.slot }()
	default:
		return site.Invalid("Another import is running. Try again when it has ended.")
	}
	if r.In.ContentLength < 0 || r.In.ContentLength > maxImport {
		return site.Invalid("A file may have 2 GiB here. Import a larger one with the command threadkeep import.")
	}
	folder, err := os.MkdirTemp("", "threadkeep-import-")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(folder) }()
	// The name says what the file is, and names a chat that has no id of its own.
	file, err := os.Create(filepath.Join(folder, filepath.Base(r.Field("name"))))
	if err != nil {
		return site.Invalid("That file's name cannot be used. Rename it.")
	}
	_, err = io.Copy(file, r.Upload())
	if err = cmp.Or(err, file.Close()); err != nil {
		return err
	}
	log := &reportWriter{r: r, folder: folder + string(filepath.Separator)}
	if err := i.importer(r.Ctx(), r.API, client.Owner{AgentID: r.Field("agent"), UserID: r.Field("user")}, file.Name(), log); err != nil {
		log.send(err.Error(), true)
	}
	return nil
}

// reportWriter passes an importer's lines to the page, without the temporary folder in their paths.
type reportWriter struct {
	r      *site.Request
	folder string
	mu     sync.Mutex
}

func (w *reportWriter) Write(text []byte) (int, error) {
	w.send(string(text), false)
	return len(text), nil
}

func (w *reportWriter) send(text string, failed bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	site.SendLine(w.r, reportLine{strings.TrimSpace(strings.ReplaceAll(text, w.folder, "")), failed})
}
