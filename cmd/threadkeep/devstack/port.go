package devstack

import (
	"context"
	"errors"
	"math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"sync"
)

// Ports are drawn from below the range that the kernel gives to outgoing connections, so that none
// of those takes a server's port while it restarts.
const (
	firstPort = 15000
	portCount = 17000
)

// handedOut keeps FreePort from naming a port twice before its first taker has bound it.
var handedOut sync.Map

// FreePort returns a loopback port that nothing listens on.
func FreePort(ctx context.Context) (int, error) {
	for range 100 {
		port := firstPort + rand.IntN(portCount)
		if _, taken := handedOut.LoadOrStore(port, struct{}{}); !taken && portIsFree(ctx, port) {
			return port, nil
		}
	}
	return 0, errors.New("found no free port on 127.0.0.1")
}

// keptPort returns the port that the server in dir had last time, so that its URL lasts, or a new
// one if that is taken.
func keptPort(ctx context.Context, dir string) (int, error) {
	path := filepath.Join(dir, "port")
	if kept, err := os.ReadFile(path); err == nil {
		if port, err := strconv.Atoi(string(kept)); err == nil && portIsFree(ctx, port) {
			return port, nil
		}
	}
	port, err := FreePort(ctx)
	if err != nil {
		return 0, err
	}
	return port, WriteFile(path, []byte(strconv.Itoa(port)))
}

func portIsFree(ctx context.Context, port int) bool {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", Loopback(port))
	return err == nil && listener.Close() == nil
}

// Loopback is the address of a port on 127.0.0.1.
func Loopback(port int) string {
	return net.JoinHostPort("127.0.0.1", strconv.Itoa(port))
}
