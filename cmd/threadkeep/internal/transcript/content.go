package transcript

import (
	"fmt"
	"regexp"
	"strings"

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
var leadingThought = regexp.MustCompile(`(?s)^\s*<think(?:ing)?>.*?</think(?:ing)?>\s*`)

// content is what one record holds.
type content struct {
	chat Chat
	// user is whose history the record says it is, if it does.
	user     string
	messages []Message
	facts    []Fact
	skipped  []Reason
}

func (c *content) skip(reason Reason) { c.skipped = append(c.skipped, reason) }

// add keeps a message that has text.
func (c *content) add(message Message) error {
	if message.Role == Assistant {
		message.Text = leadingThought.ReplaceAllString(message.Text, "")
	}
	switch {
	case strings.TrimSpace(message.Text) == "":
		c.skip(SkipEmpty)
		return nil
	case len(message.Text) > maxTextBytes:
		return fmt.Errorf("a message has %d bytes of text, and the limit is 1 MiB", len(message.Text))
	case len(message.Metadata) > maxMetadataBytes:
		return fmt.Errorf("a message has %d bytes of metadata, and the limit is 16 KiB", len(message.Metadata))
	}
	message.ID = fitID(message.ID)
	c.messages = append(c.messages, message)
	return nil
}

func (c content) send(line int, sink Sink) error {
	for _, reason := range c.skipped {
		sink.Skip(reason)
	}
	chat := c.chat
	chat.ID, chat.Title = fitID(chat.ID), shorten.Start(strings.TrimSpace(chat.Title), maxTitleChars)
	for _, message := range c.messages {
		if chat.CreatedAt.IsZero() {
			chat.CreatedAt = message.CreatedAt
		}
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

// paragraphs joins the parts of a message that hold any text.
func paragraphs(parts []string) string {
	var kept []string
	for _, part := range parts {
		if strings.TrimSpace(part) != "" {
			kept = append(kept, part)
		}
	}
	return strings.Join(kept, "\n\n")
}
