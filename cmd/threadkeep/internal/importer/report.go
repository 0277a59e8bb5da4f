package importer

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/term"

	"github.com/threadkeep/threadkeep/cmd/threadkeep/internal/transcript"
	"github.com/threadkeep/threadkeep/pkg/client"
)

const (
	eraseLine = "\r\x1b[K"
	// A terminal redraws one line; a log gets a new one, so less often.
	terminalEvery = 200 * time.Millisecond
	logEvery      = 5 * time.Second

	listedFiles = 5
)

// report counts what became of the input, and shows progress.
type report struct {
	dryRun bool

	files, problems         int64
	messagesRead, factsRead int64
	chats, messages, facts  int64
	uploads, documents      int64
	skipped                 map[string]int64
	// These hold the paths of the files that gave nothing.
	notTranscripts, withoutMessages []string

	// The HTTP transport reports an export's progress from a goroutine of its own.
	mu       sync.Mutex
	log      io.Writer
	terminal bool
	shown    time.Time
}

func newReport(log io.Writer, dryRun bool) *report {
	file, isFile := log.(*os.File)
	return &report{dryRun: dryRun, skipped: map[string]int64{}, log: log, terminal: isFile && term.IsTerminal(int(file.Fd())), shown: time.Now()}
}

func (r *report) add(result client.ImportResult) {
	r.chats += result.Chats.Stored
	r.messages += result.Messages.Stored
	r.facts += result.Facts.Stored
	r.uploads, r.documents = r.uploads+result.Files.Stored, r.documents+result.Documents.Stored
	r.skipped[alreadyStored] += result.Messages.Existing + result.Facts.Existing
	r.skipped[deletedHere] += result.Messages.Deleted + result.Facts.Deleted
	r.skipped["in conflict with what is stored"] += result.Messages.Conflicting + result.Facts.Conflicting
	r.skipped["of a type that the server does not know"] += result.Unknown
}

func (r *report) progress(path string) {
	r.status(fmt.Sprintf("%s read, %d stored; at %s", count(r.messagesRead, "message"), r.messages, path))
}

func (r *report) status(line string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	switch since := time.Since(r.shown); {
	case r.terminal && since >= terminalEvery:
		fmt.Fprintf(r.log, "%s%.78s", eraseLine, line)
	case since >= logEvery:
		fmt.Fprintln(r.log, line)
	default:
		return
	}
	r.shown = time.Now()
}

// note prints a line that stays, in place of the progress. An empty one only clears that.
func (r *report) note(line string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.terminal {
		fmt.Fprint(r.log, eraseLine)
	}
	if line != "" {
		fmt.Fprintln(r.log, line)
	}
}

// problem prints each of the faults as file:line: cause.
func (r *report) problem(path string, err error) {
	if joined, ok := err.(interface{ Unwrap() []error }); ok {
		for _, each := range joined.Unwrap() {
			r.problem(path, each)
		}
		return
	}
	r.problems++
	if fault, ok := errors.AsType[*transcript.Error](err); ok {
		path, err = fmt.Sprintf("%s:%d", path, fault.Line), fault.Cause
	}
	r.note(fmt.Sprintf("%s: %v", path, err))
}

func (r *report) print(out io.Writer) {
	r.note("")
	if r.dryRun {
		fmt.Fprintf(out, "Dry run: found %s and %s in %s. Nothing was stored.\n",
			count(r.messagesRead, "message"), count(r.factsRead, "fact"), count(r.files, "file"))
	} else {
		fmt.Fprintf(out, "Stored %s, %s and %s from %s.\n",
			count(r.messages, "message"), count(r.chats, "new chat"), count(r.facts, "fact"), count(r.files, "file"))
	}
	if r.uploads+r.documents > 0 {
		fmt.Fprintf(out, "Stored %s and %s too.\n", count(r.uploads, "upload"), count(r.documents, "document"))
	}
	if r.messages > 0 {
		r.note(`An import calls no model. To extract facts from these chats, POST /v1/consolidations with {"agentId": "..."}.`)
	}
	for _, reason := range slices.Sorted(maps.Keys(r.skipped)) {
		if r.skipped[reason] > 0 {
			fmt.Fprintf(out, "Skipped %d: %s\n", r.skipped[reason], reason)
		}
	}
	listFiles(out, r.notTranscripts, "in no known format")
	listFiles(out, r.withoutMessages, "without messages")
}

func listFiles(out io.Writer, names []string, why string) {
	if len(names) > 0 {
		listed := strings.Join(names[:min(len(names), listedFiles)], ", ")
		if len(names) > listedFiles {
			listed += ", ..."
		}
		fmt.Fprintf(out, "Skipped %s %s: %s\n", count(int64(len(names)), "file"), why, listed)
	}
}

func count(n int64, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
