package prompt

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/threadkeep/threadkeep/internal/doctext"
	"github.com/threadkeep/threadkeep/internal/msgformat"
	"github.com/threadkeep/threadkeep/internal/tokens"
	access "github.com/threadkeep/threadkeep/services/access/domain"
	chat "github.com/threadkeep/threadkeep/services/chat/domain"
	file "github.com/threadkeep/threadkeep/services/file/domain"
	"github.com/threadkeep/threadkeep/services/orchestrator/domain"
)

const (
	// fileText is the type of the part that [Files.Show] makes of a file that is no image. It has a FileID if it is whole, and is never stored.
	fileText msgformat.PartType = "threadkeep.fileText"
	// maxFileTokens bounds the files of one prompt, however large the window.
	maxFileTokens = 50_000
	// noteTokens is about what a file's name and tag cost, and the least that is worth showing of it.
	noteTokens = 60
	// charsPerToken is more than any text has.
	charsPerToken = 6

	cutNote = "\n[The rest of the file is left out.]"
)

// Files shows a model the uploads in a chat's messages.
type Files struct {
	Store  domain.IFileGateway
	Caller access.Caller
	Chat   chat.Chat
}

// Show returns the messages with their files in them, in about room tokens. The newest message is served first.
// whole reports whether its own files are there in full.
func (f Files) Show(ctx context.Context, messages []chat.Message, room int) (_ []chat.Message, whole bool, _ error) {
	room, whole = min(room, maxFileTokens), true
	messages = slices.Clone(messages)
	shown := map[string]bool{}
	for i := range slices.Backward(messages) {
		m, newest := &messages[i], i == len(messages)-1
		ids := slices.DeleteFunc(m.Content.FileIDs(), func(id string) bool { return shown[id] })
		if len(ids) == 0 || m.Role != chat.RoleUser || !newest && (room < noteTokens || len(shown)+len(ids) > chat.MaxFiles) {
			continue
		}
		contents, err := f.Store.Contents(ctx, f.Caller, file.ContentQuery{Owner: f.Chat.MemoryOwner(), ChatID: f.Chat.ID, IDs: ids, MaxChars: max(room, 1) * charsPerToken})
		if err != nil {
			return nil, false, err
		}
		// The smallest go first, and leave what they do not need to the others.
		slices.SortFunc(contents, func(a, b file.Content) int { return cmp.Or(len(a.Text)-len(b.Text), cmp.Compare(a.ID, b.ID)) })
		parts := map[string][]msgformat.Part{}
		for n, content := range contents {
			own, cost, complete := partsOf(content, room/(len(contents)-n), room)
			parts[content.ID], room, whole = own, room-cost, whole && (complete || !newest)
		}
		m.Content.Parts = slices.Clone(m.Content.Parts)
		for _, id := range ids {
			if shown[id] = true; parts[id] == nil {
				parts[id], whole = []msgformat.Part{{Type: fileText, Name: id, Text: "[The file has been deleted.]"}}, whole && !newest
			}
			m.Content.Parts = append(m.Content.Parts, parts[id]...)
		}
	}
	return messages, whole, nil
}

// partsOf shows text within its share of the room. An image takes what it costs, if the room has that.
func partsOf(content file.Content, share, room int) (parts []msgformat.Part, cost int, complete bool) {
	note := msgformat.Part{Type: fileText, Name: content.Name}
	switch {
	case content.ImageURL != "" && room >= domain.ImageTokens:
		return []msgformat.Part{{Type: msgformat.File, Name: content.Name, MediaType: content.MediaType, URL: content.ImageURL}}, domain.ImageTokens, true
	case content.ImageURL != "":
		note.Text = "[There is no room for the image.]"
	case content.Text == "":
		note.Text = "[" + content.NoText + "]"
	default:
		text := content.Text
		if content.Format() == doctext.PDF {
			text = withPageNumbers(text)
		}
		note.Text = tokens.Clip(text, share-noteTokens)
		if complete = note.Text == text && !content.Cut; complete {
			note.FileID = content.ID
		} else {
			note.Text += cutNote
		}
	}
	return []msgformat.Part{note}, tokens.Estimate(note.Text) + noteTokens, complete
}

func withPageNumbers(text string) string {
	pages := strings.Split(text, doctext.PageBreak)
	for i, page := range pages {
		pages[i] = fmt.Sprintf("[Page %d]\n%s", i+1, page)
	}
	return strings.Join(pages, "\n")
}

// attachmentNote says what a message has attached. An upload may be known by its id alone.
func attachmentNote(file chat.Attachment) string {
	if file.Name == "" && file.FileID != "" {
		return fmt.Sprintf("[Attachment %q]", file.FileID)
	}
	return fmt.Sprintf("[Attachment %q, %s: %s]", file.Name, file.MediaType, cmp.Or(file.URL, file.FileID))
}

// WholeFiles returns the ids of the files whose whole text [Files.Show] has put into the messages from a seq on.
func WholeFiles(messages []chat.Message, fromSeq int64) (ids []string) {
	for _, m := range messages {
		for _, part := range m.Content.Parts {
			if part.Type == fileText && part.FileID != "" && m.Seq >= fromSeq {
				ids = append(ids, part.FileID)
			}
		}
	}
	return ids
}

func quoteFile(part msgformat.Part) string {
	return Enclose("file", fmt.Sprintf("Name: %q\n%s", part.Name, part.Text))
}

// ForLibrary turns a message from [Files.Show] into one that the codecs of other libraries' formats can write.
func ForLibrary(m chat.Message) chat.Message {
	if len(m.Content.FileIDs()) == 0 || m.Role != chat.RoleUser {
		return m
	}
	var parts []msgformat.Part
	if msgformat.TextOf(m.Content.Parts) == "" && m.Content.Text != "" {
		parts = append(parts, msgformat.Part{Type: msgformat.Text, Text: m.Content.Text})
	}
	for _, part := range m.Content.Parts {
		if part.Type == fileText {
			part = msgformat.Part{Type: msgformat.Text, Text: quoteFile(part)}
		}
		parts = append(parts, part)
	}
	m.Content.Parts, m.Content.Original = parts, nil
	return m
}

// WithFiles returns the sources with the uploads in their messages, in two thirds of the room that every model leaves for history.
func (p Sources) WithFiles(ctx context.Context, files Files, models []domain.Profile) (_ Sources, whole bool, _ error) {
	hasFiles := func(m chat.Message) bool { return len(m.Content.FileIDs()) > 0 }
	if !hasFiles(p.Asked) && !slices.ContainsFunc(p.History.messages, hasFiles) {
		return p, true, nil
	}
	room := maxFileTokens
	for _, model := range models {
		if bare, err := p.share(model, 0); err == nil {
			room = min(room, bare.HistoryRoom*2/3)
		}
	}
	messages, whole, err := files.Show(ctx, append(slices.Clip(p.History.messages), p.Asked), room)
	if err != nil {
		return p, false, err
	}
	last := len(messages) - 1
	p.History.messages, p.Asked, p.History.given = messages[:last], messages[last], slices.Clone(p.History.given)
	for i := range p.History.given {
		if hasFiles(messages[i]) {
			expanded := ExpandWhole(messages[i])
			p.History.given[i] = givenMessage{expanded: expanded, cost: expandedCost(expanded)}
		}
	}
	return p, whole, nil
}
