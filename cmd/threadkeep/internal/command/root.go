// Package command holds the commands of the threadkeep binary.
package command

import (
	"encoding/json"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/threadkeep/threadkeep/cmd/threadkeep/internal/role"
	"github.com/threadkeep/threadkeep/internal/httpapi"
	"github.com/threadkeep/threadkeep/internal/settings"
	"github.com/threadkeep/threadkeep/internal/version"
)

// Root returns the binary's command tree, reading settings from environment.
func Root(environment settings.Environment) *cobra.Command {
	var envFile string
	root := &cobra.Command{
		Use:           "threadkeep",
		Short:         "The chat store and long-term memory of an agent platform",
		Version:       version.String(),
		SilenceUsage:  true,
		SilenceErrors: true,
		PersistentPreRunE: func(*cobra.Command, []string) error {
			if envFile == "" {
				return nil
			}
			if err := environment.AddFile(envFile); err != nil {
				return err
			}
			return environment.ForAWS().Export()
		},
	}
	root.PersistentFlags().StringVar(&envFile, "env-file", "", "read settings from this file of NAME=value lines; the environment wins")
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w; see `%s --help`", err, cmd.CommandPath())
	})
	root.AddCommand(
		devCommand(environment),
		serveCommand(environment),
		migrateCommand(environment),
		doctorCommand(environment),
		reindexCommand(environment),
		distributeCommand(environment),
		keyCommand(environment),
		archiveCommand(environment),
		moveArchiveCommand(environment),
		importCommand(environment),
		indexCommand(environment),
		exportCommand(environment),
		searchCommand(environment),
		settingsCommand(environment),
		openAPICommand(),
		versionCommand(),
	)
	return root
}

func openAPICommand() *cobra.Command {
	return &cobra.Command{
		Use:   "openapi",
		Short: "Print the OpenAPI document that a server has at /openapi.json",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			encoder := json.NewEncoder(cmd.OutOrStdout())
			encoder.SetIndent("", "  ")
			return encoder.Encode(httpapi.Document(role.Catalog()))
		},
	}
}

func versionCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "version",
		Short: "Print the version",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			_, err := fmt.Fprintln(cmd.OutOrStdout(), "threadkeep", version.String())
			return err
		},
	}
}
