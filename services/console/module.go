// Package console is the web console: pages rendered on the server, with a
// little JavaScript. It reaches data only through the public API, with the key
// of whoever signed in, so it can show nothing that the key could not fetch.
package console

import (
	"cmp"
	"log/slog"

	"go.uber.org/fx"

	"github.com/threadkeep/threadkeep/internal/httpapi"
	"github.com/threadkeep/threadkeep/internal/settings"
)

// Settings configure the console.
type Settings struct {
	// APIURL serves the whole public API. It is empty where this process does.
	APIURL string `env:"CONSOLE_API_URL"`
	// HandoffAgentID receives the chats that are turned into projects.
	HandoffAgentID string `env:"HANDOFF_AGENT_ID" envDefault:"pm"`
}

// Problems lists what is wrong with the settings.
func (s Settings) Problems() []string {
	if s.APIURL == "" {
		return nil
	}
	return settings.CheckURL("CONSOLE_API_URL", s.APIURL, "http", "https")
}

// Module serves the console at / and provides its [SignInLinks].
var Module = fx.Module("console",
	settings.Provide[Settings](),
	fx.Provide(NewSignInLinks),
	httpapi.ProvideMounts(mounts),
)

func mounts(settings Settings, own *httpapi.Address, links *SignInLinks, log *slog.Logger) ([]httpapi.Mount, error) {
	views, err := newViews()
	if err != nil {
		return nil, err
	}
	handler := (&server{
		apiURL:       func() string { return cmp.Or(settings.APIURL, own.URL()) },
		handoffAgent: settings.HandoffAgentID,
		links:        links,
		views:        views,
		log:          log,
	}).handler()
	return []httpapi.Mount{
		{Pattern: "/", Handler: handler},
		{Pattern: root, Handler: handler},
		{Pattern: root + "/*", Handler: handler},
	}, nil
}
