package msgformat

import (
	"encoding/json"
	"errors"
	"strings"

	"github.com/threadkeep/threadkeep/internal/apperr"
)

// Check refuses a part that lacks what its type needs, naming it as field.
func (p Part) Check(field string) error {
	if p.Type == "" {
		return apperr.Field(field, "must be an object with a type")
	}
	given, err := p.MarshalJSON()
	if err != nil {
		return apperr.Field(field, "must be JSON")
	}
	var fields struct {
		partFields

		Text *string `json:"text"`
	}
	mismatch, _ := errors.AsType[*json.UnmarshalTypeError](json.Unmarshal(given, &fields))
	var missing string
	switch p.Type {
	case Text, Reasoning:
		missing = firstMissing(need{"text", fields.Text != nil})
	case ToolCall:
		missing = firstMissing(need{"id", p.ID != ""}, need{"name", p.Name != ""})
	case ToolResult:
		missing = firstMissing(need{"callId", p.CallID != ""})
	case File:
		missing = firstMissing(need{"url", p.URL != "" || p.FileID != ""})
	default:
		return nil
	}
	switch {
	case mismatch != nil:
		return apperr.Field(field+"."+strings.TrimPrefix(mismatch.Field, "partFields."), "may not be a JSON %s", mismatch.Value)
	case missing != "":
		return apperr.Field(field+"."+missing, "is required in a part of the type %s", p.Type)
	}
	return nil
}

type need struct {
	field string
	met   bool
}

func firstMissing(needs ...need) string {
	for _, need := range needs {
		if !need.met {
			return need.field
		}
	}
	return ""
}

// TextOf joins the text parts, with an empty line between them.
func TextOf(parts []Part) string {
	var texts []string
	for _, part := range parts {
		if part.Type == Text && part.Text != "" {
			texts = append(texts, part.Text)
		}
	}
	return strings.Join(texts, "\n\n")
}
