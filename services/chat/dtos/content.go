// Package dtos holds the wire shapes of the chat routes.
package dtos

import (
	"bytes"
	"encoding/json"
	"fmt"
	"reflect"
	"sync"

	"github.com/danielgtaylor/huma/v2"

	"github.com/threadkeep/threadkeep/internal/msgformat"
	"github.com/threadkeep/threadkeep/services/chat/domain"
)

// Content is what a message says.
type Content struct {
	Text        string       `json:"text"`
	ToolRefs    []ToolRef    `json:"toolRefs,omitempty"`
	Attachments []Attachment `json:"attachments,omitempty"`
	Parts       []Part       `json:"parts,omitempty"`
}

// NewContent is the content of a request. It needs text or parts.
type NewContent struct {
	Text        string       `json:"text,omitempty" doc:"At most 1 MiB. By default it comes from the parts."`
	ToolRefs    []ToolRef    `json:"toolRefs,omitempty" maxItems:"1000" doc:"By default they come from the parts."`
	Attachments []Attachment `json:"attachments,omitempty" maxItems:"1000" doc:"By default they come from the parts."`
	Parts       []Part       `json:"parts,omitempty" maxItems:"1000" doc:"At most 4 MiB. They come back equal as JSON."`
}

// Part is one piece of a message.
type Part struct{ msgformat.Part }

// Schema implements huma.SchemaProvider. It describes the known fields in words only, since a part of another type may use their names.
func (Part) Schema(huma.Registry) *huma.Schema {
	return &huma.Schema{
		Title: "Part", Type: huma.TypeObject, Required: []string{"type"}, AdditionalProperties: true,
		Properties: map[string]*huma.Schema{"type": {Type: huma.TypeString}},
		Description: "text {text}, reasoning {text}, toolCall {id, name, arguments}, toolResult {callId, name?, result, isError?}, " +
			"file {fileId or url, name?, mediaType?}, or any other type. Unknown fields are kept.",
	}
}

// ToolRef records that a reply called a tool.
type ToolRef struct {
	CallID string `json:"callId"`
	Name   string `json:"name"`
	Status string `json:"status"`
}

// Attachment has an upload's fileId, or else a name, a mediaType and a url.
type Attachment struct {
	Name      string `json:"name" required:"false"`
	MediaType string `json:"mediaType" required:"false"`
	URL       string `json:"url" required:"false" doc:"Stored, and never fetched."`
	Size      *int64 `json:"size,omitempty" minimum:"0" nullable:"false"`
	FileID    string `json:"fileId,omitempty" doc:"An upload of the message's author, or one that the chat already holds. A turn's model reads it."`
}

func fromContent(c domain.Content) Content {
	return Content{
		Text:        c.Text,
		ToolRefs:    mapAll(c.ToolRefs, func(ref domain.ToolRef) ToolRef { return ToolRef(ref) }),
		Attachments: mapAll(c.Attachments, func(file domain.Attachment) Attachment { return Attachment(file) }),
		Parts:       mapAll(c.Parts, func(part msgformat.Part) Part { return Part{part} }),
	}
}

func mapAll[From, To any](items []From, convert func(From) To) []To {
	var converted []To
	for _, item := range items {
		converted = append(converted, convert(item))
	}
	return converted
}

// ContentInput is a request's content: a NewContent, or a plain string for its text.
type ContentInput struct {
	content NewContent
	// object is the JSON, unless that was a string. Resolve validates it.
	object []byte
}

// ToDomain maps the content to the domain.
func (c ContentInput) ToDomain() domain.Content {
	return domain.Content{
		Text:        c.content.Text,
		ToolRefs:    mapAll(c.content.ToolRefs, func(ref ToolRef) domain.ToolRef { return domain.ToolRef(ref) }),
		Attachments: mapAll(c.content.Attachments, func(file Attachment) domain.Attachment { return domain.Attachment(file) }),
		Parts:       mapAll(c.content.Parts, func(part Part) msgformat.Part { return part.Part }),
	}
}

// UnmarshalJSON implements json.Unmarshaler.
func (c *ContentInput) UnmarshalJSON(data []byte) error {
	if bytes.HasPrefix(data, []byte(`"`)) {
		return json.Unmarshal(data, &c.content.Text)
	}
	c.object = bytes.Clone(data)
	return nil
}

// Schema implements huma.SchemaProvider. The choice is given as an extension,
// which huma publishes but does not check: its own check of oneOf would say
// only that nothing matched, where Resolve names the field at fault.
func (ContentInput) Schema(registry huma.Registry) *huma.Schema {
	return &huma.Schema{
		Title:       "ContentInput",
		Description: "A NewContent object, or a string as its text.",
		Extensions:  map[string]any{"oneOf": []*huma.Schema{{Type: huma.TypeString}, schemaOf[NewContent](registry)}},
	}
}

var contentSchema = sync.OnceValues(func() (huma.Registry, *huma.Schema) {
	registry := huma.NewMapRegistry("#/components/schemas/", huma.DefaultSchemaNamer)
	return registry, schemaOf[NewContent](registry)
})

// Resolve implements huma.ResolverWithPath.
func (c *ContentInput) Resolve(_ huma.Context, path *huma.PathBuffer) []error {
	if c.object == nil {
		return nil
	}
	var members map[string]any
	if json.Unmarshal(c.object, &members) != nil || members == nil {
		return []error{&huma.ErrorDetail{Location: path.String(), Message: "expected a string or an object"}}
	}
	var result huma.ValidateResult
	registry, schema := contentSchema()
	if huma.Validate(registry, schema, path, huma.ModeWriteToServer, members, &result); len(result.Errors) > 0 {
		return result.Errors
	}
	attachments, _ := members["attachments"].([]any)
	for i, attachment := range attachments {
		fields, _ := attachment.(map[string]any)
		for _, name := range []string{"name", "mediaType", "url"} {
			if fields["fileId"] == nil && fields[name] == nil {
				return []error{&huma.ErrorDetail{Location: fmt.Sprintf("%s[%d]", path.With("attachments"), i), Message: "expected required property " + name + " to be present"}}
			}
		}
	}
	if members["text"] == nil && members["parts"] == nil {
		return []error{&huma.ErrorDetail{Location: path.With("text"), Message: "expected text or parts"}}
	}
	if json.Unmarshal(c.object, &c.content) != nil {
		return []error{&huma.ErrorDetail{Location: path.With("attachments"), Message: "expected each size to be a 64-bit integer"}}
	}
	return nil
}

func schemaOf[T any](registry huma.Registry) *huma.Schema {
	return registry.Schema(reflect.TypeFor[T](), true, "")
}

// Object is a caller's free-form JSON object, kept as it was written.
type Object json.RawMessage

// MarshalJSON implements json.Marshaler.
func (o Object) MarshalJSON() ([]byte, error) { return json.RawMessage(o).MarshalJSON() }

// UnmarshalJSON implements json.Unmarshaler. It keeps null, which a patch needs.
func (o *Object) UnmarshalJSON(data []byte) error {
	*o = bytes.Clone(data)
	return nil
}

// Schema implements huma.SchemaProvider.
func (Object) Schema(huma.Registry) *huma.Schema {
	return &huma.Schema{Type: huma.TypeObject, AdditionalProperties: true, Description: "Any JSON object of at most 16 KiB and 16 levels."}
}
