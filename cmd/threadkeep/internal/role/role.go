// Package role assembles the slices into the processes that an operator runs.
// A slice declares what it needs of a neighbour; here that is bound to the
// neighbour's service in one process, or to its Remote when roles run apart.
package role

import (
	"fmt"
	"slices"
	"strings"

	"go.uber.org/fx"

	"context"
	"io"

	"github.com/threadkeep/threadkeep/cmd/threadkeep/internal/importer"
	"github.com/threadkeep/threadkeep/internal/httpapi"
	"github.com/threadkeep/threadkeep/internal/rpc"
	"github.com/threadkeep/threadkeep/internal/settings"
	"github.com/threadkeep/threadkeep/pkg/client"
	"github.com/threadkeep/threadkeep/services/access"
	"github.com/threadkeep/threadkeep/services/console"
	"github.com/threadkeep/threadkeep/services/console/adminpages"
)

// Role is one kind of process.
type Role struct {
	Name    string
	modules fx.Option
}

// All is every role in one process.
var All = Role{"all", fx.Options(rpc.Module, localGuard, chatStore, memoryTogether, orchestratorTogether, removalsTogether, webConsole)}

var roles = []Role{
	All,
	{"chat", fx.Options(rpc.Module, tokensRequired, localGuard, chatStore)},
	{"memory", fx.Options(rpc.Module, tokensRequired, remoteGuard, memoryApart)},
	{"worker", workerApart},
	{"orchestrator", fx.Options(remoteGuard, orchestratorApart, removalsApart, webConsole)},
}

// Names lists the roles.
func Names() []string {
	names := make([]string, len(roles))
	for i, role := range roles {
		names[i] = role.Name
	}
	return names
}

// Named finds a role.
func Named(name string) (Role, error) {
	i := slices.Index(Names(), name)
	if i < 0 {
		return Role{}, fmt.Errorf("name one role: %s", strings.Join(Names(), ", "))
	}
	return roles[i], nil
}

// Application returns the role's whole graph, for [Serve] or [Build].
func (r Role) Application(environment settings.Environment) fx.Option {
	return fx.Options(frame(environment), r.modules, fx.Supply(Catalog()), httpapi.Module)
}

// Catalog lists the controllers of every role, for the OpenAPI document.
func Catalog() httpapi.Catalog {
	return slices.Concat(chatRoutes, memoryRoutes, orchestratorRoutes)
}

// Keys is the access slice alone, for [Build].
func Keys(environment settings.Environment) fx.Option {
	return fx.Options(frame(environment), rpc.Module, chatDatabase, access.Module)
}

// bind provides the graph's Have wherever a slice asks for the interface Need.
func bind[Need, Have any]() fx.Option {
	return fx.Provide(fx.Annotate(func(have Have) Have { return have }, fx.As(new(Need))))
}

// webConsole imports a dropped file with the readers of the command "import".
var webConsole = fx.Options(console.Module, fx.Supply(adminpages.Importer(
	func(ctx context.Context, api *client.Client, owner client.Owner, path string, log io.Writer) error {
		return importer.Run(ctx, importer.Options{API: api, AgentID: owner.AgentID, UserID: owner.UserID, Out: log, Log: log}, []string{path})
	},
)))
