package command

import (
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/threadkeep/threadkeep/cmd/threadkeep/internal/doctor"
	"github.com/threadkeep/threadkeep/cmd/threadkeep/internal/role"
	"github.com/threadkeep/threadkeep/internal/health"
	"github.com/threadkeep/threadkeep/internal/settings"
)

func doctorCommand(environment settings.Environment) *cobra.Command {
	var options doctor.Options
	command := &cobra.Command{
		Use:   "doctor [" + roleChoice + "]",
		Short: "Check the installation, and say how to mend what is wrong",
		Long: "Check the installation, and say how to mend what is wrong. It needs the settings of every role;\n" +
			"name a role to check only what that one depends on.",
		ValidArgs: role.Names(),
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			chosen := role.All
			if len(args) > 0 {
				if chosen, err = role.Named(strings.Join(args, " ")); err != nil {
					return err
				}
			}
			var checks health.Checks
			if err := role.Build(chosen.Application(environment), &checks); err != nil {
				return err
			}
			return doctor.Run(cmd.Context(), cmd.OutOrStdout(), checks.All, options)
		},
	}
	command.Flags().BoolVar(&options.Repair, "repair", false, "queue for indexing whatever the index lacks")
	command.Flags().DurationVar(&options.Timeout, "timeout", time.Minute, "how long one check may take")
	return command
}
