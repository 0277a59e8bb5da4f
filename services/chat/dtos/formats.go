package dtos

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/danielgtaylor/huma/v2"

	"github.com/threadkeep/threadkeep/internal/apperr"
	"github.com/threadkeep/threadkeep/internal/httpapi"
	"github.com/threadkeep/threadkeep/internal/msgformat"
	"github.com/threadkeep/threadkeep/services/chat/domain"
)

// FormatQuery names the library whose messages a request or its reply holds.
type FormatQuery struct {
	Format msgformat.Format `query:"format" required:"true" enum:"openai,openai-responses,anthropic,ai-sdk" doc:"The library whose messages these are."`
}

// FormattedMessage is a message of another library.
type FormattedMessage struct{ json.RawMessage }

// Schema implements huma.SchemaProvider.
func (FormattedMessage) Schema(huma.Registry) *huma.Schema {
	return &huma.Schema{Type: huma.TypeObject, AdditionalProperties: true, Description: "A message or an item, as the library that format names has it."}
}

// FormattedMessages is the body of an append with a format.
type FormattedMessages struct {
	Messages   []FormattedMessage  `json:"messages" minItems:"1" maxItems:"500"`
	OnConflict string              `json:"onConflict,omitempty" enum:"error,replace" doc:"replace edits the messages whose externalIds or AI SDK ids are stored."`
	ParentSeq  *int64              `json:"parentSeq,omitempty" minimum:"0" doc:"The message that the first one follows."`
	Attributes []MessageAttributes `json:"attributes,omitempty" maxItems:"500" doc:"One for each message, in the same order."`
}

// MessageAttributes are fields of a stored message that a library's message has no place for.
type MessageAttributes struct {
	ExternalID string `json:"externalId,omitempty" minLength:"1" maxLength:"256" doc:"Makes the append safe to repeat. It overrides an AI SDK message's id."`
	Memory     *bool  `json:"memory,omitempty" doc:"As on any other message."`
}

// AppendFormatted asks to append a library's messages to a chat.
type AppendFormatted struct {
	ChatPath
	FormatQuery

	Body FormattedMessages
}

// ToDomain maps the request to the domain. The model and usage of a reply are recorded only if the caller may set them.
func (a AppendFormatted) ToDomain(maySetUsage bool) (domain.Append, error) {
	if count := len(a.Body.Attributes); count > 0 && count != len(a.Body.Messages) {
		return domain.Append{}, apperr.Field("attributes", "must have one item for each of the %d messages, not %d", len(a.Body.Messages), count)
	}
	drafts := make([]domain.Draft, len(a.Body.Messages))
	for i, given := range a.Body.Messages {
		field := fmt.Sprintf("messages[%d]", i)
		m, err := msgformat.Decode(a.Format, field, given.RawMessage)
		if err != nil {
			return domain.Append{}, err
		}
		drafts[i] = domain.Draft{
			Role: domain.Role(m.Role), Name: m.Name, ExternalID: m.ID, Content: domain.Content{Text: m.Text, Parts: m.Parts, Original: m.Original},
		}
		if maySetUsage {
			drafts[i].Model, drafts[i].Usage = m.Model, (*domain.Usage)(m.Usage)
		}
	}
	for i, given := range a.Body.Attributes {
		drafts[i].ExternalID = cmp.Or(given.ExternalID, drafts[i].ExternalID)
		drafts[i].NoMemory, drafts[i].MemoryAsked = isFalse(given.Memory), given.Memory != nil && *given.Memory
	}
	drafts[0].ParentSeq = a.Body.ParentSeq
	return domain.Append{ChatID: a.ID, Drafts: drafts, Replace: a.Body.OnConflict == "replace"}, nil
}

// ListFormatted asks for a page of a chat in a library's format.
type ListFormatted struct {
	ListMessages
	FormatQuery
}

// ToDomain maps the request to the domain.
func (l ListFormatted) ToDomain() (domain.MessageQuery, error) {
	if l.View == "compact" {
		return domain.MessageQuery{}, apperr.Field("view", "must be full when a format is given")
	}
	return l.ListMessages.ToDomain()
}

// Page maps the answer to the request's query to the wire.
func (l ListFormatted) Page(query domain.MessageQuery, page domain.MessagePage) (httpapi.Page[FormattedMessage], error) {
	messages := mapAll(page.Messages, domain.Message.Neutral)
	if !query.Ascending {
		slices.Reverse(messages)
	}
	items, err := msgformat.Encode(l.Format, messages)
	if !query.Ascending {
		slices.Reverse(items)
	}
	return httpapi.NewPage(items, positionAfter(query, page), func(item json.RawMessage) FormattedMessage { return FormattedMessage{item} }), err
}
