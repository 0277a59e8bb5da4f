package command

import (
	"github.com/spf13/cobra"

	"github.com/threadkeep/threadkeep/cmd/threadkeep/internal/role"
	"github.com/threadkeep/threadkeep/internal/settings"
)

func migrateCommand(environment settings.Environment) *cobra.Command {
	return &cobra.Command{
		Use:   "migrate",
		Short: "Create or upgrade the schemas of the databases that the settings name",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return role.Migrate(cmd.Context(), environment, cmd.ErrOrStderr())
		},
	}
}
