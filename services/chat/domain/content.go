package domain

import (
	"cmp"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/threadkeep/threadkeep/internal/apperr"
	"github.com/threadkeep/threadkeep/internal/cleantext"
	"github.com/threadkeep/threadkeep/internal/jsonobject"
	"github.com/threadkeep/threadkeep/internal/msgformat"
)

// Content is what a message says. Its JSON names are stored in the database and in files, so they cannot change.
type Content struct {
	Text        string       `json:"text"`
	ToolRefs    []ToolRef    `json:"toolRefs,omitempty"`
	Attachments []Attachment `json:"attachments,omitempty"`
	// Parts is the whole of a structured message. The fields above are derived from it, unless they were given.
	Parts []msgformat.Part `json:"parts,omitempty"`
	// Original is set if the message was appended in another library's format, and has not been edited since.
	Original *msgformat.Original `json:"original,omitempty"`
}

// ToolRef names a tool call.
type ToolRef struct {
	CallID string `json:"callId"`
	Name   string `json:"name"`
	Status string `json:"status"`
}

// Attachment points to an upload, or to a URL, which is never fetched.
type Attachment struct {
	Name      string `json:"name"`
	MediaType string `json:"mediaType"`
	URL       string `json:"url"`
	Size      *int64 `json:"size,omitempty"`
	FileID    string `json:"fileId,omitempty"`
}

// MaxFiles bounds the uploads in one message.
const MaxFiles = 20

// maxResultTextBytes is how much of a tool's results becomes the text of its message.
const maxResultTextBytes = 64 << 10

// derived returns the text, tool references and attachments that the parts amount to.
func (c Content) derived(role Role) Content {
	derived := Content{Text: msgformat.TextOf(c.Parts)}
	var results []string
	statuses := map[string]string{}
	for _, part := range c.Parts {
		if part.Type == msgformat.ToolResult {
			statuses[part.CallID] = map[bool]string{false: "completed", true: "failed"}[part.IsError]
			text := string(part.Result)
			_ = json.Unmarshal(part.Result, &text) // A result that is no string stays JSON.
			results = append(results, text)
		}
	}
	if text := strings.Join(results, "\n\n"); derived.Text == "" && role == RoleTool {
		derived.Text = strings.ToValidUTF8(text[:min(len(text), maxResultTextBytes)], "")
	}
	for _, part := range c.Parts {
		switch part.Type {
		case msgformat.ToolCall:
			derived.ToolRefs = append(derived.ToolRefs, ToolRef{CallID: part.ID, Name: part.Name, Status: cmp.Or(statuses[part.ID], "requested")})
		case msgformat.File:
			file := Attachment{Name: part.Name, MediaType: part.MediaType, FileID: part.FileID}
			// Such a URL is the file itself, and once is enough.
			if !strings.HasPrefix(part.URL, "data:") {
				file.URL = part.URL
			}
			derived.Attachments = append(derived.Attachments, file)
		}
	}
	return derived.storable()
}

// completed returns storable content in which what was left out is derived from the parts.
func (c Content) completed(role Role) Content {
	c = c.storable()
	derived := c.derived(role)
	c.Text = cmp.Or(c.Text, derived.Text)
	if c.ToolRefs == nil {
		c.ToolRefs = derived.ToolRefs
	}
	if c.Attachments == nil {
		c.Attachments = derived.Attachments
	}
	return c
}

// Equal reports whether two contents are equal as JSON.
func (c Content) Equal(other Content) bool { return c.Text == other.Text && jsonobject.Equal(c, other) }

// fileNames returns the names of the files among the parts.
func (c Content) fileNames() (names []string) {
	for _, part := range c.Parts {
		if part.Type == msgformat.File && part.Name != "" {
			names = append(names, cleantext.String(part.Name))
		}
	}
	return names
}

// FileIDs returns the uploads that the content holds, each once.
func (c Content) FileIDs() (ids []string) {
	add := func(id string) {
		if id != "" && !slices.Contains(ids, id) {
			ids = append(ids, id)
		}
	}
	for _, file := range c.Attachments {
		add(file.FileID)
	}
	for _, part := range c.Parts {
		if part.Type == msgformat.File {
			add(part.FileID)
		}
	}
	return ids
}

// IndexedText is what memory holds of the content: its text, and the names of its files.
func (c Content) IndexedText() string {
	var lines []string
	if c.Text != "" {
		lines = append(lines, c.Text)
	}
	for _, name := range c.fileNames() {
		lines = append(lines, "[File: "+name+"]")
	}
	return strings.Join(lines, "\n")
}

// Validate checks content against the limits, naming it as field.
func (c Content) Validate(field string) error {
	switch {
	case len(c.Text) > MaxTextBytes && c.Text != msgformat.TextOf(c.Parts):
		return apperr.Field(field, "text must be at most 1 MiB (%d bytes), not %d bytes", MaxTextBytes, len(c.Text))
	case len(c.FileIDs()) > MaxFiles:
		return apperr.Field(field, "must hold at most %d uploaded files", MaxFiles)
	case len(c.ToolRefs) > MaxReferences:
		return apperr.Field(field+".toolRefs", "must hold at most %d items", MaxReferences)
	case len(c.Attachments) > MaxReferences:
		return apperr.Field(field+".attachments", "must hold at most %d items", MaxReferences)
	}
	size := 0
	for _, ref := range c.ToolRefs {
		size += len(ref.CallID) + len(ref.Name) + len(ref.Status)
	}
	for _, file := range c.Attachments {
		size += len(file.Name) + len(file.MediaType) + len(file.URL) + len(file.FileID)
	}
	if size > MaxReferenceBytes {
		return apperr.Field(field, "toolRefs and attachments must be at most 1 MiB together")
	}
	return c.checkParts(field + ".parts")
}

func (c Content) checkParts(field string) error {
	if len(c.Parts) > MaxParts {
		return apperr.Field(field, "must hold at most %d parts, not %d", MaxParts, len(c.Parts))
	}
	size := 0
	for i, part := range c.Parts {
		if err := part.Check(fmt.Sprintf("%s[%d]", field, i)); err != nil {
			return err
		}
		encoded, _ := part.MarshalJSON() // Check has encoded it once.
		size += len(encoded)
	}
	if size > MaxPartsBytes || c.Original != nil && len(c.Original.JSON) > 2*MaxPartsBytes {
		return apperr.Field(field, "must be at most 4 MiB (%d bytes) as JSON", MaxPartsBytes)
	}
	return nil
}

// storable returns a copy in which empty lists are nil, so that equal contents are deeply equal.
func (c Content) storable() Content {
	clean := Content{Text: cleantext.String(c.Text), Original: c.Original}
	if len(c.Parts) > 0 {
		clean.Parts = c.Parts
	}
	for _, ref := range c.ToolRefs {
		clean.ToolRefs = append(clean.ToolRefs, ToolRef{cleantext.String(ref.CallID), cleantext.String(ref.Name), cleantext.String(ref.Status)})
	}
	for _, file := range c.Attachments {
		clean.Attachments = append(clean.Attachments, Attachment{cleantext.String(file.Name), cleantext.String(file.MediaType), cleantext.String(file.URL), file.Size, cleantext.String(file.FileID)})
	}
	return clean
}

// Neutral returns the message as the codecs of other libraries' formats take it.
func (m Message) Neutral() msgformat.Message {
	parts := m.Content.Parts
	if !slices.ContainsFunc(parts, func(part msgformat.Part) bool { return part.Type == msgformat.File }) {
		for _, file := range m.Content.Attachments {
			parts = append(slices.Clip(parts), msgformat.Part{Type: msgformat.File, Name: file.Name, MediaType: file.MediaType, URL: file.URL, FileID: file.FileID})
		}
	}
	return msgformat.Message{
		ID: cmp.Or(m.ExternalID, m.ID), Role: msgformat.Role(m.Role), Name: m.Name, Text: m.Content.Text, Parts: parts, Original: m.Content.Original,
	}
}

// Mentioned returns those of some users whose ids follow an @ in a text.
func Mentioned(text string, userIDs []string) (mentioned []string) {
	for _, id := range userIDs {
		// "@ann" is no mention in "bo@ann.org" or "@ann-marie".
		const inName, joiner = `\pL\pN_`, `[-.@]`
		if strings.Contains(text, "@"+id) && regexp.MustCompile(
			`(^|[^`+inName+`])@`+regexp.QuoteMeta(id)+`(`+joiner+`*$|[^-.@`+inName+`]|`+joiner+`+[^-.@`+inName+`])`).MatchString(text) {
			mentioned = append(mentioned, id)
		}
	}
	return mentioned
}
