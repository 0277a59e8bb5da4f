package command

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/threadkeep/threadkeep/cmd/threadkeep/internal/role"
	"github.com/threadkeep/threadkeep/internal/apperr"
	"github.com/threadkeep/threadkeep/internal/settings"
	access "github.com/threadkeep/threadkeep/services/access/domain"
)

func keyCommand(environment settings.Environment) *cobra.Command {
	var spec access.KeySpec
	create := &cobra.Command{
		Use:   "create --tenant T [--agent A] [--user U]",
		Short: "Mint a key, creating its tenant if need be, and print only the key",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := refuseEmpty(cmd, "tenant", "agent", "user"); err != nil {
				return err
			}
			var keys *access.Service
			if err := role.Build(role.Keys(environment), &keys); err != nil {
				return err
			}
			minted, err := keys.Mint(cmd.Context(), access.AdminCaller, spec)
			if apperr.IsKind(err, apperr.Unavailable) {
				return fmt.Errorf("check CHAT_DATABASE_URL, and run `threadkeep migrate` first: %w", err)
			} else if err != nil {
				return err
			}
			_, err = fmt.Fprintln(cmd.OutOrStdout(), minted.Secret)
			return err
		},
	}
	flags := create.Flags()
	flags.StringVar((*string)(&spec.Tenant), "tenant", "", "the tenant's name")
	flags.StringVar(&spec.AgentID, "agent", "", "bind the key to this agent")
	flags.StringVar(&spec.UserID, "user", "", "bind the key to this user")
	flags.StringVar(&spec.Name, "name", "", "a label for the key")
	flags.BoolVar(&spec.Trusted, "trusted", false, "lift the limits on a key that is bound to a user")
	cobra.CheckErr(create.MarkFlagRequired("tenant"))

	key := &cobra.Command{Use: "key", Short: "Manage API keys"}
	key.AddCommand(create)
	return key
}

// refuseEmpty catches an unset shell variable: taken as omitted, `--user ""`
// would give a key or an export that reaches every user.
func refuseEmpty(cmd *cobra.Command, flags ...string) error {
	for _, name := range flags {
		if flag := cmd.Flags().Lookup(name); flag.Changed && flag.Value.String() == "" {
			return fmt.Errorf("--%s must not be empty", name)
		}
	}
	return nil
}
