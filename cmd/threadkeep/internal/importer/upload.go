package importer

import (
	"bytes"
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
	// maxBatchBytes ends a batch even among calls and results.
	maxBatchBytes = 8 * batchBytes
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
	// targets holds the chats that may get more messages, by their ids in the input.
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
	if u.seen >= u.skip {
		if err := u.hold(heldRecord{line: line, chat: chat, message: message}, message.Size()); err != nil {
			return err
		}
		u.report.messagesRead++
	}
	u.seen++
	return nil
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
	if u.heldBytes >= batchBytes && u.mayEndBefore(record) {
		if err := u.flush(); err != nil {
			return err
		}
	}
	u.held, u.heldBytes = append(u.held, record), u.heldBytes+size+recordBytes
	return nil
}

// mayEndBefore keeps together what merge must see at once: a whole conversation, and a call with the text that follows it.
func (u *upload) mayEndBefore(next heldRecord) bool {
	last := u.held[len(u.held)-1]
	if last.chat.Whole {
		return last.chat.ID != next.chat.ID
	}
	return last.fact != nil || last.message.HasText() || u.heldBytes >= maxBatchBytes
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
	skipped, err := u.encode()
	if err != nil {
		return err
	}
	result, err := u.send()
	for chat, to := range placed {
		if chat.Unnamed && to.aligner == nil && result.Chats.Deleted > 0 {
			u.report.note(fmt.Sprintf("%s: its chat %q was deleted here. If this is another conversation, rename the file.", u.path, to.externalID))
		} else {
			u.chats.add(new(to.storedChat))
		}
		if chat.Whole {
			delete(u.targets, chat.ID)
		}
	}
	if err != nil {
		return locate(err, func(sent int) int { return u.lines[min(max(sent-2, 0), len(u.lines)-1)] })
	}
	u.record(result)
	for _, reason := range skipped {
		u.report.skipped[reason]++
	}
	return nil
}

// place finds a target for each chat in the batch.
func (u *upload) place() (map[transcript.Chat]*target, error) {
	messages, chats := map[string][]transcript.Message{}, map[string]transcript.Chat{}
	for _, record := range u.held {
		id := record.chat.ID
		if record.message.HasText() {
			messages[id] = append(messages[id], record.message)
		}
		if record.fact == nil {
			chats[id] = record.chat
		}
	}
	if u.targets == nil {
		u.targets = map[string]*target{}
	}
	unplaced := slices.DeleteFunc(slices.Collect(maps.Keys(chats)), func(id string) bool { return u.targets[id] != nil })
	if err := u.chats.readAhead(u.ctx, unplaced); err != nil {
		return nil, err
	}
	placed := map[transcript.Chat]*target{}
	for id, chat := range chats {
		if u.targets[id] == nil {
			to, err := u.chats.targetOf(u.ctx, chat, messages[id], u.source)
			if err != nil {
				return nil, err
			}
			if u.targets[id] = to; !chat.Plain {
				to.nearest = map[string]string{}
			}
		}
		if placed[chat] = u.targets[id]; placed[chat].aligner != nil {
			placed[chat].aligner.expect(messages[id])
		}
	}
	return placed, nil
}

// encode fills the body, and returns the reason for each message that it leaves out.
func (u *upload) encode() (skipped []string, _ error) {
	whose, order, byChat := owner{u.AgentID, u.UserID}, []string(nil), map[string][]heldRecord{}
	for _, record := range u.held {
		if record.fact != nil {
			if err := u.add(record.line, toFactRecord(whose, *record.fact)); err != nil {
				return nil, err
			}
			continue
		}
		if byChat[record.chat.ID] == nil {
			order = append(order, record.chat.ID)
		}
		byChat[record.chat.ID] = append(byChat[record.chat.ID], record)
	}
	for _, id := range order {
		held := byChat[id]
		chat, section := held[0].chat, u.targets[id].sectionOf(held)
		// A log may give its title after its first messages.
		chat.Title = held[len(held)-1].chat.Title
		err := u.add(held[0].line, toChatRecord(whose, chat, u.targets[id], section.headSeq))
		for i := 0; i < len(section.records) && err == nil; i++ {
			err = u.add(section.lines[i], section.records[i])
		}
		if err != nil {
			return nil, err
		}
		skipped = append(skipped, section.skipped...)
	}
	return skipped, nil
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
