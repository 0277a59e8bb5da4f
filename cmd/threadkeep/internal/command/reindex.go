package command

import (
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"

	"github.com/threadkeep/threadkeep/cmd/threadkeep/internal/role"
	"github.com/threadkeep/threadkeep/internal/settings"
	memory "github.com/threadkeep/threadkeep/services/memory/domain"
	"github.com/threadkeep/threadkeep/services/memory/rebuild"
)

func reindexCommand(environment settings.Environment) *cobra.Command {
	return &cobra.Command{
		Use:   "reindex",
		Short: "Rebuild the search index from the chat store",
		Long: "Rebuild the search index from the chat store, with the backend and model that the settings name.\n" +
			"The old index answers searches until the new one is complete. If this command is interrupted,\n" +
			"running workers finish the rebuild, and so does running the command again.",
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			var reindexer *rebuild.Reindexer
			if err := role.Build(role.All.Application(environment), &reindexer); err != nil {
				return err
			}
			if err := role.EnsureMemorySchema(cmd.Context(), environment); err != nil {
				return err
			}
			if err := reindexer.Reindex(cmd.Context(), reindexProgress(cmd.ErrOrStderr())); err != nil {
				return err
			}
			_, err := fmt.Fprintln(cmd.OutOrStdout(), "The index is rebuilt.")
			return err
		},
	}
}

// reindexProgress prints plain lines, at most one a second, since they often end up in a job's log.
func reindexProgress(out io.Writer) func(memory.Progress) {
	var last memory.Backlog
	var printedAt time.Time
	return func(progress memory.Progress) {
		backlog := progress.Backlog
		if printedAt.IsZero() {
			_, _ = fmt.Fprintf(out, "Rebuilding in %s %s\n", progress.Generation.Backend, progress.Generation.Model)
		} else if time.Since(printedAt) < time.Second || backlog.Pending == last.Pending && backlog.Failed == last.Failed {
			return
		}
		last, printedAt = backlog, time.Now()
		_, _ = fmt.Fprintf(out, "chats and banks left: %d, failing: %d\n", backlog.Pending, backlog.Failed)
	}
}
