package command

import (
	"bufio"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"
	"unicode"

	"github.com/spf13/cobra"

	"github.com/threadkeep/threadkeep/cmd/threadkeep/internal/folder"
	"github.com/threadkeep/threadkeep/cmd/threadkeep/internal/importer"
	"github.com/threadkeep/threadkeep/internal/settings"
	"github.com/threadkeep/threadkeep/pkg/client"
)

type clientSettings struct {
	URL string `env:"THREADKEEP_URL,required"`
	Key string `env:"THREADKEEP_API_KEY,required"`
}

func (s clientSettings) Problems() []string {
	return settings.CheckURL("THREADKEEP_URL", s.URL, "http", "https")
}

func connect(environment settings.Environment) (*client.Client, error) {
	api, err := settings.Load[clientSettings](environment)
	if err != nil {
		return nil, err
	}
	return client.New(api.URL, api.Key), nil
}

// withOwner adds --agent and --user to a command.
func withOwner(command *cobra.Command, agentID, userID *string, agentUsage, userUsage string) *cobra.Command {
	command.Flags().StringVar(agentID, "agent", "", agentUsage)
	command.Flags().StringVar(userID, "user", "", userUsage)
	command.PreRunE = func(cmd *cobra.Command, _ []string) error { return refuseEmpty(cmd, "agent", "user") }
	return command
}

func importCommand(environment settings.Environment) *cobra.Command {
	var (
		options       importer.Options
		dryRun, watch bool
	)
	command := &cobra.Command{
		Use:   "import FILE... --agent A [--user U]",
		Short: "Import transcripts from files, folders, zip archives or standard input (-)",
		Long: "Import plain JSONL transcripts; exports of ChatGPT, Claude.ai, DeepSeek, Grok, AI Studio, Open WebUI and LibreChat;\n" +
			"sessions of OpenClaw, Claude Code and Codex; OpenAI, ShareGPT and AI SDK messages; decision state; and\n" +
			"Threadkeep's own exports. The format is detected. A second run adds only what is new.",
		RunE: func(cmd *cobra.Command, paths []string) (err error) {
			options.Stdin, options.Out, options.Log = cmd.InOrStdin(), cmd.OutOrStdout(), cmd.ErrOrStderr()
			if len(paths) == 0 {
				return errors.New("name a file or a folder, or - for standard input")
			}
			if !dryRun {
				if options.API, err = connect(environment); err != nil {
					return err
				}
			}
			if watch {
				return importer.Watch(cmd.Context(), options, paths)
			}
			return importer.Run(cmd.Context(), options, paths)
		},
	}
	command.Flags().BoolVar(&dryRun, "dry-run", false, "read and count, and store nothing")
	command.Flags().BoolVar(&watch, "watch", false, "keep importing as the files grow, until interrupted")
	command.MarkFlagsMutuallyExclusive("dry-run", "watch")
	return withOwner(command, &options.AgentID, &options.UserID, "the agent that the chats belong to", `their user (default "default")`)
}

func indexCommand(environment settings.Environment) *cobra.Command {
	var (
		options folder.Options
		watch   bool
	)
	command := &cobra.Command{
		Use:   "index DIR --agent A [--user U]",
		Short: "Keep a folder's files in an agent's memory as documents",
		Long: "Send a folder's text, Markdown, HTML, source code and PDFs as documents, and remove those whose files have gone.\n" +
			"It honours .gitignore and skips binaries. A second run sends only what has changed.",
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			options.Dir, options.Out, options.Log = args[0], cmd.OutOrStdout(), cmd.ErrOrStderr()
			if options.API, err = connect(environment); err != nil {
				return err
			}
			if watch {
				return folder.Watch(cmd.Context(), options)
			}
			return folder.Sync(cmd.Context(), options)
		},
	}
	command.Flags().BoolVar(&watch, "watch", false, "keep following the files, until interrupted")
	command.Flags().StringVar(&options.Name, "name", "", "what marks this folder's documents (default: the folder's name)")
	withOwner(command, &options.AgentID, &options.UserID, "the agent that the documents belong to", "keep them to this user (default: all the agent's users)")
	_ = command.MarkFlagRequired("agent") // The flag exists.
	return command
}

func exportCommand(environment settings.Environment) *cobra.Command {
	var whose client.Owner
	return withOwner(&cobra.Command{
		Use:   "export [--agent A] [--user U]",
		Short: "Write chats, messages, facts, files and documents to standard output",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			api, err := connect(environment)
			if err != nil {
				return err
			}
			return api.Export(cmd.Context(), whose, cmd.OutOrStdout())
		},
	}, &whose.AgentID, &whose.UserID, "only this agent's (default: every agent's)", "only this user's (default: every user's)")
}

func searchCommand(environment settings.Environment) *cobra.Command {
	var (
		search client.SearchRequest
		wait   time.Duration
		asJSON bool
	)
	command := &cobra.Command{
		Use:   "search QUERY --agent A [--user U]",
		Short: "Search an agent's memory of a user",
		Args:  cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, words []string) error {
			api, err := connect(environment)
			if err != nil {
				return err
			}
			search.Query, search.WaitMs, search.Now = strings.Join(words, " "), int(wait.Milliseconds()), time.Now()
			found, err := api.Search(cmd.Context(), search)
			if err != nil {
				return err
			}
			if len(found.Degraded) > 0 {
				cmd.PrintErrln("Searched without:", strings.Join(found.Degraded, ", "))
			}
			if wait > 0 && !found.Fresh {
				cmd.PrintErrln("The newest messages are still being indexed.")
			}
			if asJSON {
				return json.NewEncoder(cmd.OutOrStdout()).Encode(found)
			}
			return printHits(cmd.OutOrStdout(), found.Hits)
		},
	}
	command.Flags().IntVar(&search.Limit, "limit", 10, "the most hits to show")
	command.Flags().DurationVar(&wait, "wait", 5*time.Second, "how long to wait for earlier writes to be indexed")
	command.Flags().BoolVar(&asJSON, "json", false, "print the API's reply")
	return withOwner(command, &search.AgentID, &search.UserID, "the agent whose memory is searched", `its user (default "default")`)
}

func printHits(out io.Writer, hits []client.Hit) error {
	page := bufio.NewWriter(out)
	if len(hits) == 0 {
		fmt.Fprintln(page, "Nothing found.")
	}
	for i, hit := range hits {
		source := fmt.Sprintf("%s in %s #%d", oneLine(strings.TrimSpace(hit.Name+" ("+string(hit.Role)+")")), hit.ChatID, hit.Seq)
		switch {
		case hit.Page > 0:
			source = fmt.Sprintf("%s, page %d", oneLine(cmp.Or(hit.Title, hit.ExternalID)), hit.Page)
		case hit.Kind == client.HitDocument:
			source = fmt.Sprintf("%s:%d-%d", oneLine(cmp.Or(hit.Title, hit.ExternalID)), hit.Lines.From, hit.Lines.To)
		case hit.ChatID == "":
			source = hit.ID
		}
		fmt.Fprintf(page, "%2d. %s  %s\n    %s\n", i+1, hit.CreatedAt.Local().Format("2006-01-02 15:04"), source, oneLine(hit.Text))
	}
	return page.Flush()
}

// oneLine also keeps stored text from sending escape sequences to the terminal.
func oneLine(text string) string {
	return strings.Join(strings.FieldsFunc(text, func(r rune) bool { return unicode.IsSpace(r) || unicode.IsControl(r) }), " ")
}
