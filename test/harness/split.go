package harness

import (
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// withheld are the prefixes of the settings that a role must manage without.
var withheld = map[Role][]string{
	Chat:         {"MEMORY_DATABASE_URL", "MEMORY_MIGRATE_URL", "ANTHROPIC_", "OPENAI_", "EMBEDDING_API_KEY", "LANGFUSE_SECRET_KEY"},
	Memory:       {"CHAT_DATABASE_URL", "CHAT_MIGRATE_URL", "ADMIN_API_KEY", "ANTHROPIC_", "OPENAI_", "LANGFUSE_"},
	Worker:       {"CHAT_DATABASE_URL", "CHAT_MIGRATE_URL", "ADMIN_API_KEY", "INTERNAL_TOKEN", "ANTHROPIC_", "OPENAI_", "EMBEDDING_API_KEY", "LANGFUSE_"},
	Orchestrator: {"CHAT_DATABASE_URL", "CHAT_MIGRATE_URL", "MEMORY_DATABASE_URL", "MEMORY_MIGRATE_URL", "EMBEDDING_API_KEY"},
}

func (s *System) planSplit(t testing.TB, replicas int) {
	t.Helper()
	for _, role := range []Role{Chat, Memory, Worker, Orchestrator} {
		for range replicas {
			s.addReplica(t, role)
		}
	}
	s.Settings["CHAT_SERVICE_URL"], s.Settings["MEMORY_SERVICE_URL"] = s.Replicas(Chat)[0].URL, s.Replicas(Memory)[0].URL
	front := httptest.NewServer(&httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) {
		target, err := url.Parse(s.Replicas(roleOf(r.In))[0].URL)
		require.NoError(t, err)
		r.SetURL(target)
	}})
	t.Cleanup(front.Close)
	s.URL = front.URL
}

func roleOf(r *http.Request) Role {
	switch path := r.URL.Path; {
	case strings.HasPrefix(path, "/v1/memory/"):
		return Memory
	case strings.HasPrefix(path, "/v1/turns"), strings.HasPrefix(path, "/v1/tools"):
		return Orchestrator
	default:
		return Chat
	}
}
