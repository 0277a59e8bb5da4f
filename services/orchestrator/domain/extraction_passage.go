package domain

import (
	"regexp"
	"slices"
	"strings"

	"github.com/threadkeep/threadkeep/internal/gist"
	"github.com/threadkeep/threadkeep/internal/scrub"
	"github.com/threadkeep/threadkeep/internal/tokens"
	chat "github.com/threadkeep/threadkeep/services/chat/domain"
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

// utterance is a message as extraction sees it: scrubbed, without recalled text, and cut to size.
type utterance struct {
	chat.Message

	text string
	// prompt is the assistant's message that a user's follows, if any.
	prompt string
}

// passage is the part of a chat that one model call reads.
type passage struct {
	utterances []utterance
	// through is the last seq that it accounts for, including messages that it leaves out.
	through int64
}

// readPassage takes as many of the unread messages as fit, after the one before them if that was the assistant's.
func readPassage(of chat.Chat, before, unread []chat.Message, limit int) passage {
	var p passage
	room, prompt := limit, ""
	for i, message := range slices.Concat(before, unread) {
		isUser, isUnread := message.Role == chat.RoleUser, i >= len(before)
		u := utterance{Message: message}
		switch text := message.Content.Text; {
		case !of.Recalls(message), isUser && !isUnread:
		case isUser:
			u.text, u.prompt = bothEnds(ownWords(text), limit/2), prompt
		default:
			u.text = bothEnds(ownWords(text), min(maxContextTokens, limit/4))
		}
		if room -= tokens.Estimate(u.String()); room < 0 && p.through > 0 {
			break
		}
		if prompt = ""; !isUser {
			prompt = u.text
		}
		if u.text != "" {
			p.utterances = append(p.utterances, u)
		}
		if isUnread {
			p.through = message.Seq
		}
	}
	return p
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

func (u utterance) String() string {
	if u.text == "" {
		return ""
	}
	return Enclose("message", string(u.Role)+": "+u.text) + "\n"
}

// informative reports whether the user may have stated or confirmed anything in the message.
func (u utterance) informative() bool {
	return u.Role == chat.RoleUser &&
		slices.ContainsFunc(gist.Words(u.text), func(word string) bool { return !slices.Contains(smallTalk, word) })
}

func (p passage) informative() bool { return slices.ContainsFunc(p.utterances, utterance.informative) }

func (p passage) String() string {
	var text strings.Builder
	for _, u := range p.utterances {
		text.WriteString(u.String())
	}
	return text.String()
}

// said returns the user's side of the passage.
func (p passage) said() string {
	var texts []string
	for _, u := range p.utterances {
		if u.informative() {
			texts = append(texts, u.text)
		}
	}
	return strings.Join(texts, "\n")
}
