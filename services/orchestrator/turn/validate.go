package turn

import (
	"cmp"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/threadkeep/threadkeep/internal/apperr"
	"github.com/threadkeep/threadkeep/internal/jsonobject"
	access "github.com/threadkeep/threadkeep/services/access/domain"
	chat "github.com/threadkeep/threadkeep/services/chat/domain"
	"github.com/threadkeep/threadkeep/services/orchestrator/domain"
	"github.com/threadkeep/threadkeep/services/orchestrator/toolargs"
)

const maxSchemaBytes = 64 << 10

// plainName is what every provider takes as the name of a tool or a format.
var plainName = regexp.MustCompile(`^[a-zA-Z0-9_-]{1,64}$`)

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
	return cmp.Or(validateMessage(in), validateOverrides(in.Overrides))
}

func validateMessage(in *domain.TurnInput) error {
	switch {
	case strings.TrimSpace(in.Message.Text) == "" && len(in.Message.Attachments) == 0:
		return apperr.Field("message", "must hold text or an attachment")
	case !in.Now.IsZero() && (in.Now.Year() < 1971 || in.Now.Year() > 9998):
		return apperr.Field("now", "must be in the years 1971 to 9998")
	}
	return cmp.Or(
		chat.NormalizeName("externalId", &in.ExternalID), chat.NormalizeName("name", &in.Name),
		jsonobject.Normalize("metadata", &in.Metadata), in.Message.Validate("message"),
	)
}

func validateOverrides(in domain.Overrides) error {
	switch format := in.Format; {
	case utf8.RuneCountInString(in.Model) > chat.MaxIDChars:
		return apperr.Field("model", "must be at most %d characters", chat.MaxIDChars)
	case format == nil:
		return nil
	case format.Name != "" && !plainName.MatchString(format.Name):
		return apperr.Field("responseFormat.name", "must be 1 to 64 letters, digits, '_' or '-'")
	default:
		_, err := compileSchema("responseFormat.schema", format.Schema)
		return err
	}
}

func compileSchema(field string, schema []byte) (*toolargs.Schema, error) {
	if len(schema) > maxSchemaBytes {
		return nil, apperr.Field(field, "must be at most 64 KiB")
	}
	compiled, err := toolargs.Compile(schema)
	if err != nil {
		return nil, apperr.Field(field, "must be a JSON Schema that stands alone: %v", err)
	}
	return compiled, nil
}
