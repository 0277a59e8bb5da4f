package transcript

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
)

// label is an id or a name, which people write as a string or a number.
type label string

func (l *label) UnmarshalJSON(value []byte) error {
	var number json.Number
	if value[0] != '"' && json.Unmarshal(value, &number) == nil {
		*l = label(number)
		return nil
	}
	return json.Unmarshal(value, (*string)(l))
}

// moment is a time as Unix seconds or a finer unit, or as an ISO date.
// A date with no zone is UTC. Null, 0 and "" mean that the time is unknown.
type moment struct{ time.Time }

var dateLayouts = []string{
	time.RFC3339, "2006-01-02T15:04:05Z0700", "2006-01-02T15:04:05Z07", "2006-01-02T15:04:05",
	"2006-01-02T15:04Z07:00", "2006-01-02T15:04", time.DateOnly,
}

func (m *moment) UnmarshalJSON(value []byte) error {
	var written label
	if json.Unmarshal(value, &written) == nil {
		if at, ok := parseMoment(strings.TrimSpace(string(written))); ok && at.Year() >= 1 && at.Year() <= 9999 {
			m.Time = at
			return nil
		}
	}
	return fmt.Errorf("the time %.40s is neither Unix time nor an ISO date such as 2026-02-24T10:00:00Z", value)
}

func parseMoment(written string) (time.Time, bool) {
	if written == "" {
		return time.Time{}, true
	}
	if number, err := strconv.ParseFloat(written, 64); err == nil {
		return fromUnix(number)
	}
	written = strings.Replace(strings.ToUpper(written), " ", "T", 1)
	written = strings.ReplaceAll(strings.Replace(written, "UTC", "Z", 1), " ", "")
	for _, layout := range dateLayouts {
		if at, err := time.Parse(layout, written); err == nil {
			return at.UTC(), true
		}
	}
	return time.Time{}, false
}

// fromUnix tells the unit by the size: each one's range covers 1973 to 5138.
func fromUnix(number float64) (time.Time, bool) {
	if number == 0 {
		return time.Time{}, true
	}
	micros := number * 1e6
	for limit := 1e11; limit <= 1e20; limit, micros = limit*1e3, micros/1e3 {
		if number > 0 && number < limit {
			return time.UnixMicro(int64(math.Round(micros))).UTC(), true
		}
	}
	return time.Time{}, false
}

// firstKnown returns the first time that is not zero.
func firstKnown(moments ...moment) time.Time {
	for _, m := range moments {
		if !m.IsZero() {
			return m.Time
		}
	}
	return time.Time{}
}

// speech is a message's content: a string, or blocks of which some are text.
type speech struct {
	text string
	// given is false if the field was missing.
	given bool
	// usesTools is true if a block was a tool call, a tool result or reasoning.
	usesTools bool
}

var errContent = errors.New("content must be a string or a list of text blocks")

func (s *speech) UnmarshalJSON(value []byte) error {
	s.given = true
	var blocks []json.RawMessage
	switch value[0] {
	case '"', 'n':
		return json.Unmarshal(value, &s.text)
	case '{':
		blocks = []json.RawMessage{value}
	default:
		if json.Unmarshal(value, &blocks) != nil {
			return errContent
		}
	}
	parts := make([]string, len(blocks))
	for i, raw := range blocks {
		var block struct{ Type, Text string }
		if json.Unmarshal(raw, &block.Text) != nil && json.Unmarshal(raw, &block) != nil {
			return errContent
		}
		switch block.Type {
		case "", "text", "input_text", "output_text", "voice_note":
			parts[i] = block.Text
		case "thinking", "toolCall", "tool_use", "tool_result":
			s.usesTools = true
		}
	}
	s.text = paragraphs(parts)
	return nil
}

// toolRole marks a message that is a tool's and not a speaker's.
const toolRole Role = "tool"

func parseRole(written string) (Role, error) {
	switch strings.ToLower(strings.TrimSpace(written)) {
	case "user", "human":
		return User, nil
	case "assistant", "ai", "model", "bot":
		return Assistant, nil
	case "system", "developer":
		return System, nil
	case "tool", "function", "toolresult", "tool_result":
		return toolRole, nil
	case "":
		return "", errors.New("role is missing")
	default:
		return "", fmt.Errorf("the role %.40q is not user, assistant, system or tool", written)
	}
}
