// Package migrations embeds the SQL that builds the two schemas. A released
// file is never edited; a change is a new file.
package migrations

import (
	"embed"
	"io/fs"

	"github.com/threadkeep/threadkeep/internal/postgres"
)

//go:embed */*.sql
var files embed.FS

var (
	// Chat is the source of truth: tenants, keys, chats, messages and facts.
	Chat = schema("chat")
	// Memory is the search index, which can be rebuilt from Chat.
	Memory = schema("memory")
)

func schema(folder string) postgres.Schema {
	// Sub fails only on a malformed name.
	own, _ := fs.Sub(files, folder)
	return postgres.Schema{Name: "threadkeep_" + folder, Files: own}
}
