package testenv

import (
	"context"
	"fmt"
	"net/url"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"

	"github.com/threadkeep/threadkeep/cmd/threadkeep/devstack"
)

// claimTime frees the database of a test that was killed.
const claimTime = 30 * time.Minute

var redisServer = sync.OnceValues(func() (string, error) {
	return sharedServer("TEST_REDIS_URL", valkeyInDocker, devstack.StartValkey)
})

// Redis returns the URL of an empty numbered database that no other test has. On a server named by
// TEST_REDIS_URL it empties the database that it takes, and records its claim in database 0.
func Redis(t testing.TB) string {
	t.Helper()
	server, err := redisServer()
	require.NoError(t, err)
	address, err := url.Parse(server)
	require.NoError(t, err)

	address.Path = "/0"
	claims := redisClient(t, address.String())
	defer claims.Close()
	number := claimDatabase(t, claims)
	claimsURL := address.String()
	t.Cleanup(func() {
		claims := redisClient(t, claimsURL)
		defer claims.Close()
		require.NoError(t, claims.Del(context.Background(), claimKey(number)).Err())
	})

	address.Path = "/" + strconv.Itoa(number)
	own := redisClient(t, address.String())
	defer own.Close()
	require.NoError(t, own.FlushDB(t.Context()).Err())
	return address.String()
}

// claimDatabase waits for a free database, since a stock server has only sixteen.
func claimDatabase(t testing.TB, claims *redis.Client) int {
	t.Helper()
	config, err := claims.ConfigGet(t.Context(), "databases").Result()
	require.NoError(t, err)
	count, err := strconv.Atoi(config["databases"])
	require.NoError(t, err)
	for deadline := time.Now().Add(5 * time.Minute); time.Now().Before(deadline); time.Sleep(100 * time.Millisecond) {
		for number := 1; number < count; number++ {
			claimed, err := claims.SetNX(t.Context(), claimKey(number), t.Name(), claimTime).Result()
			require.NoError(t, err)
			if claimed {
				return number
			}
		}
	}
	require.FailNow(t, "every database of the Redis server stayed in use by other tests")
	return 0
}

func claimKey(number int) string { return fmt.Sprint("threadkeep:test:database:", number) }

func redisClient(t testing.TB, address string) *redis.Client {
	t.Helper()
	options, err := redis.ParseURL(address)
	require.NoError(t, err)
	options.ReadTimeout = time.Minute
	return redis.NewClient(options)
}
