// Package console is the web console: pages rendered on the server, with a
// little JavaScript. It reaches data only through the public API, with the key
// of whoever signed in, so it can show nothing that the key could not fetch.
package console

import (
	"cmp"
	"embed"
	"log/slog"

	"go.uber.org/fx"

	"github.com/threadkeep/threadkeep/internal/httpapi"
	"github.com/threadkeep/threadkeep/internal/settings"
	"github.com/threadkeep/threadkeep/services/console/adminpages"
	"github.com/threadkeep/threadkeep/services/console/chatpages"
	"github.com/threadkeep/threadkeep/services/console/memorypages"
	"github.com/threadkeep/threadkeep/services/console/site"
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

//go:embed templates static
var files embed.FS

// Module serves the console at / and provides its [site.SignInLinks]. It needs an [adminpages.Importer].
var Module = fx.Module("console",
	settings.Provide[Settings](),
	fx.Provide(site.NewSignInLinks),
	httpapi.ProvideMounts(mounts),
)

func mounts(settings Settings, own *httpapi.Address, links *site.SignInLinks, importer adminpages.Importer, log *slog.Logger) ([]httpapi.Mount, error) {
	views, err := site.NewViews(files)
	if err != nil {
		return nil, err
	}
	handler := (&site.Server{
		APIURL:       func() string { return cmp.Or(settings.APIURL, own.URL()) },
		HandoffAgent: settings.HandoffAgentID,
		Links:        links,
		Views:        views,
		Log:          log,
	}).Handler(chatpages.Routes(), memorypages.Routes(), adminpages.Routes(importer))
	return []httpapi.Mount{
		{Pattern: "/", Handler: handler},
		{Pattern: site.Root, Handler: handler},
		{Pattern: site.Root + "/*", Handler: handler},
	}, nil
}
