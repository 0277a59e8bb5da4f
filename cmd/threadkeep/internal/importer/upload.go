package importer

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/threadkeep/threadkeep/pkg/client"
	"github.com/threadkeep/threadkeep/pkg/transcript"
)

const (
	batchBytes = 2 << 20
	// attempts rides out a restart of the server. Sending a batch twice is harmless.
	attempts = 5
)

// refusedLine is how the server names a record that it will not store.
var refusedLine = regexp.MustCompile(`(?is)^line (\d+):\s*(.*)`)

// upload is the transcript.Sink for one input. It sends batches, so that memory
// stays flat and a failure costs one batch at most.
type upload struct {
	*run

	ctx  context.Context
	path string

	// skip, seen and acknowledged count messages from the input's start.
	skip, seen, acknowledged int
	conflicts                int64

	body bytes.Buffer
	// lines holds the input's line for each record in the body.
	lines []int
	// chatID is the chat that the body's next message would join.
	chatID string
}

func (u *upload) Skip(reason transcript.Reason) {
	if u.seen >= u.skip {
		u.report.skipped[string(reason)]++
	}
}

func (u *upload) Message(line int, chat transcript.Chat, message transcript.Message) error {
	if u.seen++; u.seen <= u.skip {
		return nil
	}
	u.report.messagesRead++
	if chat.ID != u.chatID {
		u.chatID = chat.ID
		if err := u.add(line, toChatRecord(owner{u.AgentID, u.UserID}, chat)); err != nil {
			return err
		}
	}
	if err := u.add(line, toMessageRecord(message)); err != nil || u.body.Len() < batchBytes {
		return err
	}
	return u.flush()
}

func (u *upload) Fact(line int, fact transcript.Fact) error {
	u.report.factsRead++
	return u.add(line, toFactRecord(owner{u.AgentID, u.UserID}, fact))
}

func (u *upload) add(line int, record any) error {
	if u.AgentID == "" && u.API != nil {
		return fatalError{fmt.Errorf("%s: %w", u.path, errNoAgent)}
	}
	u.lines = append(u.lines, line)
	encoder := json.NewEncoder(&u.body)
	encoder.SetEscapeHTML(false)
	return encoder.Encode(record)
}

func (u *upload) flush() error {
	defer func() {
		u.body.Reset()
		u.lines, u.chatID = u.lines[:0], ""
	}()
	if u.API != nil && len(u.lines) > 0 {
		result, err := u.send()
		if err != nil {
			return locate(err, func(sent int) int { return u.lines[min(max(sent-2, 0), len(u.lines)-1)] })
		}
		u.record(result)
		u.acknowledged = u.seen
	}
	u.report.progress(u.path)
	return nil
}

func (u *upload) send() (client.ImportResult, error) {
	for attempt := 1; ; attempt++ {
		result, err := u.API.Import(u.ctx, io.MultiReader(strings.NewReader(headerLine), bytes.NewReader(u.body.Bytes()), strings.NewReader(endLine)))
		_, unreachable := errors.AsType[*url.Error](err)
		if attempt == attempts || (!unreachable && !errors.Is(err, client.ErrUnavailable) && !errors.Is(err, client.ErrRateLimited)) {
			return result, err
		}
		select {
		case <-u.ctx.Done():
			return result, u.ctx.Err()
		case <-time.After(time.Duration(attempt) * time.Second / 2):
		}
	}
}

// Export passes one of our own files through in one request, since its records refer to each other.
func (u *upload) Export(export io.Reader) error {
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
	u.conflicts += result.Messages.Conflicting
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
