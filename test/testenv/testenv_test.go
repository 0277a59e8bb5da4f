package testenv_test

import (
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"
	"gocloud.dev/blob"
	_ "gocloud.dev/blob/s3blob"

	"github.com/threadkeep/threadkeep/test/testenv"
)

func ask[T any](t *testing.T, url, query string) (answer T) {
	t.Helper()
	conn, err := pgx.Connect(t.Context(), url)
	require.NoError(t, err)
	defer conn.Close(t.Context())
	require.NoError(t, conn.QueryRow(t.Context(), query).Scan(&answer))
	return answer
}

func TestNeitherLoginCanBypassRowSecurity(t *testing.T) {
	t.Parallel()
	database := testenv.ChatDatabase(t)

	const privileged = `SELECT rolsuper OR rolbypassrls FROM pg_roles WHERE rolname = session_user`
	require.False(t, ask[bool](t, database.URL, privileged))
	require.False(t, ask[bool](t, database.MigrateURL, privileged))
	require.True(t, ask[bool](t, testenv.SuperuserURL(t, database), privileged))

	const owned = `SELECT count(*) FROM pg_tables WHERE tableowner = session_user`
	require.Zero(t, ask[int](t, database.URL, owned))
	require.Positive(t, ask[int](t, database.MigrateURL, owned))
}

func TestEachCallGivesAnotherDatabase(t *testing.T) {
	t.Parallel()
	const name = `SELECT current_database()`
	first, second := testenv.ChatDatabase(t), testenv.ChatDatabase(t)
	require.NotEqual(t, ask[string](t, first.URL, name), ask[string](t, second.URL, name))
}

func TestRedisKeysDoNotCrossTests(t *testing.T) {
	t.Parallel()
	open := func() *redis.Client {
		options, err := redis.ParseURL(testenv.Redis(t))
		require.NoError(t, err)
		client := redis.NewClient(options)
		t.Cleanup(func() { require.NoError(t, client.Close()) })
		return client
	}
	first, second := open(), open()

	require.NoError(t, first.Set(t.Context(), "key", "value", 0).Err())
	require.ErrorIs(t, second.Get(t.Context(), "key").Err(), redis.Nil)
}

func TestObjectsDoNotCrossTests(t *testing.T) {
	t.Parallel()
	open := func() *blob.Bucket {
		bucket, err := blob.OpenBucket(t.Context(), testenv.S3(t).URL)
		require.NoError(t, err)
		t.Cleanup(func() { require.NoError(t, bucket.Close()) })
		return bucket
	}
	first, second := open(), open()

	require.NoError(t, first.WriteAll(t.Context(), "key", []byte("value"), nil))
	for bucket, expected := range map[*blob.Bucket]bool{first: true, second: false} {
		found, err := bucket.Exists(t.Context(), "key")
		require.NoError(t, err)
		require.Equal(t, expected, found)
	}
}
