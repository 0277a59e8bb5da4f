package command

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/threadkeep/threadkeep/cmd/threadkeep/internal/role"
	"github.com/threadkeep/threadkeep/internal/settings"
)

var roleChoice = strings.Join(role.Names(), "|")

func serveCommand(environment settings.Environment) *cobra.Command {
	return &cobra.Command{
		Use:       "serve " + roleChoice,
		Short:     "Run one role on the servers that the settings name",
		ValidArgs: role.Names(),
		RunE: func(cmd *cobra.Command, args []string) error {
			chosen, err := role.Named(strings.Join(args, " "))
			if err != nil {
				return err
			}
			return role.Serve(cmd.Context(), chosen.Application(environment), nil)
		},
	}
}

func settingsCommand(environment settings.Environment) *cobra.Command {
	var check bool
	command := &cobra.Command{
		Use:       "settings " + roleChoice,
		Short:     "List the settings that a role reads, with their defaults",
		ValidArgs: role.Names(),
		RunE: func(cmd *cobra.Command, args []string) error {
			chosen, err := role.Named(strings.Join(args, " "))
			if err != nil {
				return err
			}
			report, err := settings.Inspect(chosen.Application(environment))
			if err != nil {
				return err
			}
			if check {
				return report.Problems.Err()
			}
			for _, variable := range report.Variables {
				if _, err := fmt.Fprintf(cmd.OutOrStdout(), "%s\t%s\n", variable.Name, variable.Default); err != nil {
					return err
				}
			}
			return nil
		},
	}
	command.Flags().BoolVar(&check, "check", false, "check the environment's values instead, without connecting to anything")
	return command
}
