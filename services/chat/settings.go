package chat

import (
	"cmp"
	"slices"
	"time"
	"unicode/utf8"

	"github.com/threadkeep/threadkeep/internal/settings"
	"github.com/threadkeep/threadkeep/services/chat/chats"
	"github.com/threadkeep/threadkeep/services/chat/domain"
)

// Settings configure the chat store.
type Settings struct {
	HandoffAgentID string `env:"HANDOFF_AGENT_ID" envDefault:"pm"`
	ArchiveURL     string `env:"ARCHIVE_URL"`
	// ArchiveAfter is 0 where only the command is to archive.
	ArchiveAfter time.Duration `env:"ARCHIVE_AFTER" envDefault:"2160h"`
	// The two Langfuse URLs only go into traceUrl. The public one is where a browser reaches it, if that differs.
	LangfuseBaseURL   string `env:"LANGFUSE_BASE_URL"`
	LangfusePublicURL string `env:"LANGFUSE_PUBLIC_URL"`
}

// Problems lists what is wrong with the settings.
func (s Settings) Problems() []string {
	problems := slices.Concat(
		settings.CheckURL("ARCHIVE_URL", s.ArchiveURL, "file", "s3"),
		settings.CheckURL("LANGFUSE_BASE_URL", s.LangfuseBaseURL, "http", "https"),
		settings.CheckURL("LANGFUSE_PUBLIC_URL", s.LangfusePublicURL, "http", "https"),
	)
	if utf8.RuneCountInString(s.HandoffAgentID) > domain.MaxIDChars {
		problems = append(problems, "HANDOFF_AGENT_ID must be at most 256 characters long")
	}
	if s.ArchiveAfter < 0 {
		problems = append(problems, "ARCHIVE_AFTER must not be negative")
	}
	return problems
}

func (s Settings) traceLinks(store domain.ITraceProjectGateway) *chats.TraceLinks {
	return chats.NewTraceLinks(store, cmp.Or(s.LangfusePublicURL, s.LangfuseBaseURL))
}
