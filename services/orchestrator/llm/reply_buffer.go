package llm

import (
	"bytes"
	"regexp"
	"strconv"
	"strings"
	"time"
	"unicode"
)

const (
	// A reply is repeating when its last repeatWindow bytes are one piece of text of at
	// most maxRepeatPeriod bytes over and over.
	repeatWindow    = 3000
	maxRepeatPeriod = 500
	repeatCheckStep = 256
	// Blank tables and lines written out repeat too, but they end. So a reply is
	// stopped only when its repeats pass both of these.
	minRunawayBytes   = 16 << 10
	minRunawayRepeats = 200
	// maxReplyBytes stops a server that ignores the output limit well before
	// the reply is too long to store.
	maxReplyBytes = 512 << 10

	closeThink = "</think>"
)

// thinkingTags maps each tag with which a model opens its thinking to the one that closes it.
var thinkingTags = map[string]string{
	"<think>": closeThink, "<thinking>": "</thinking>", "<thought>": "</thought>",
	"<seed:think>": "</seed:think>", "[THINK]": "[/THINK]", "◁think▷": "◁/think▷",
}

var count = regexp.MustCompile(`\b\d{1,2},?\d{0,3}\b`)

// LargestCount returns the most repeats that a message could be asking for.
func LargestCount(message string) (largest int) {
	for _, digits := range count.FindAllString(message, -1) {
		n, _ := strconv.Atoi(strings.ReplaceAll(digits, ",", "")) // It has five digits at most.
		largest = max(largest, n)
	}
	return largest
}

// replyBuffer gathers a reply. It leaves out the thinking that a server with no
// reasoning parser sends first, and watches for runaway repetition.
type replyBuffer struct {
	// wanted is how many repeats the user may have asked for.
	wanted int
	// closing is the tag that ends the thinking under way.
	closing string
	// presumed is set while that thinking had no opening tag, and may yet turn out to be the reply.
	presumed bool
	// thought is set once some thinking has ended, and untagged if it had no opening tag.
	thought, untagged bool

	text []byte
	// held is thinking, or else a start that may still become a tag or stay blank.
	held      []byte
	received  int
	firstAt   time.Time
	checkedAt int
}

// add returns the text to show.
func (t *replyBuffer) add(piece string) string {
	t.received += len(piece)
	switch {
	case t.closing != "":
		from := max(len(t.held)-len(t.closing), 0)
		t.held = append(t.held, piece...)
		if _, rest, closed := bytes.Cut(t.held[from:], []byte(t.closing)); closed {
			t.untagged = t.untagged || t.presumed
			return t.restart(string(rest))
		}
		return ""
	case len(t.text) == 0:
		return t.begin(piece)
	default:
		return t.extend(piece)
	}
}

// restart drops all that came before the end of some thinking.
func (t *replyBuffer) restart(rest string) string {
	t.text, t.held, t.closing, t.presumed, t.thought, t.checkedAt = nil, nil, "", false, true, 0
	return t.begin(rest)
}

// begin holds back leading white space as well as tags: some models write a blank
// line before a tool call, and showing it would rule out a fallback.
func (t *replyBuffer) begin(piece string) string {
	t.held = append(t.held, piece...)
	start := strings.TrimLeftFunc(string(t.held), unicode.IsSpace)
	for opening, closing := range thinkingTags {
		if rest, opened := strings.CutPrefix(start, opening); opened {
			t.held, t.closing = nil, closing
			return t.add(rest)
		}
		if strings.HasPrefix(opening, start) {
			return ""
		}
	}
	if !t.thought {
		start = string(t.held)
	}
	t.held, t.firstAt = nil, time.Now()
	return t.extend(start)
}

// extend looks out for a closing tag alone, as when the chat template wrote the opening one.
func (t *replyBuffer) extend(piece string) string {
	from := max(len(t.text)-len(closeThink)+1, 0)
	t.text = append(t.text, piece...)
	if at := bytes.Index(t.text[from:], []byte(closeThink)); at >= 0 && !t.thought && !mentionsTag(t.text[:from+at]) {
		t.untagged = true
		return t.restart(string(t.text[from+at+len(closeThink):]))
	}
	return piece
}

// mentionsTag reports whether a closing tag after this text is part of what the model says:
// one of a pair, a word in a sentence, or in quotes or code.
func mentionsTag(before []byte) bool {
	return len(before) > 0 && strings.IndexByte(" `\"'(*", before[len(before)-1]) >= 0 ||
		bytes.Contains(before, []byte("<think>")) || bytes.Count(before, []byte("```"))%2 == 1
}

// end returns what was held back of a reply that has ended by itself, and was no thinking after all.
func (t *replyBuffer) end() string {
	if t.closing != "" && !t.presumed || len(bytes.TrimSpace(t.held)) == 0 {
		return ""
	}
	t.text, t.held, t.firstAt = t.held, nil, time.Now()
	return string(t.text)
}

// ranAway reports whether a reply that is still being written should be stopped.
func (t *replyBuffer) ranAway() bool {
	switch {
	case t.received > maxReplyBytes:
		return true
	case len(t.text) == 0:
		return t.closing == "" && len(t.held) >= repeatWindow
	case len(t.text) < max(minRunawayBytes, t.checkedAt+repeatCheckStep):
		return false
	}
	t.checkedAt = len(t.text)
	return t.repeats(minRunawayBytes, minRunawayRepeats)
}

// repeats reports whether the text ends in one piece of text over and over, for that
// many bytes and times, and for twice as many times as the user may have wanted.
func (t *replyBuffer) repeats(size, times int) bool {
	for period := 1; period <= maxRepeatPeriod; period++ {
		span := max(size, period*max(times, 2*t.wanted))
		if span > len(t.text) {
			return false
		}
		if tail := t.text[len(t.text)-span:]; bytes.Equal(tail[period:], tail[:span-period]) {
			return true
		}
	}
	return false
}
