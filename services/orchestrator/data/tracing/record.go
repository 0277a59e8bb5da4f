package tracing

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"maps"
	"strings"
	"time"

	"github.com/threadkeep/threadkeep/internal/apperr"
	"github.com/threadkeep/threadkeep/internal/cleantext"
	access "github.com/threadkeep/threadkeep/services/access/domain"
	"github.com/threadkeep/threadkeep/services/orchestrator/domain"
)

const (
	userAttribute    = "langfuse.user.id"
	sessionAttribute = "langfuse.session.id"
	observation      = "langfuse.observation."
)

var observationTypes = map[domain.SpanKind]string{
	domain.SpanTurn:       "agent",
	domain.SpanJob:        "chain",
	domain.SpanRecall:     "retriever",
	domain.SpanGeneration: "generation",
	domain.SpanTool:       "tool",
}

// Record is a span as it leaves the process, with its content redacted.
type Record struct {
	TraceID      string `json:"traceId"`
	SpanID       string `json:"spanId"`
	ParentSpanID string `json:"parentSpanId,omitempty"`
	// Root marks our own topmost span, which has a parent if the caller sent a traceparent.
	Root       bool              `json:"root,omitempty"`
	Name       string            `json:"name"`
	Start      time.Time         `json:"start"`
	End        time.Time         `json:"end"`
	Failed     bool              `json:"failed,omitempty"`
	Tags       []string          `json:"tags"`
	Attributes map[string]string `json:"attributes"`
}

// Encoder turns spans into records.
type Encoder struct {
	Content     Content
	Environment string
	Release     string
}

func (e Encoder) encode(s *span) Record {
	if s.trace.NoContent {
		e.Content = ContentNone
	}
	// Langfuse's children inherit nothing, so every span repeats what is true of its trace.
	attributes := map[string]string{
		userAttribute:                    userID(s.trace.Tenant, s.trace.Owner.UserID),
		sessionAttribute:                 sessionID(s.trace.Tenant, s.trace.Owner.AgentID, s.trace.ChatID),
		"langfuse.trace.name":            s.traceName,
		"langfuse.trace.metadata.tenant": string(s.trace.Tenant),
		"langfuse.trace.metadata.agent":  s.trace.Owner.AgentID,
		"langfuse.environment":           e.Environment,
		"langfuse.release":               e.Release,

		observation + "type":              observationTypes[s.start.Kind],
		observation + "input":             e.Content.text(s.start.Input),
		observation + "output":            e.Content.text(s.result.Output),
		observation + "metadata.degraded": strings.Join(s.result.Degraded, ","),
	}
	attributes[observation+"level"], attributes[observation+"status_message"] = e.status(s.result)
	if s.start.Request != nil {
		maps.Copy(attributes, e.generation(s))
	}
	for name, value := range attributes {
		// One string of broken Unicode would make the whole batch unencodable.
		if attributes[name] = cleantext.String(shorten(value)); value == "" {
			delete(attributes, name)
		}
	}
	return Record{
		TraceID: s.trace.ID, SpanID: s.id, ParentSpanID: s.parentID, Root: s.root,
		Name: cleantext.String(s.start.Name), Start: s.started.UTC(), End: s.ended.UTC(),
		Failed:     s.result.Err != nil && !s.result.Cancelled,
		Tags:       []string{"tenant:" + string(s.trace.Tenant), "agent:" + cleantext.String(s.trace.Owner.AgentID)},
		Attributes: attributes,
	}
}

func (e Encoder) generation(s *span) map[string]string {
	attributes := map[string]string{
		observation + "input":             e.Content.prompt(s.start.Request),
		observation + "model.name":        s.start.Model.Name,
		observation + "metadata.provider": string(s.start.Model.Provider),
	}
	if limit := s.start.Request.MaxOutputTokens; limit > 0 {
		attributes[observation+"model.parameters"] = encodeJSON(map[string]int{"max_tokens": limit})
	}
	if first := s.result.FirstTokenAt; !first.IsZero() {
		attributes[observation+"completion_start_time"] = first.UTC().Format(time.RFC3339Nano)
	}
	if usage := s.result.Usage; usage != (domain.Usage{}) {
		// Langfuse prices each count apart, so input must leave the cached tokens out.
		attributes[observation+"usage_details"] = encodeJSON(map[string]int{
			"input":                usage.InputTokens - usage.CacheReadTokens - usage.CacheWriteTokens,
			"input_cached_tokens":  usage.CacheReadTokens,
			"input_cache_creation": usage.CacheWriteTokens,
			"output":               usage.OutputTokens,
			"total":                usage.InputTokens + usage.OutputTokens,
		})
		if price, known := prices[s.start.Model.Name]; known {
			attributes[observation+"cost_details"] = encodeJSON(price.cost(usage))
		}
	}
	return attributes
}

func (e Encoder) status(result domain.SpanResult) (level, message string) {
	switch {
	case result.Cancelled:
		return "WARNING", "cancelled"
	case result.Err != nil:
		return "ERROR", e.failure(result.Err)
	case len(result.Degraded) > 0:
		return "WARNING", "degraded: " + strings.Join(result.Degraded, ", ")
	default:
		return "", ""
	}
}

// failure treats all but the error's code as content, since it may quote the prompt.
func (e Encoder) failure(err error) string {
	code, detail := apperr.From(err).Code, err.Error()
	if model, ok := errors.AsType[*domain.ModelError](err); ok {
		code, detail = model.Error(), model.Detail
	}
	return strings.TrimSuffix(code+": "+e.Content.text(detail), ": ")
}

// userID is unambiguous because a tenant's name has no colon.
func userID(tenant access.Tenant, user string) string {
	return fmt.Sprintf("%s:%s", tenant, user)
}

// sessionID is the chat's id. An agent's tool calls from outside any chat share
// a session of their own, by which an erasure of that agent finds them.
func sessionID(tenant access.Tenant, agentID, chatID string) string {
	if chatID != "" {
		return chatID
	}
	digest := sha256.Sum256([]byte(userID(tenant, agentID)))
	return "tools-" + hex.EncodeToString(digest[:16])
}
