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
	Chat = postgres.Schema{Name: "threadkeep_chat", Files: folder("chat"), Unicode: true}
	// Memory is the search index, which can be rebuilt from Chat.
	Memory = postgres.Schema{Name: "threadkeep_memory", Files: folder("memory"), Extension: "vector"}
)

func folder(name string) fs.FS {
	// Sub fails only on a malformed name.
	own, _ := fs.Sub(files, name)
	return own
}
