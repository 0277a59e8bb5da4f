package transcript

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/threadkeep/threadkeep/internal/msgformat"
	"github.com/threadkeep/threadkeep/internal/shorten"
)

// The store's limits. Checking them here lets a dry run find them, and names the line.
const (
	maxTextBytes     = 1 << 20
	maxMetadataBytes = 16 << 10
	maxIDChars       = 256
	maxTitleChars    = 1000
	maxFactChars     = 4000
)

// leadingThought matches the thinking that open models write before their reply.
var leadingThought = regexp.MustCompile(`(?s)^\s*<think(?:ing)?>(.*?)</think(?:ing)?>\s*`)

// Content is what one record holds.
type Content struct {
	Chat Chat
	// User is whose history the record says it is, if it does.
	User     string
	Messages []Message
	facts    []Fact
	skipped  []Reason
}

// Skip counts something that is left out.
func (c *Content) Skip(reason Reason) { c.skipped = append(c.skipped, reason) }

// Add keeps a message that has text, reasoning, a call or a result.
func (c *Content) Add(message Message) error {
	if thought := leadingThought.FindStringSubmatch(message.Text); thought != nil && message.Role == Assistant {
		message.Text, message.Parts = message.Text[len(thought[0]):], append([]Part{Thought(thought[1])}, message.Parts...)
	}
	if message.settleParts() {
		c.Skip(SkipOversize)
	}
	if !message.HasText() {
		message.Text = ""
		// Some programs return results under the user's name.
		if message.Role == User && slices.ContainsFunc(message.Parts, func(p Part) bool { return p.Type == msgformat.ToolResult }) {
			message.Role = Tool
		}
	}
	switch {
	case message.Text == "" && message.Parts == nil:
		c.Skip(SkipEmpty)
		return nil
	case len(message.Text) > maxTextBytes:
		return fmt.Errorf("a message has %d bytes of text, and the limit is 1 MiB", len(message.Text))
	case len(message.Metadata) > maxMetadataBytes:
		return fmt.Errorf("a message has %d bytes of metadata, and the limit is 16 KiB", len(message.Metadata))
	}
	message.ID = fitID(message.ID)
	c.Messages = append(c.Messages, message)
	return nil
}

// Send passes what a record holds to the sink.
func (c Content) Send(line int, namer *Namer, sink Sink) error {
	for _, reason := range c.skipped {
		sink.Skip(reason)
	}
	chat := c.Chat
	chat.ID, chat.Title = fitID(chat.ID), shorten.Start(strings.TrimSpace(chat.Title), maxTitleChars)
	for _, message := range c.Messages {
		if chat.CreatedAt.IsZero() {
			chat.CreatedAt = message.CreatedAt
		}
		namer.name(chat, &message)
		if err := sink.Message(line, chat, message); err != nil {
			return err
		}
	}
	for _, fact := range c.facts {
		if err := sink.Fact(line, fact); err != nil {
			return err
		}
	}
	return nil
}

// Paragraphs joins the parts of a message that hold any text.
func Paragraphs(parts []string) string {
	var kept []string
	for _, part := range parts {
		if strings.TrimSpace(part) != "" {
			kept = append(kept, part)
		}
	}
	return strings.Join(kept, "\n\n")
}

// AddFact keeps a fact that has text.
func (c *Content) AddFact(fact Fact) error {
	switch {
	case fact.Key == "":
		return errors.New("the key or path is missing")
	case strings.TrimSpace(fact.Text) == "":
		c.Skip(SkipEmpty)
	case utf8.RuneCountInString(fact.Text) > maxFactChars:
		return fmt.Errorf("the text is longer than %d characters", maxFactChars)
	default:
		fact.Key = fitID(fact.Key)
		c.facts = append(c.facts, fact)
	}
	return nil
}

// ReadFunc reads one record of a format. It may remember earlier ones.
type ReadFunc func(record []byte) (Content, error)
