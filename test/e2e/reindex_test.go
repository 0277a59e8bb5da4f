package e2e_test

import (
	"context"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"

	"github.com/threadkeep/threadkeep/pkg/client"
	"github.com/threadkeep/threadkeep/services/memory/data/embedding"
	"github.com/threadkeep/threadkeep/test/harness"
)

func TestClearedMemoryStaysClearedThroughAReindexAndAChangeOfModel(t *testing.T) {
	t.Parallel()
	system := harness.Start(t, harness.Split(), harness.With("EMBEDDING_MODEL", embedding.MiniLMInt8))
	tk := tenantOn(t, system)
	chat := newChat(t, tk)
	say(t, tk, chat, "The locker code is walrus.")
	awaitIndex(t, tk)
	require.NoError(t, tk.ClearMemory(t.Context(), client.Owner{AgentID: agent, UserID: user}))
	require.Empty(t, searchNow(t, tk, "locker code").Hits)
	kept := say(t, tk, chat, "My puppy keeps chewing the sofa.")[0]
	remembersOnlyWhatCameAfter := func() {
		t.Helper()
		require.EqualValues(t, 1, awaitIndex(t, tk).Messages)
		require.Equal(t, kept.ID, bestHit(t, tk, "dog damaging furniture").ID)
		require.Len(t, messagesOf(t, tk, chat.ID), 2)
	}

	// With no worker and no schema, the command does everything itself.
	system.Stop(t, harness.Worker)
	system.Stop(t, harness.Memory)
	owner, err := pgx.Connect(t.Context(), system.MemoryDB.MigrateURL)
	require.NoError(t, err)
	_, err = owner.Exec(t.Context(), `DROP SCHEMA threadkeep_memory CASCADE`)
	require.NoError(t, err)
	require.NoError(t, owner.Close(context.Background()))
	require.Equal(t, "The index is rebuilt.", system.Run(t, "reindex"))
	system.Start(t, harness.Memory)
	remembersOnlyWhatCameAfter()

	// Beside running roles, it returns only when the new model serves.
	system.Start(t, harness.Worker)
	system.Settings["EMBEDDING_MODEL"] = embedding.MiniLM
	system.Run(t, "reindex")
	status := awaitIndex(t, tk)
	require.Equal(t, embedding.MiniLM, status.Model)
	require.Nil(t, status.Rebuild)
	remembersOnlyWhatCameAfter()
}
