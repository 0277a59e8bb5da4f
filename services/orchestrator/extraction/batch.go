package extraction

import (
	"regexp"
	"slices"
	"strings"

	"github.com/threadkeep/threadkeep/internal/gist"
	"github.com/threadkeep/threadkeep/internal/scrub"
	"github.com/threadkeep/threadkeep/internal/tokens"
	chat "github.com/threadkeep/threadkeep/services/chat/domain"
	"github.com/threadkeep/threadkeep/services/orchestrator/prompt"
)

// maxContextTokens is as much of the assistant's reply as is shown. It only gives the user's words their sense.
const maxContextTokens = 300

var (
	// pastedBlock is a memory block that a caller with its own model loop stored as part of the user's message.
	pastedBlock = regexp.MustCompile(`(?s)<memory>.*?(?:</memory>|$)`)

	// smallTalk holds the stems of a message that says nothing by itself.
	smallTalk = gist.Words(`hi hello hey there good morning afternoon evening night how you thanks thank so much
		ok okay cool great nice bye goodbye see later ping pong heartbeat test`)
)

// batchMessage is a message as extraction sees it: scrubbed, without recalled text, and cut to size.
type batchMessage struct {
	chat.Message

	text string
	// previous is the assistant's message that a user's follows, if any.
	previous string
}

// batch is the part of a chat that one model call reads.
type batch struct {
	messages []batchMessage
	// through is the last seq that it accounts for, including messages that it leaves out.
	through int64
}

// newBatch takes as many of the unread messages as fit, after the one before them if that was the assistant's.
func newBatch(of chat.Chat, before, unread []chat.Message, limit int) batch {
	var b batch
	room, previous := limit, ""
	for i, message := range slices.Concat(before, unread) {
		isUser, isUnread := message.Role == chat.RoleUser, i >= len(before)
		u := batchMessage{Message: message}
		switch text := message.Content.Text; {
		case !of.Recalls(message), isUser && !isUnread:
		case isUser:
			u.text, u.previous = bothEnds(ownWords(text), limit/2), previous
		default:
			u.text = bothEnds(ownWords(text), min(maxContextTokens, limit/4))
		}
		if room -= tokens.Estimate(u.String()); room < 0 && b.through > 0 {
			break
		}
		if previous = ""; !isUser {
			previous = u.text
		}
		if u.text != "" {
			b.messages = append(b.messages, u)
		}
		if isUnread {
			b.through = message.Seq
		}
	}
	return b
}

func ownWords(text string) string {
	return strings.TrimSpace(scrub.Credentials(pastedBlock.ReplaceAllString(text, "")))
}

// bothEnds cuts the middle out of a long text. People say what they mean before or after what they paste.
func bothEnds(text string, limit int) string {
	if tokens.Clip(text, limit) == text {
		return text
	}
	backwards := []rune(text)
	slices.Reverse(backwards)
	end := []rune(tokens.Clip(string(backwards), limit/2))
	slices.Reverse(end)
	return tokens.Clip(text, limit/2) + "\n[…]\n" + string(end)
}

func (u batchMessage) String() string {
	if u.text == "" {
		return ""
	}
	return prompt.Enclose("message", string(u.Role)+": "+u.text) + "\n"
}

// informative reports whether the user may have stated or confirmed anything in the message.
func (u batchMessage) informative() bool {
	// Word by word, since the first nearly always settles it.
	return u.Role == chat.RoleUser && slices.ContainsFunc(strings.Fields(u.text), func(written string) bool {
		return slices.ContainsFunc(gist.Words(written), func(word string) bool { return !slices.Contains(smallTalk, word) })
	})
}

// authors returns the users who may have stated anything in the batch.
func (b batch) authors(of chat.Chat) (authors []string) {
	for _, u := range b.messages {
		if author := of.AuthorOf(u.Draft); !slices.Contains(authors, author) && u.informative() {
			authors = append(authors, author)
		}
	}
	return authors
}

// by returns the batch without the messages of other users.
func (b batch) by(of chat.Chat, author string) batch {
	b.messages = slices.DeleteFunc(slices.Clone(b.messages), func(u batchMessage) bool { return u.Role == chat.RoleUser && of.AuthorOf(u.Draft) != author })
	return b
}

func (b batch) String() string {
	var text strings.Builder
	for _, u := range b.messages {
		text.WriteString(u.String())
	}
	return text.String()
}

// said returns the user's side of the batch.
func (b batch) said() string {
	var texts []string
	for _, u := range b.messages {
		if u.informative() {
			texts = append(texts, u.text)
		}
	}
	return strings.Join(texts, "\n")
}
