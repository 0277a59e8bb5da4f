// Package reader turns a file into chats, messages and facts. It undoes compression, splits the JSON
// into records, and picks the format by their shape. It holds one conversation in memory at most.
package reader

import (
	"cmp"
	"errors"
	"fmt"
	"io"

	"github.com/threadkeep/threadkeep/cmd/threadkeep/internal/transcript"
)

var (
	// ErrUnknownFormat is the cause when the input is JSON, but no transcript.
	ErrUnknownFormat = errors.New("not a known format: `threadkeep import --help` lists them")
	// ErrUnknownConversation is the cause when the input looks like a transcript of a format that has no reader.
	ErrUnknownConversation = errors.New(`not a known format, though it seems to hold a conversation; ` +
		`write it as one {"role": ..., "content": ...} a line`)
	// ErrSeveralUsers is the cause when the input mixes the histories of different people.
	ErrSeveralUsers = errors.New("one user's memory must not get another's messages, so import each user's by themselves, with --user")
)

// Read sends the input's contents to the sink. The name is the file's, or empty
// if it has none; a plain transcript takes its chat's id from it.
//
// Each fault is an [*Error]. Where a record is a whole conversation, reading
// goes on past a bad one, and the faults are joined. Where a record is a
// message, it stops, so that a second run after a repair keeps the order.
func Read(name string, input io.Reader, sink transcript.Sink) error {
	text, err := decodeText(input)
	if err != nil {
		return &transcript.Error{Line: 1, Cause: err}
	}
	if isExport(text) {
		return sink.Export(text)
	}

	var (
		chosen format
		faults []error
		user   string
		namer  transcript.Namer
		// undecided counts the entries of a log before the one that tells its format.
		undecided int
	)
	for record, err := range records(text) {
		if errors.Is(err, errUnfinishedLine) && chosen.read != nil {
			sink.Skip(transcript.SkipUnfinished)
			break
		}
		if err == nil && chosen.read == nil {
			if chosen, err = detect(name, record.json); err == nil && chosen.read == nil {
				undecided++
				continue
			}
			for ; undecided > 0 && err == nil; undecided-- {
				sink.Skip(transcript.SkipOther)
			}
		}
		if err != nil {
			return errors.Join(append(faults, &transcript.Error{Line: record.line, Cause: err})...)
		}
		content, err := chosen.read(record.json)
		if err != nil {
			if faults = append(faults, &transcript.Error{Line: record.line, Cause: transcript.Explain(err)}); chosen.wholeChats && len(faults) < maxFaults {
				continue
			}
			break
		}
		if user = cmp.Or(user, content.User); content.User != "" && content.User != user {
			cause := fmt.Errorf("the file holds both %.40q and %.40q: %w", user, content.User, ErrSeveralUsers)
			return errors.Join(append(faults, &transcript.Error{Line: record.line, Cause: cause})...)
		}
		content.Chat.Whole = chosen.wholeChats
		if err := content.Send(record.line, &namer, sink); err != nil {
			return errors.Join(append(faults, err)...)
		}
	}
	if undecided > 0 {
		return &transcript.Error{Line: 1, Cause: ErrUnknownFormat}
	}
	if chosen.read == nil {
		sink.Skip(transcript.SkipEmptyFile)
	}
	return errors.Join(faults...)
}

// maxFaults ends the reading of a file in which nothing is right.
const maxFaults = 50
