package importer

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/threadkeep/threadkeep/cmd/threadkeep/internal/transcript"
	"github.com/threadkeep/threadkeep/internal/wait"
	"github.com/threadkeep/threadkeep/pkg/client"
)

const (
	batchBytes = 2 << 20
	// recordBytes is about what a record takes beside its text.
	recordBytes = 128
	// attempts rides out a restart of the server. Sending a batch twice is harmless.
	attempts = 5
)

// refusedLine is how the server names a record that it will not store.
var refusedLine = regexp.MustCompile(`(?is)^line (\d+):\s*(.*)`)

// progress is how far an input has been stored.
type progress struct {
	// stored counts messages from the input's start.
	stored int
	// targets holds the chats that their ids alone do not place, by those ids.
	targets map[string]*target
}

// upload is the transcript.Sink for one input. It sends batches, so that memory
// stays flat and a failure costs one batch at most.
type upload struct {
	*run
	*progress

	ctx          context.Context
	path, source string

	// skip and seen count messages from the input's start.
	skip, seen int
	conflicts  int64
	// gotAny is true once the input has given a message, a fact or an export.
	gotAny bool

	// held is the next batch, and heldBytes roughly its size.
	held      []heldRecord
	heldBytes int
	body      bytes.Buffer
	// lines holds the input's line for each record in the body.
	lines []int
}

// heldRecord is a fact, or else a message.
type heldRecord struct {
	line    int
	fact    *transcript.Fact
	chat    transcript.Chat
	message transcript.Message
}

func (u *upload) Skip(reason transcript.Reason) {
	if u.seen >= u.skip {
		u.report.skipped[string(reason)]++
	}
}

func (u *upload) Message(line int, chat transcript.Chat, message transcript.Message) error {
	u.gotAny = true
	if u.seen++; u.seen <= u.skip {
		return nil
	}
	u.report.messagesRead++
	return u.hold(heldRecord{line: line, chat: chat, message: message}, len(message.Text)+len(message.Metadata))
}

func (u *upload) Fact(line int, fact transcript.Fact) error {
	u.gotAny = true
	u.report.factsRead++
	return u.hold(heldRecord{line: line, fact: &fact}, len(fact.Text)+len(fact.Details))
}

func (u *upload) hold(record heldRecord, size int) error {
	if u.AgentID == "" && u.API != nil {
		return fatalError{fmt.Errorf("%s: %w", u.path, errNoAgent)}
	}
	if u.held, u.heldBytes = append(u.held, record), u.heldBytes+size+recordBytes; u.heldBytes < batchBytes {
		return nil
	}
	return u.flush()
}

func (u *upload) flush() error {
	defer func() {
		u.body.Reset()
		u.held, u.heldBytes, u.lines = u.held[:0], 0, u.lines[:0]
	}()
	if u.API != nil && len(u.held) > 0 {
		if err := u.store(); err != nil {
			// The aligners are ahead of the server, so the next reading starts over.
			*u.progress = progress{}
			return err
		}
		u.stored = u.seen
	}
	u.report.progress(u.path)
	return nil
}

func (u *upload) store() error {
	placed, err := u.place()
	if err != nil {
		return fatalError{err}
	}
	if err := u.encode(); err != nil {
		return err
	}
	result, err := u.send()
	for chat, to := range placed {
		if chat.Unnamed && to.aligner == nil && result.Chats.Deleted > 0 {
			u.report.note(fmt.Sprintf("%s: its chat %q was deleted here. If this is another conversation, rename the file.", u.path, to.externalID))
		} else {
			u.chats.add(&to.storedChat)
		}
	}
	if err != nil {
		return locate(err, func(sent int) int { return u.lines[min(max(sent-2, 0), len(u.lines)-1)] })
	}
	u.record(result)
	return nil
}

// place finds a target for each chat in the batch that has no name, or has messages without ids.
func (u *upload) place() (map[transcript.Chat]*target, error) {
	messages, unsure := map[string][]transcript.Message{}, map[string]transcript.Chat{}
	for _, record := range u.held {
		id := record.chat.ID
		messages[id] = append(messages[id], record.message)
		if _, derived := transcript.ParseDerivedID(record.message.ID); derived || record.chat.Unnamed {
			unsure[id] = record.chat
		}
	}
	if u.targets == nil {
		u.targets = map[string]*target{}
	}
	unplaced := slices.DeleteFunc(slices.Collect(maps.Keys(unsure)), func(id string) bool { return u.targets[id] != nil })
	if err := u.chats.readAhead(u.ctx, unplaced); err != nil {
		return nil, err
	}
	placed := map[transcript.Chat]*target{}
	for id, chat := range unsure {
		if u.targets[id] == nil {
			to, err := u.chats.targetOf(u.ctx, chat, messages[id], u.source)
			if err != nil {
				return nil, err
			}
			u.targets[id] = to
		}
		if placed[chat] = u.targets[id]; placed[chat].aligner != nil {
			placed[chat].aligner.expect(messages[id])
		}
	}
	return placed, nil
}

func (u *upload) encode() error {
	whose, chatID := owner{u.AgentID, u.UserID}, ""
	// A log may give its title after its first messages.
	titles := map[string]string{}
	for _, record := range u.held {
		titles[record.chat.ID] = record.chat.Title
	}
	for _, record := range u.held {
		record.chat.Title = titles[record.chat.ID]
		if record.fact != nil {
			if err := u.add(record.line, toFactRecord(whose, *record.fact)); err != nil {
				return err
			}
			continue
		}
		to := cmp.Or(u.targets[record.chat.ID], &target{storedChat: storedChat{externalID: record.chat.ID}})
		if record.chat.ID != chatID {
			chatID = record.chat.ID
			if err := u.add(record.line, toChatRecord(whose, record.chat, to)); err != nil {
				return err
			}
		}
		if to.aligner != nil {
			record.message.ID = to.aligner.idOf(record.message)
		}
		if err := u.add(record.line, toMessageRecord(record.message)); err != nil {
			return err
		}
	}
	return nil
}

func (u *upload) add(line int, record any) error {
	u.lines = append(u.lines, line)
	encoder := json.NewEncoder(&u.body)
	encoder.SetEscapeHTML(false)
	return encoder.Encode(record)
}

func (u *upload) send() (client.ImportResult, error) {
	for attempt := 1; ; attempt++ {
		result, err := u.API.Import(u.ctx, io.MultiReader(strings.NewReader(headerLine), bytes.NewReader(u.body.Bytes()), strings.NewReader(endLine)))
		_, unreachable := errors.AsType[*url.Error](err)
		if attempt == attempts || (!unreachable && !errors.Is(err, client.ErrUnavailable) && !errors.Is(err, client.ErrRateLimited)) {
			return result, err
		}
		if wait.For(u.ctx, time.Duration(attempt)*time.Second/2) != nil {
			return result, u.ctx.Err()
		}
	}
}

// Export passes one of our own files through in one request, since its records refer to each other.
func (u *upload) Export(export io.Reader) error {
	u.gotAny = true
	if u.AgentID != "" || u.UserID != "" {
		u.report.note(u.path + ": a Threadkeep export keeps its own agents and users")
	}
	if u.API == nil {
		return u.countRecords(export)
	}
	result, err := u.API.Import(u.ctx, &meter{Reader: export, show: func(bytes int64) {
		u.report.status(fmt.Sprintf("%s: %d MB sent", u.path, bytes>>20))
	}})
	if err != nil {
		return locate(err, func(sent int) int { return sent })
	}
	u.record(result)
	return nil
}

func (u *upload) countRecords(export io.Reader) error {
	for decoder, ended, n := json.NewDecoder(export), false, 1; ; n++ {
		var record struct{ Type string }
		if err := decoder.Decode(&record); errors.Is(err, io.EOF) && ended {
			return nil
		} else if err != nil {
			return &transcript.Error{Line: n, Cause: fmt.Errorf("the export is damaged or cut short: %w", err)}
		}
		switch ended = record.Type == "end"; record.Type {
		case "message":
			u.report.messagesRead++
		case "fact":
			u.report.factsRead++
		}
	}
}

func (u *upload) record(result client.ImportResult) {
	// Another program's export cannot be given other ids, and may have been cleaned otherwise before.
	if len(u.held) == 0 || u.held[0].chat.Plain {
		u.conflicts += result.Messages.Conflicting
	}
	u.report.add(result)
}

// locate turns the server's refusal of a record into a fault of the input. Any other failure ends the run.
func locate(err error, inputLine func(sent int) int) error {
	refusal, ok := errors.AsType[*client.Error](err)
	if !ok || !errors.Is(err, client.ErrInvalid) {
		return fatalError{err}
	}
	match := refusedLine.FindStringSubmatch(refusal.Detail)
	if match == nil {
		return errors.New(refusal.Detail)
	}
	sent, _ := strconv.Atoi(match[1])
	return &transcript.Error{Line: inputLine(sent), Cause: errors.New(match[2] + " (what precedes it is stored, though not all counted)")}
}

// meter tells how much has been read.
type meter struct {
	io.Reader

	bytes int64
	show  func(bytes int64)
}

func (m *meter) Read(into []byte) (int, error) {
	n, err := m.Reader.Read(into)
	m.bytes += int64(n)
	m.show(m.bytes)
	return n, err
}
