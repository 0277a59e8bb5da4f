package chat

import (
	"cmp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/threadkeep/threadkeep/pkg/settings"
	"github.com/threadkeep/threadkeep/services/chat/domain"
)

// Settings configure the chat store.
type Settings struct {
	HandoffAgentID string `env:"HANDOFF_AGENT_ID" envDefault:"pm"`
	// The two Langfuse URLs only go into traceUrl. The public one is where a browser reaches it, if that differs.
	LangfuseBaseURL   string `env:"LANGFUSE_BASE_URL"`
	LangfusePublicURL string `env:"LANGFUSE_PUBLIC_URL"`
}

// Problems lists what is wrong with the settings.
func (s Settings) Problems() []string {
	problems := slices.Concat(
		settings.CheckURL("LANGFUSE_BASE_URL", s.LangfuseBaseURL, "http", "https"),
		settings.CheckURL("LANGFUSE_PUBLIC_URL", s.LangfusePublicURL, "http", "https"),
	)
	if utf8.RuneCountInString(s.HandoffAgentID) > domain.MaxIDChars {
		problems = append(problems, "HANDOFF_AGENT_ID must be at most 256 characters long")
	}
	return problems
}

func (s Settings) options() domain.Options {
	options := domain.Options{HandoffAgentID: s.HandoffAgentID}
	if langfuse := cmp.Or(s.LangfusePublicURL, s.LangfuseBaseURL); langfuse != "" {
		options.TraceURLPrefix = strings.TrimRight(langfuse, "/") + "/trace/"
	}
	return options
}
