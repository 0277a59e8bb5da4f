package devstack

import (
	"bufio"
	"context"
	"fmt"
	"net"
	"os/exec"
	"path/filepath"
	"strings"
)

// Valkey is a private Valkey. It saves nothing: Threadkeep can recreate every task.
type Valkey struct{ *Server }

// StartValkey starts the server in options.Dir.
func StartValkey(ctx context.Context, options ServerOptions) (*Valkey, error) {
	server, err := newServer(ctx, "Valkey", ValkeyTool, options)
	if err != nil {
		return nil, err
	}
	v := &Valkey{server}
	v.command, v.ready = v.prepare, v.ping
	if err := v.Start(ctx); err != nil {
		return nil, err
	}
	return v, nil
}

// URL connects to the server's first database.
func (v *Valkey) URL() string { return fmt.Sprintf("redis://:%s@%s/0", v.password, v.Addr()) }

func (v *Valkey) prepare(ctx context.Context) (*exec.Cmd, error) {
	// A file keeps the password out of the process list.
	config := filepath.Join(v.dir, "valkey.conf")
	lines := []string{
		"bind 127.0.0.1", fmt.Sprint("port ", v.port), "requirepass " + v.password,
		`save ""`, "appendonly no", "maxmemory-policy noeviction", "databases 256",
	}
	if err := WriteFile(config, []byte(strings.Join(lines, "\n"))); err != nil {
		return nil, err
	}
	cmd := exec.CommandContext(context.WithoutCancel(ctx), v.program, config)
	cmd.Env = []string{"LC_ALL=C"}
	return cmd, nil
}

func (v *Valkey) ping(ctx context.Context) error {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", v.Addr())
	if err != nil {
		return err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	if _, err := fmt.Fprintf(conn, "AUTH %s\r\n", v.password); err != nil {
		return err
	}
	reply, err := bufio.NewReader(conn).ReadString('\n')
	if err == nil && reply != "+OK\r\n" {
		return fmt.Errorf("%s answered %q", v.Addr(), reply)
	}
	return err
}
