package testenv

import (
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/moby/moby/client"
	"github.com/testcontainers/testcontainers-go"
	"github.com/testcontainers/testcontainers-go/wait"
)

// The images of docker-compose.yml.
const (
	PostgresImage  = "pgvector/pgvector:0.8.6-pg18"
	ValkeyImage    = "valkey/valkey:9.1-alpine"
	SeaweedFSImage = "chrislusf/seaweedfs:4.44"
)

// dockerAnswers asks the engine itself, because testcontainers panics where there is none.
var dockerAnswers = sync.OnceValue(func() bool {
	host := dockerHost()
	if host == "" {
		return false
	}
	engine, err := client.New(client.FromEnv, client.WithHost(host))
	if err != nil {
		return false
	}
	defer engine.Close()
	ctx, cancel := context.WithTimeout(context.Background(), 3*time.Second)
	defer cancel()
	_, err = engine.Ping(ctx, client.PingOptions{})
	return err == nil
})

// dockerHost is DOCKER_HOST, else the usual socket that exists, else empty.
func dockerHost() string {
	if host := os.Getenv("DOCKER_HOST"); host != "" {
		return host
	}
	for _, socket := range []string{
		"/var/run/docker.sock",
		filepath.Join(os.Getenv("XDG_RUNTIME_DIR"), "docker.sock"),
		filepath.Join(os.Getenv("HOME"), ".docker", "run", "docker.sock"),
	} {
		if _, err := os.Stat(socket); err == nil {
			return "unix://" + socket
		}
	}
	return ""
}

func postgresInDocker(ctx context.Context) (string, error) {
	password := rand.Text()
	addr, err := runContainer(ctx, PostgresImage, "5432/tcp",
		testcontainers.WithEnv(map[string]string{"POSTGRES_PASSWORD": password}),
		testcontainers.WithCmd("postgres", "-c", "fsync=off", "-c", "max_connections=300"),
		// The image starts the server once to set it up, and then for good.
		testcontainers.WithWaitStrategy(wait.ForLog("ready to accept connections").WithOccurrence(2)))
	return fmt.Sprintf("postgres://postgres:%s@%s/postgres?sslmode=disable", password, addr), err
}

func valkeyInDocker(ctx context.Context) (string, error) {
	password := rand.Text()
	addr, err := runContainer(ctx, ValkeyImage, "6379/tcp",
		testcontainers.WithCmd("valkey-server", "--requirepass", password, "--databases", "256"))
	return fmt.Sprintf("redis://:%s@%s/0", password, addr), err
}

func seaweedFSInDocker(ctx context.Context) (string, error) {
	secret := rand.Text()
	addr, err := runContainer(ctx, SeaweedFSImage, "8333/tcp",
		testcontainers.WithCmd("mini", "-master.telemetry=false"),
		testcontainers.WithEnv(map[string]string{"AWS_ACCESS_KEY_ID": "threadkeep", "AWS_SECRET_ACCESS_KEY": secret}))
	return fmt.Sprintf("http://threadkeep:%s@%s", secret, addr), err
}

// runContainer returns the address of a new container, which testcontainers removes after the tests.
func runContainer(ctx context.Context, image, port string, options ...testcontainers.ContainerCustomizer) (string, error) {
	options = append(options, testcontainers.WithExposedPorts(port), testcontainers.WithAdditionalWaitStrategy(wait.ForListeningPort(port)))
	container, err := testcontainers.Run(ctx, image, options...)
	if err != nil {
		return "", fmt.Errorf("run %s: %w", image, err)
	}
	return container.PortEndpoint(ctx, port, "")
}
