package transcript

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// Label is an id or a name, which people write as a string or a number.
type Label string

func (l *Label) UnmarshalJSON(value []byte) error {
	var number json.Number
	if value[0] != '"' && json.Unmarshal(value, &number) == nil {
		*l = Label(number)
		return nil
	}
	return json.Unmarshal(value, (*string)(l))
}

// Moment is a time as Unix seconds or a finer unit, or as an ISO date.
// A date with no zone is UTC. Null, 0 and "" mean that the time is unknown.
type Moment struct{ time.Time }

// dateLayouts leave out 01/02/2026, which is another day in another country.
var dateLayouts = func() (layouts []string) {
	for _, day := range []string{"2006-1-2", "2006/1/2", "2006.1.2", "20060102", "2 Jan 2006", "2 January 2006", "2-Jan-2006", "Jan 2 2006", "January 2 2006"} {
		layouts = append(layouts, day)
		for _, clock := range []string{" 15:04:05", " 15:04", " 3:04:05 PM", " 3:04 PM", " 150405"} {
			for _, zone := range []string{"", "Z07:00", "Z0700", "Z07"} {
				layouts = append(layouts, day+clock+zone)
			}
		}
	}
	return layouts
}()

var (
	// dateNoise is a weekday, a zone's name in brackets, and what stands between the day and the time.
	dateNoise = regexp.MustCompile(`^(?:MON|TUE|WED|THU|FRI|SAT|SUN)[A-Z]*|\(.*\)$|, | AT `)
	dateT     = regexp.MustCompile(`(\d)T(\d)`)
	dateZone  = regexp.MustCompile(` ?(?:UTC|GMT)? ?([+-]\d\d(?::?\d\d)?)$| ?(?:UTC|GMT|Z)$`)
	// compactDate is 20260302, with or without a time. As Unix time it would be before 1977 or after 2600.
	compactDate = regexp.MustCompile(`^((?:19|20)\d{6})(\d{4}|\d{6})?$`)
)

func (m *Moment) UnmarshalJSON(value []byte) error {
	// MongoDB writes {"$date": ...}, and inside it {"$numberLong": ...}.
	if value[0] == '{' {
		if fields := AsObject(value); fields.Has("$date", "$numberlong") {
			return m.UnmarshalJSON(fields.First("$date", "$numberlong"))
		}
	}
	var written Label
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
	if at, err := time.Parse(time.RFC3339, written); err == nil {
		return at.UTC(), true
	}
	if parts := compactDate.FindStringSubmatch(written); parts != nil {
		written = parts[1] + " " + (parts[2] + "000000")[:6]
	} else if number, err := strconv.ParseFloat(written, 64); err == nil {
		return fromUnix(number)
	}
	written = dateT.ReplaceAllString(dateNoise.ReplaceAllString(strings.ToUpper(written), " "), "$1 $2")
	written = dateZone.ReplaceAllString(strings.Join(strings.Fields(written), " "), "$1")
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
		if number >= limit/1e3 && number < limit {
			return time.UnixMicro(int64(math.Round(micros))).UTC(), true
		}
	}
	return time.Time{}, false
}

// FirstKnown returns the first time that is not zero.
func FirstKnown(moments ...Moment) time.Time {
	for _, m := range moments {
		if !m.IsZero() {
			return m.Time
		}
	}
	return time.Time{}
}

// Speech is a message's content: a string, or blocks of which some are text.
type Speech struct {
	// Text has the blocks as paragraphs, and Joined has them end to end.
	Text, Joined string
	// Given is false if the field was missing.
	Given bool
	// UsesTools is true if a block was a tool call, a tool result or reasoning.
	UsesTools bool
	// Parts has those blocks and the text, in order.
	Parts []Part
}

var errContent = errors.New("content must be a string or a list of text blocks")

func (s *Speech) UnmarshalJSON(value []byte) error {
	s.Given = true
	var blocks []json.RawMessage
	switch value[0] {
	case '"', 'n':
		return json.Unmarshal(value, &s.Text)
	case '{':
		blocks = []json.RawMessage{value}
	default:
		if json.Unmarshal(value, &blocks) != nil {
			return errContent
		}
	}
	parts := make([]string, len(blocks))
	for i, raw := range blocks {
		if json.Unmarshal(raw, &parts[i]) == nil {
			s.Parts = append(s.Parts, Said(parts[i]))
			continue
		}
		if raw[0] != '{' {
			return errContent
		}
		block := AsObject(raw)
		switch kind := block.Word("type"); {
		case string(block["thought"]) == "true", strings.Contains(kind, "tool"), strings.HasPrefix(kind, "think"), kind == "reasoning":
			s.UsesTools, s.Parts = true, append(s.Parts, blockParts(block)...)
		case kind == "" || kind == "text" || kind == "input_text" || kind == "output_text" || kind == "voice_note" || kind == "refusal":
			text := block.First("text", "refusal")
			// OpenAI's Assistants API, and LibreChat after it, nest the text.
			if text[0] == '{' {
				text = AsObject(text).First("value")
			}
			if json.Unmarshal(text, &parts[i]) != nil {
				return errContent
			}
			s.Parts = append(s.Parts, Said(parts[i]))
		}
	}
	s.Text, s.Joined = Paragraphs(parts), strings.Join(parts, "")
	return nil
}

// Keyword is how a value from a fixed set is compared.
func Keyword(written string) string { return strings.ToLower(strings.TrimSpace(written)) }

// TaggedBlocks is a pattern for elements with these tags that start a line.
func TaggedBlocks(tags ...string) string {
	names := strings.Join(tags, "|")
	return `(?ms:^[ \t]*<(?:` + names + `)>.*?</(?:` + names + `)>(?:<(?:` + names + `)>.*?</(?:` + names + `)>)*)`
}

// ParseRole reads the names that programs give to speakers.
func ParseRole(written string) (Role, error) {
	switch Keyword(written) {
	case "user", "human":
		return User, nil
	case "assistant", "ai", "model", "bot", "agent", "gpt", "chatgpt", "bing", "bard":
		return Assistant, nil
	case "system", "developer":
		return System, nil
	case "tool", "function", "toolresult", "tool_result", "function_call", "function_response", "observation":
		return Tool, nil
	case "":
		return "", errors.New("role is missing")
	default:
		return "", fmt.Errorf("the role %.40q is not user, assistant, system or tool", written)
	}
}
