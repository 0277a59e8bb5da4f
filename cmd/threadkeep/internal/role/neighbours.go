package role

import (
	"strings"

	"go.uber.org/fx"

	"github.com/threadkeep/threadkeep/internal/health"
	"github.com/threadkeep/threadkeep/internal/rpc"
	"github.com/threadkeep/threadkeep/internal/settings"
)

// The clients with which a role calls the others.
type (
	chatClient   struct{ *rpc.Client }
	memoryClient struct{ *rpc.Client }
)

// token is the secret that this role shows to the others.
type token string

type internalTokenSettings struct {
	Token token `env:"INTERNAL_TOKEN,required"`
}

func (s internalTokenSettings) Problems() []string {
	return settings.CheckSecret("INTERNAL_TOKEN", string(s.Token))
}

type workerTokenSettings struct {
	Token token `env:"WORKER_TOKEN,required"`
}

func (s workerTokenSettings) Problems() []string {
	return settings.CheckSecret("WORKER_TOKEN", string(s.Token))
}

type chatServiceSettings struct {
	URLs string `env:"CHAT_SERVICE_URL,required"`
}

func (s chatServiceSettings) Problems() []string { return checkReplicas("CHAT_SERVICE_URL", s.URLs) }

type memoryServiceSettings struct {
	URLs string `env:"MEMORY_SERVICE_URL,required"`
}

func (s memoryServiceSettings) Problems() []string {
	return checkReplicas("MEMORY_SERVICE_URL", s.URLs)
}

func checkReplicas(name, urls string) (problems []string) {
	for url := range strings.SplitSeq(urls, ",") {
		problems = append(problems, settings.CheckURL(name, url, "http", "https")...)
	}
	return problems
}

// tokensRequired is for a role that others call. Without the tokens it would start, and refuse them all.
var tokensRequired = fx.Module("tokens", settings.Provide[internalTokenSettings](), settings.Provide[workerTokenSettings]())

var withInternalToken = fx.Module("internal token",
	settings.Provide[internalTokenSettings](),
	fx.Provide(func(s internalTokenSettings) token { return s.Token }),
)

var withWorkerToken = fx.Module("worker token",
	settings.Provide[workerTokenSettings](),
	fx.Provide(func(s workerTokenSettings) token { return s.Token }),
)

// callsChat is for every other role, none of which can serve without chat.
var callsChat = fx.Module("chat client",
	settings.Provide[chatServiceSettings](),
	fx.Provide(func(lifecycle fx.Lifecycle, s chatServiceSettings, token token) chatClient {
		return chatClient{dial(lifecycle, "chat", s.URLs, token)}
	}),
	health.Provide(func(client chatClient) []health.Check { return []health.Check{client.Check(true)} }),
)

// callsMemory does not bear on readiness, since its callers carry on without memory.
var callsMemory = fx.Module("memory client",
	settings.Provide[memoryServiceSettings](),
	fx.Provide(func(lifecycle fx.Lifecycle, s memoryServiceSettings, token token) memoryClient {
		return memoryClient{dial(lifecycle, "memory", s.URLs, token)}
	}),
)

func dial(lifecycle fx.Lifecycle, role, urls string, token token) *rpc.Client {
	client := rpc.NewClient(role, urls, string(token))
	lifecycle.Append(fx.StopHook(client.Close))
	return client
}
