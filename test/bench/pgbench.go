package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"
	"github.com/stretchr/testify/require"

	"github.com/threadkeep/threadkeep/internal/postgres"
	"github.com/threadkeep/threadkeep/migrations"
	access "github.com/threadkeep/threadkeep/services/access/domain"
	"github.com/threadkeep/threadkeep/services/chat/data/chatsql"
	"github.com/threadkeep/threadkeep/services/chat/data/chatstore"
	chat "github.com/threadkeep/threadkeep/services/chat/domain"
	"github.com/threadkeep/threadkeep/test/testenv"
)

var (
	placeholder = regexp.MustCompile(`\$\d+`)
	pgbenchRate = regexp.MustCompile(`tps = ([\d.]+)`)
)

// pgbench returns a round in which pgbench sends the product's own statements
// for one append, prepared and in one round trip, as the product's role.
func (r *run) pgbench(t tenant, chats []string, text string, seconds int) func() float64 {
	script, args := r.appendScript(t, chats, text)
	path := filepath.Join(testenv.Dir(r), "append.sql")
	require.NoError(r, os.WriteFile(path, []byte(script), 0o600))
	args = append(args, "--no-vacuum", "--protocol=prepared", "--file="+path,
		fmt.Sprint("--client=", len(chats)), fmt.Sprint("--time=", seconds), t.system.ChatDB.URL)

	stored := func() (total int64) {
		for _, id := range chats {
			found, err := t.api.GetChat(r.Context(), id)
			require.NoError(r, err)
			require.Positive(r, found.MessageCount, "a client of pgbench stored nothing")
			total += found.MessageCount
		}
		return total
	}
	var before int64
	return func() float64 {
		cmd := exec.CommandContext(r.Context(), r.postgres.Program("pgbench"), args...)
		cmd.Env = []string{fmt.Sprintf("PGOPTIONS=-c role=%s -c search_path=%s -c jit=off -c threadkeep.format=2", migrations.Chat.RuntimeRole(), migrations.Chat.Name)}
		output, err := cmd.CombinedOutput()
		require.NoError(r, err, "%s", output)
		after := stored()
		require.Contains(r, string(output), fmt.Sprintf("actually processed: %d\n", after-before))
		before = after
		rate, err := strconv.ParseFloat(string(pgbenchRate.FindSubmatch(output)[1]), 64)
		require.NoError(r, err)
		return rate
	}
}

// appendScript turns each parameter into a pgbench variable. The chat's id is
// the only one that differs between clients.
func (r *run) appendScript(t tenant, chats []string, text string) (script string, variables []string) {
	db, err := postgres.Open(t.system.ChatDB.URL, migrations.Chat)
	require.NoError(r, err)
	defer db.Close()
	conn, err := pgx.Connect(r.Context(), t.system.ChatDB.MigrateURL+"&search_path="+migrations.Chat.Name)
	require.NoError(r, err)
	defer conn.Close(r.Context())

	keys := make([]string, len(chats))
	for i, id := range chats {
		keys[i] = strings.TrimPrefix(id, "chat-")
	}
	var s strings.Builder
	fmt.Fprintf(&s, "\\if :fresh\nSELECT ARRAY[('{%s}'::uuid[])[:client_id + 1]] AS chat, 0 AS fresh \\gset\n\\endif\n", strings.Join(keys, ","))
	variables = []string{"--define=fresh=1"}

	draft := chat.Draft{Role: chat.RoleUser, Kind: chat.KindMessage, Status: chat.StatusComplete, Content: chat.Content{Text: text}}
	statements := chatstore.NewGateway(db, chatsql.NewPartitions(db)).AppendStatements(access.Tenant(t.Name), chat.ChatTarget{ChatID: chats[0]}, chat.Append{Drafts: []chat.Draft{draft}})
	s.WriteString("\\startpipeline\n")
	for _, statement := range statements {
		described, err := conn.Prepare(r.Context(), "", statement.SQL)
		require.NoError(r, err)
		names := map[string]string{}
		for i, argument := range statement.Arguments {
			value, err := conn.TypeMap().Encode(described.ParamOIDs[i], pgtype.TextFormatCode, argument, []byte{})
			require.NoError(r, err)
			name := fmt.Sprint("p", len(variables))
			switch string(value) {
			case "{" + keys[0] + "}":
				name = ":chat"
			case "":
				// pgbench has no empty variables.
				name = "''"
			default:
				variables, name = append(variables, fmt.Sprintf("--define=%s=%s", name, value)), ":"+name
			}
			names[fmt.Sprint("$", i+1)] = name
		}
		s.WriteString(placeholder.ReplaceAllStringFunc(statement.SQL, func(p string) string { return names[p] }) + ";\n")
	}
	s.WriteString("\\endpipeline\n")
	return s.String(), variables
}
