package command

import (
	"github.com/spf13/cobra"

	"github.com/threadkeep/threadkeep/cmd/threadkeep/devstack"
	"github.com/threadkeep/threadkeep/cmd/threadkeep/internal/dev"
	"github.com/threadkeep/threadkeep/internal/settings"
)

func devCommand(environment settings.Environment) *cobra.Command {
	options := dev.Options{Environment: environment}
	command := &cobra.Command{
		Use:   "dev",
		Short: "Run everything in one process, with a private Postgres and Valkey",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			if options.Dir == "" {
				if options.Dir, err = devstack.DefaultDir(); err != nil {
					return err
				}
			}
			options.Out, options.Progress = cmd.OutOrStdout(), cmd.ErrOrStderr()
			return dev.Run(cmd.Context(), options)
		},
	}
	command.Flags().StringVar(&options.Dir, "dir", "", "the folder that keeps all data (default: threadkeep/dev in the user's data folder)")
	command.Flags().StringVar(&options.Addr, "addr", "", "HOST:PORT to listen on (default "+dev.PreferredAddr+", or a free port if that is taken)")
	command.Flags().BoolVar(&options.ServersOnly, "servers-only", false, "start Postgres and Valkey but no role, to restore a backup")
	return command
}
