// Package importer sends transcripts to the API: from files, folders, zip
// archives and standard input, once or whenever they grow.
package importer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/threadkeep/threadkeep/cmd/threadkeep/internal/transcript/reader"
	"github.com/threadkeep/threadkeep/pkg/client"
)

var errNoAgent = errors.New("say whose history this is with --agent; only Threadkeep's own exports name their agents")

// Options describe an import.
type Options struct {
	// API is nil for a dry run, which only reads.
	API *client.Client
	// AgentID and UserID own what is imported from other programs' formats.
	AgentID, UserID string
	Stdin           io.Reader
	// Out gets the final counts; Log gets progress and problems.
	Out, Log io.Writer
}

// Run imports each path once; "-" is standard input. It goes on past a bad
// file, and fails at the end if there was any.
func Run(ctx context.Context, options Options, paths []string) error {
	run := newRun(options)
	err := run.importAll(ctx, paths, func(input input) error {
		return run.importOne(ctx, input, &progress{})
	})
	run.report.print(options.Out)
	switch {
	case err != nil:
		return err
	case run.report.problems > 0:
		return fmt.Errorf("%s, listed above; all the rest was read, and a second run adds only what is missing", count(run.report.problems, "problem"))
	case run.report.files == 0:
		return fmt.Errorf("found no transcript in %s", strings.Join(paths, ", "))
	case len(run.report.withoutMessages) == int(run.report.files):
		return errors.New("found no message or fact to import")
	default:
		return nil
	}
}

// run is one pass over the inputs.
type run struct {
	Options

	report *report
	chats  *storedChats
}

func newRun(options Options) *run {
	whose := client.Owner{AgentID: options.AgentID, UserID: cmp.Or(options.UserID, "default")}
	return &run{Options: options, report: newReport(options.Log, options.API == nil), chats: &storedChats{api: options.API, whose: whose}}
}

// importAll reports the faults of single inputs, and returns only an error that dooms them all.
func (r *run) importAll(ctx context.Context, paths []string, importOne func(input) error) error {
	for _, path := range paths {
		for input, err := range inputsAt(path, r.Stdin) {
			if err == nil {
				err = importOne(input)
			}
			if fatal, ok := errors.AsType[fatalError](err); ok {
				return fatal.error
			}
			if ctx.Err() != nil {
				return ctx.Err()
			}
			if err != nil {
				r.report.problem(input.path, err)
			}
		}
	}
	return nil
}

// fatalError is a failure that every later input would meet too.
type fatalError struct{ error }

// importOne takes an input up where an earlier reading left it, and notes how far it has come.
func (r *run) importOne(ctx context.Context, input input, done *progress) error {
	content, err := input.open()
	if err != nil {
		return err
	}
	defer content.Close()

	upload := &upload{run: r, ctx: ctx, path: input.path, source: input.source(), progress: done, skip: done.stored}
	err = reader.Read(input.name, content, upload)
	if input.found && errors.Is(err, reader.ErrUnknownFormat) || input.guessed && err != nil && !upload.gotAny {
		// Exports come with files such as user.json.
		r.report.notTranscripts = append(r.report.notTranscripts, input.path)
		return nil
	}
	r.report.files++
	if err == nil && !upload.gotAny {
		r.report.withoutMessages = append(r.report.withoutMessages, input.path)
	}
	if errors.Is(err, reader.ErrSeveralUsers) {
		// What came first may be the wrong user's too.
		return err
	}
	// What came before a fault is stored all the same.
	err = errors.Join(err, upload.flush())
	if upload.conflicts > 0 {
		err = errors.Join(err, fmt.Errorf("%s with the id of a stored message but other content, which was kept; give them new ids, or another chat",
			count(upload.conflicts, "message")))
	}
	return err
}
