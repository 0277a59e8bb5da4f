package mcpclient

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"regexp"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/threadkeep/threadkeep/internal/apperr"
	"github.com/threadkeep/threadkeep/services/orchestrator/domain"
	"github.com/threadkeep/threadkeep/services/orchestrator/toolargs"
)

const (
	maxToolName = 64
	hashDigits  = 8
)

var (
	errToolFailed      = apperr.New(apperr.Upstream, "TOOL_FAILED", "The tool failed.")
	errToolUnavailable = apperr.New(apperr.Unavailable, "TOOL_UNAVAILABLE", "The tool's server did not answer.")

	refusedInNames = regexp.MustCompile(`[^A-Za-z0-9_-]`)
)

func (s *server) toTool(offered *mcp.Tool) domain.Tool {
	schema, err := json.Marshal(offered.InputSchema)
	if err != nil || schema[0] != '{' {
		schema = json.RawMessage(`{"type":"object"}`)
	}
	return domain.Tool{
		ToolSpec: domain.ToolSpec{
			Name: toolName(s.name, offered.Name), Description: offered.Description, Schema: toolargs.Flatten(schema),
			ReadOnly: offered.Annotations != nil && offered.Annotations.ReadOnlyHint,
		},
		Accepts: schema, Server: s.name,
		Run: func(ctx context.Context, call domain.Invocation) (string, error) {
			return toResult(s.call(ctx, &mcp.CallToolParams{Name: offered.Name, Arguments: call.Arguments}))
		},
	}
}

// toolName is <server>__<tool>. MCP allows names that providers refuse; such a
// name is mended, and ends in a hash that keeps it apart from others.
func toolName(server, tool string) string {
	exact := server + "__" + tool
	mended := refusedInNames.ReplaceAllString(exact, "_")
	if mended == exact && len(exact) <= maxToolName {
		return exact
	}
	digest := sha256.Sum256([]byte(exact))
	return mended[:min(len(mended), maxToolName-hashDigits-1)] + "_" + hex.EncodeToString(digest[:])[:hashDigits]
}

func toResult(result *mcp.CallToolResult, err error) (string, error) {
	if refusal, ok := errors.AsType[*jsonrpc.Error](err); ok && refusal.Code == jsonrpc.CodeInvalidParams {
		return "", errToolFailed.Saying("%s", refusal.Message)
	}
	if err != nil {
		return "", errToolUnavailable.Wrap(err)
	}
	var parts []string
	for _, content := range result.Content {
		parts = append(parts, toText(content))
	}
	if len(parts) == 0 && result.StructuredContent != nil {
		structured, err := json.Marshal(result.StructuredContent)
		if err != nil {
			return "", errToolFailed.Wrap(err)
		}
		parts = []string{string(structured)}
	}
	text := strings.Join(parts, "\n")
	if result.IsError {
		return "", errToolFailed.Saying("The tool failed: %s", text)
	}
	return text, nil
}

func toText(content mcp.Content) string {
	switch content := content.(type) {
	case *mcp.TextContent:
		return content.Text
	case *mcp.ResourceLink:
		return content.Name + ": " + content.URI
	case *mcp.EmbeddedResource:
		if content.Resource != nil && content.Resource.Text != "" {
			return content.Resource.Text
		}
	}
	return "[The tool also returned content that is not text.]"
}
