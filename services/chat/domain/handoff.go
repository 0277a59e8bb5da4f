package domain

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/threadkeep/threadkeep/pkg/scrub"
	access "github.com/threadkeep/threadkeep/services/access/domain"
)

const (
	// MaxNoteChars bounds a hand-off note.
	MaxNoteChars = 1500
	// noteMessages is how many of the latest user messages a note may quote.
	noteMessages = 20
	// leastQuoteChars is the shortest that a quotation is cut to.
	leastQuoteChars = 40

	noteHeading = "This chat was handed off from another. There the user said:"
	emptyNote   = "This chat was handed off from another, in which the user had said nothing yet."
	quoteMark   = "\n- "
)

// Handoff asks to continue a chat with another agent: HANDOFF_AGENT_ID, if TargetAgentID is empty.
type Handoff struct {
	ChatID        string
	TargetAgentID string
}

// HandoffNote is the first message of a new chat, and where it came from.
type HandoffNote struct {
	Draft Draft
	// Source is the chat as it was when the messages QuotedSeqs were read.
	Source     Chat
	QuotedSeqs []int64
}

// HandOff opens a chat between the same user and another agent, which starts with a note of what the user said.
func (s *Service) HandOff(ctx context.Context, caller access.Caller, in Handoff) (Chat, error) {
	target := cmp.Or(in.TargetAgentID, s.options.HandoffAgentID)
	if err := normalizeName("targetAgentId", &target); err != nil {
		return Chat{}, err
	}
	userMessages := Selection{Kinds: []Kind{KindMessage}, Role: RoleUser, Limit: noteMessages}
	opening := userMessages
	opening.Ascending, opening.Limit = true, 1
	for {
		log, err := s.read(ctx, caller, in.ChatID, opening, userMessages)
		if err != nil {
			return Chat{}, err
		}
		if caller.AgentID != "" && target != s.options.HandoffAgentID {
			return Chat{}, access.ErrForbidden.Saying("A key that is bound to an agent may hand off only to %q.", s.options.HandoffAgentID)
		}
		chat := NewChat{AgentID: target, UserID: log.Chat.UserID, NoMemory: !log.Chat.Memory}
		opened, err := s.chats.HandOff(ctx, caller.Tenant, chat, writeNote(log.Chat, slices.Concat(log.Selected...)))
		if !errors.Is(err, ErrSourcesDeleted) {
			s.signals.Signal()
			return opened, err
		}
	}
}

// writeNote quotes messages in their order of worth until the note is full: the
// first, which usually states the goal, and then the latest.
func writeNote(source Chat, byWorth []Message) HandoffNote {
	note := HandoffNote{Source: source, Draft: Draft{Role: RoleSystem, Kind: KindHandoff, Status: StatusComplete}}
	quotes := map[int64]string{}
	room := MaxNoteChars - len(noteHeading)
	for i, m := range byWorth {
		if room < leastQuoteChars {
			break
		}
		// Scrubbed before it is cut, since half a credential is no longer recognised as one.
		// On one line, so that no message can pass for a part of the note itself.
		text := strings.Join(strings.Fields(scrub.Credentials(m.Content.Text)), " ")
		if _, quoted := quotes[m.Seq]; quoted || text == "" {
			continue
		}
		share := room
		if slices.ContainsFunc(byWorth[i+1:], func(other Message) bool { return other.Seq != byWorth[0].Seq }) {
			share = max(room/3, leastQuoteChars)
		}
		quotes[m.Seq] = quoteMark + shortened(text, share-len(quoteMark))
		room -= utf8.RuneCountInString(quotes[m.Seq])
		note.QuotedSeqs = append(note.QuotedSeqs, m.Seq)
		// What memory may not hold in the source must not reach it by way of the note.
		note.Draft.NoMemory = note.Draft.NoMemory || !source.Recalls(m)
	}

	slices.Sort(note.QuotedSeqs)
	lines := []string{noteHeading}
	for _, seq := range note.QuotedSeqs {
		lines = append(lines, quotes[seq])
	}
	if len(quotes) == 0 {
		lines, note.Draft.NoMemory = []string{emptyNote}, true
	}
	note.Draft.Content.Text = strings.Join(lines, "")
	return note
}

// shortened returns a text of at most n characters, which ends in an ellipsis if it was cut.
func shortened(text string, n int) string {
	if FirstChars(text, n) == text {
		return text
	}
	return FirstChars(text, n-1) + "…"
}
