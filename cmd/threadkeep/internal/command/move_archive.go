package command

import (
	"github.com/spf13/cobra"

	"github.com/threadkeep/threadkeep/internal/settings"
	"github.com/threadkeep/threadkeep/services/chat/data/bucket"
)

func moveArchiveCommand(environment settings.Environment) *cobra.Command {
	return &cobra.Command{
		Use:   "move-archive S3_URL",
		Short: "Move the objects of an S3 archive into the folder at ARCHIVE_URL; stop the chat role first",
		Args:  cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			folder, err := bucket.Open(cmd.Context(), environment["ARCHIVE_URL"])
			if err != nil {
				return err
			}
			defer folder.Close()
			if !folder.IsFolder() {
				cmd.Println("ARCHIVE_URL is not a folder, so the archive stays where it is")
				return nil
			}
			source, err := bucket.Open(cmd.Context(), args[0])
			if err != nil {
				return err
			}
			defer source.Close()
			moved, err := folder.MoveFrom(cmd.Context(), source)
			cmd.Printf("moved %d objects\n", moved)
			return err
		},
	}
}
