package command

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/threadkeep/threadkeep/cmd/threadkeep/internal/role"
	"github.com/threadkeep/threadkeep/internal/settings"
	"github.com/threadkeep/threadkeep/services/memory/data/citus"
)

func distributeCommand(environment settings.Environment) *cobra.Command {
	return &cobra.Command{
		Use:   "distribute HOST:PORT...",
		Short: "Spread the search index over Citus workers",
		Long: "Spread the search index over Citus workers, with the memory database's server as their coordinator.\n" +
			"MEMORY_ADMIN_URL logs in to that database as a superuser. Searches go on meanwhile.\n" +
			"Run it again to add a worker, or to finish after an interruption.",
		Args: cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, workers []string) error {
			cluster := citus.Cluster{AdminURL: environment["MEMORY_ADMIN_URL"], RuntimeURL: environment["MEMORY_DATABASE_URL"], Workers: workers}
			if cluster.AdminURL == "" || cluster.RuntimeURL == "" {
				return errors.New("set MEMORY_ADMIN_URL and MEMORY_DATABASE_URL")
			}
			cluster.OwnerURL = cmp.Or(environment["MEMORY_MIGRATE_URL"], cluster.RuntimeURL)
			if err := role.EnsureMemorySchema(cmd.Context(), environment); err != nil {
				return err
			}
			if err := citus.Distribute(cmd.Context(), cluster, cmd.ErrOrStderr()); err != nil {
				return err
			}
			_, err := fmt.Fprintln(cmd.OutOrStdout(), "The index is distributed.")
			return err
		},
	}
}
