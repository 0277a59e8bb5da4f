package turn

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/threadkeep/threadkeep/internal/apperr"
	"github.com/threadkeep/threadkeep/internal/jsonobject"
	"github.com/threadkeep/threadkeep/internal/msgformat"
	access "github.com/threadkeep/threadkeep/services/access/domain"
	chat "github.com/threadkeep/threadkeep/services/chat/domain"
	"github.com/threadkeep/threadkeep/services/orchestrator/domain"
	"github.com/threadkeep/threadkeep/services/orchestrator/loop"
	"github.com/threadkeep/threadkeep/services/orchestrator/toolargs"
)

const maxSchemaBytes = 64 << 10

var errSteering = access.ErrForbidden.Saying(
	"This key may not set system, model or mcpServers, nor temperature, maxOutputTokens, tools, toolChoice or responseFormat. Mint it as trusted to do so.")

// validate makes every check that needs no store, so that bad input stores nothing.
func validate(caller access.Caller, in *domain.TurnInput) error {
	if caller.Restricted() && !in.IsZero() {
		return errSteering
	}
	if _, err := caller.Filter(in.AgentID, in.UserID); err != nil {
		return err
	}
	if in.ChatID == "" {
		if _, err := caller.Owner(in.AgentID, in.UserID); err != nil {
			return err
		}
	}
	switch {
	case in.Transcript == nil:
		return cmp.Or(validateAsk(in), validateOverrides(in.Overrides))
	case caller.Restricted():
		return checkNewMessages(in.Transcript)
	default:
		return validateOverrides(in.Overrides)
	}
}

// validateAsk checks that a request asks for one thing: an answer to its message, another answer, or to go on with its results.
func validateAsk(in *domain.TurnInput) error {
	content := in.Message
	resumes := len(in.ToolResults) > 0
	hasMessage := content.Text != "" || len(content.Attachments)+len(content.Parts) > 0 || in.Name != "" || in.Metadata != nil
	switch {
	case in.ChatID == "" && (in.Regenerate || resumes || in.ParentSeq != nil):
		return apperr.Field("chatId", "is required with parentSeq, regenerate or toolResults")
	case resumes && (in.Regenerate || in.ParentSeq != nil):
		return apperr.Field("toolResults", "cannot go with regenerate or parentSeq")
	case hasMessage && (in.Regenerate || resumes):
		return apperr.Field("message", "cannot go with regenerate or toolResults, and nor can name or metadata")
	case !in.Regenerate && !resumes && isBlank(content):
		return apperr.Field("message", "must hold text or an attachment")
	case slices.ContainsFunc(content.Parts, func(part msgformat.Part) bool {
		return part.Type == msgformat.ToolCall || part.Type == msgformat.ToolResult
	}):
		return apperr.Field("message.parts", "must not hold tool calls or results; send results as toolResults")
	}
	now := in.Now
	return cmp.Or(
		chat.NormalizeName("externalId", &in.ExternalID), chat.NormalizeName("name", &in.Name), chat.NormalizeTime("now", &now),
		jsonobject.Normalize("metadata", &in.Metadata), content.Validate("message"),
	)
}

func isBlank(content chat.Content) bool {
	return strings.TrimSpace(content.Text+msgformat.TextOf(content.Parts)) == "" && len(content.Attachments) == 0 &&
		!slices.ContainsFunc(content.Parts, func(part msgformat.Part) bool { return part.Type == msgformat.File })
}

func validateOverrides(in domain.Overrides) error {
	if utf8.RuneCountInString(in.Model) > chat.MaxIDChars {
		return apperr.Field("model", "must be at most %d characters", chat.MaxIDChars)
	}
	for i, tool := range in.Tools {
		field := fmt.Sprintf("tools[%d]", i)
		if err := cmp.Or(checkName(field+".name", tool.Name), checkSchema(field+".parameters", tool.Schema)); err != nil {
			return err
		}
	}
	if in.Format == nil {
		return nil
	}
	return cmp.Or(checkName("responseFormat.name", cmp.Or(in.Format.Name, "unnamed")), checkSchema("responseFormat.schema", in.Format.Schema))
}

func checkName(field, name string) error {
	if !loop.PlainName.MatchString(name) {
		return apperr.Field(field, "must be 1 to 64 letters, digits, '_' or '-'")
	}
	return nil
}

func checkSchema(field string, schema []byte) error {
	if len(schema) > maxSchemaBytes {
		return apperr.Field(field, "must be at most 64 KiB")
	}
	if _, err := toolargs.Compile(schema); err != nil {
		return apperr.Field(field, "must be a JSON Schema that stands alone: %v", err)
	}
	return nil
}
