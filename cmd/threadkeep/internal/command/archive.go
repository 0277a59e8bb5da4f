package command

import (
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/threadkeep/threadkeep/cmd/threadkeep/internal/role"
	"github.com/threadkeep/threadkeep/internal/settings"
	"github.com/threadkeep/threadkeep/services/chat"
	"github.com/threadkeep/threadkeep/services/chat/archive"
)

func archiveCommand(environment settings.Environment) *cobra.Command {
	var olderThan time.Duration
	command := &cobra.Command{
		Use:   "archive",
		Short: "Move idle chats to the archive, and give their space in Postgres back",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			configured, err := settings.Load[chat.Settings](environment)
			switch {
			case err != nil:
				return err
			case configured.ArchiveURL == "":
				return errors.New("set ARCHIVE_URL to file://FOLDER or s3://BUCKET")
			case olderThan < 0:
				return errors.New("--older-than must not be negative")
			case cmd.Flags().Changed("older-than"):
			case configured.ArchiveAfter == 0:
				return errors.New("ARCHIVE_AFTER is 0, which turns archiving off; name an age with --older-than")
			default:
				olderThan = configured.ArchiveAfter
			}
			var archiver *archive.Archiver
			if err := role.Build(role.Chats(environment), &archiver); err != nil {
				return err
			}

			shown := time.Now()
			report, err := archiver.Run(cmd.Context(), archive.Request{IdleFor: olderThan, Progress: func(soFar archive.Report) {
				if time.Since(shown) >= time.Second {
					shown = time.Now()
					cmd.PrintErrf("%d chats, %d messages so far\n", soFar.Chats, soFar.Messages)
				}
			}})
			_, printErr := fmt.Fprintf(cmd.OutOrStdout(), "archived %d chats with %d messages; %d were in use, %d failed; freed %.1f MiB\n",
				report.Chats, report.Messages, report.Skipped, report.Failed, float64(report.FreedBytes)/(1<<20))
			return errors.Join(err, printErr)
		},
	}
	command.Flags().DurationVar(&olderThan, "older-than", 0, "archive chats that have been idle this long, such as 2160h (default ARCHIVE_AFTER)")
	return command
}
