// Package migrations embeds the SQL that builds the two schemas. A released
// file is never edited; a change is a new file.
package migrations

import (
	"embed"
	"io/fs"
	"slices"

	"github.com/threadkeep/threadkeep/internal/postgres"
)

//go:embed */*.sql
var files embed.FS

var (
	// Chat is the source of truth: tenants, keys, chats, messages and facts.
	Chat = postgres.Schema{Name: "threadkeep_chat", Files: folder("chat"), Unicode: true}
	// Memory is the search index, which can be rebuilt from Chat.
	Memory = postgres.Schema{
		Name: "threadkeep_memory", Files: folder("memory"), Extension: "vector",
		CitusTables: slices.Concat(Sharded, []string{"two_phase_commit"}),
	}
	// Sharded are the tables of Memory that Citus spreads over its workers, by tenant.
	Sharded = []string{"source", "scope", "item", "passage", "page", "posting"}
)

func folder(name string) fs.FS {
	// Sub fails only on a malformed name.
	own, _ := fs.Sub(files, name)
	return own
}
