package faults_test

import (
	"math/rand/v2"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"

	"github.com/threadkeep/threadkeep/test/harness"
)

func TestCheckerFailsWhenARowIsRemoved(t *testing.T) {
	t.Parallel()
	system, book, random := harness.Start(t), &ledger{}, rand.New(rand.NewPCG(1, 0))
	w := &writer{load: &load{t: t, api: newClient(t, system), ledger: book}}
	w.open(random)
	w.append(random, 4, nil)
	w.deleteMessage(0)
	awaitIndex(t, w.api)
	require.Empty(t, auditChats(t, w.api, book.since(0)))
	require.Empty(t, auditIndex(t, w.api, book, 10, random))

	removeRow := func(url, sql string) {
		conn, err := pgx.Connect(t.Context(), url)
		require.NoError(t, err)
		defer conn.Close(t.Context())
		removed, err := conn.Exec(t.Context(), sql)
		require.NoError(t, err)
		require.EqualValues(t, 1, removed.RowsAffected())
	}
	victim := w.chat.live[1]
	removeRow(system.MemoryDB.MigrateURL, `DELETE FROM threadkeep_memory.item WHERE seq = 3`)
	require.Contains(t, auditIndex(t, w.api, book, 10, random), "a search has 0 hits for "+victim.id+", not 1")
	removeRow(system.ChatDB.MigrateURL, `DELETE FROM threadkeep_chat.message WHERE seq = 3`)
	require.Equal(t, []string{"lost: " + victim.id}, auditChats(t, w.api, book.since(0)))
}

func TestCheckerNamesEachKindOfDamage(t *testing.T) {
	t.Parallel()
	a, b := entry{id: "a", text: "first", seq: 1}, entry{id: "b", text: "second", seq: 2}
	for damage, stored := range map[string][]entry{
		"lost: b":                         {a},
		"doubled: a":                      {a, b, {id: "c", text: "first", seq: 3}},
		"reordered":                       {{id: "b", text: "second", seq: 1}, {id: "a", text: "first", seq: 2}},
		"deleted or never written: third": {a, b, {id: "c", text: "third", seq: 3}},
	} {
		problems := differences([]entry{a, b}, stored)
		require.Len(t, problems, 1)
		require.Contains(t, problems[0], damage)
	}
}
