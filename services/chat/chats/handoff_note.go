package chats

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/threadkeep/threadkeep/internal/scrub"
	"github.com/threadkeep/threadkeep/internal/shorten"
	"github.com/threadkeep/threadkeep/services/chat/domain"
)

const (
	// A note has one room for its heading and the user's words, and another for the agent's.
	// What the user agreed to is usually a reply, and much longer than the "yes".
	userNoteChars  = 1500
	agentNoteChars = 4500
	// noteMessages is how many of each side's latest messages a note may quote.
	noteMessages = 20
	// mainQuotes is how many of each side's messages get the room before any other does.
	mainQuotes = 3
	// leastQuoteChars is the shortest that any other is cut to.
	leastQuoteChars = 100
	noteTitleChars  = 60
)

// quote is a line of a note.
type quote struct {
	message domain.Message
	line    string
}

func (q quote) length() int { return utf8.RuneCountInString(q.line) }

// writeNote takes each side's messages in their order of worth: the opening, which
// usually states the goal, and then the latest.
func writeNote(source domain.Chat, fromUser, fromAgent []domain.Message) domain.HandoffNote {
	text := fmt.Sprintf("This chat was handed off from the agent %q.", source.AgentID)
	const opening = " What was said there:"
	room := userNoteChars - utf8.RuneCountInString(text+opening)
	quotes := slices.Concat(fit(quotesOf(fromUser), room), fit(quotesOf(fromAgent), agentNoteChars))
	slices.SortFunc(quotes, func(a, b quote) int { return cmp.Compare(a.message.Seq, b.message.Seq) })

	note := domain.HandoffNote{Source: source, Draft: domain.Draft{Role: domain.RoleSystem, Kind: domain.KindHandoff, Status: domain.StatusComplete, NoMemory: len(quotes) == 0}}
	if len(quotes) > 0 {
		text += opening
	}
	for _, q := range quotes {
		text, note.Quoted = text+q.line, append(note.Quoted, q.message)
		// What memory may not hold in the source must not reach it by way of the note.
		note.Draft.NoMemory = note.Draft.NoMemory || !source.Recalls(q.message)
	}
	note.Draft.Content.Text = text
	return note
}

// titleOf is the source's, or else the user's first words. It goes when the note does, so
// one that was made from a message serves only if the note goes with that message.
func titleOf(n domain.HandoffNote) string {
	source := n.Source
	if source.Title != "" && (source.TitleSeq == 0 || slices.ContainsFunc(n.Quoted, func(m domain.Message) bool { return m.Seq == source.TitleSeq })) {
		return source.Title
	}
	if first := slices.IndexFunc(n.Quoted, func(m domain.Message) bool { return m.Role == domain.RoleUser }); first >= 0 {
		return shorten.WithEllipsis(oneLine(n.Quoted[first]), noteTitleChars)
	}
	return "Handed off from " + source.AgentID
}

// oneLine keeps a message from passing for a part of the note itself. It is scrubbed
// before it is cut, since half a credential is no longer recognised as one.
func oneLine(m domain.Message) string {
	var text strings.Builder
	text.WriteString(m.Content.Text)
	for _, file := range m.Content.Attachments {
		fmt.Fprintf(&text, " [Attachment %q]", cmp.Or(file.Name, file.FileID))
	}
	return strings.Join(strings.Fields(scrub.Credentials(text.String())), " ")
}

func quotesOf(messages []domain.Message) (quotes []quote) {
	for _, m := range messages {
		speaker := "User"
		if m.Role == domain.RoleUser && m.AuthorID != "" {
			speaker = fmt.Sprintf("User %q", m.AuthorID)
		}
		if m.Kind == domain.KindHandoff {
			speaker = "Earlier hand-off"
		} else if m.Role == domain.RoleAssistant {
			speaker = "Agent"
		}
		if text := oneLine(m); text != "" && !slices.ContainsFunc(quotes, func(q quote) bool { return q.message.Seq == m.Seq }) {
			quotes = append(quotes, quote{m, "\n- " + speaker + ": " + text})
		}
	}
	return quotes
}

// fit returns the quotes that a room has space for. None is cut while space is left.
func fit(byWorth []quote, room int) []quote {
	main := min(mainQuotes, len(byWorth))
	room = divide(byWorth[:main], room)
	end := main
	for spare := room; end < len(byWorth); end++ {
		if spare -= min(byWorth[end].length(), leastQuoteChars); spare < 0 {
			break
		}
	}
	divide(byWorth[main:end], room)
	return byWorth[:end]
}

// divide gives each quote an equal part of a room, and the longer ones what the shorter leave. It returns what is left.
func divide(quotes []quote, room int) int {
	slices.SortFunc(quotes, func(a, b quote) int { return cmp.Compare(a.length(), b.length()) })
	for i := range quotes {
		quotes[i].line = shorten.WithEllipsis(quotes[i].line, room/(len(quotes)-i))
		room -= quotes[i].length()
	}
	return room
}
