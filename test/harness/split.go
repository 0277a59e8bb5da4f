package harness

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/threadkeep/threadkeep/cmd/threadkeep/devstack"
	"github.com/threadkeep/threadkeep/test/testenv"
)

// Nginx is the front of the split shape. Compose needs 1.27.3 or later, to follow Docker's DNS.
var Nginx = devstack.Tool{
	Name: "nginx 1.28 or later", File: "sbin/nginx", Packages: []string{"nginx>=1.28"},
	Suitable: devstack.VersionAtLeast("-v", 1, 28),
}

// Withheld are the prefixes of the settings that a role must manage without.
var Withheld = map[Role][]string{
	Chat: {
		"CHAT_MIGRATE_URL", "MEMORY_DATABASE_URL", "MEMORY_MIGRATE_URL",
		"ANTHROPIC_", "OPENAI_", "EMBEDDING_API_KEY", "LANGFUSE_SECRET_KEY",
	},
	Memory: {
		"CHAT_DATABASE_URL", "CHAT_MIGRATE_URL", "MEMORY_MIGRATE_URL", "ADMIN_API_KEY",
		"ANTHROPIC_", "OPENAI_", "LANGFUSE_", "AWS_",
	},
	Worker: {
		"CHAT_DATABASE_URL", "CHAT_MIGRATE_URL", "MEMORY_MIGRATE_URL", "ADMIN_API_KEY", "INTERNAL_TOKEN",
		"ANTHROPIC_", "OPENAI_", "EMBEDDING_API_KEY", "PREVIOUS_EMBEDDING_API_KEY", "RERANK_API_KEY", "LANGFUSE_", "AWS_",
	},
	Orchestrator: {
		"CHAT_DATABASE_URL", "CHAT_MIGRATE_URL", "MEMORY_DATABASE_URL", "MEMORY_MIGRATE_URL", "ADMIN_API_KEY",
		"WORKER_TOKEN", "EMBEDDING_API_KEY", "AWS_",
	},
}

// Roles are those that run apart.
var Roles = []Role{Chat, Memory, Worker, Orchestrator}

// planSplit gives each replica its address, and starts nginx in front of them.
func (s *System) planSplit(t testing.TB, replicas int) {
	t.Helper()
	var upstreams strings.Builder
	urls := map[Role][]string{}
	for _, role := range Roles {
		fmt.Fprintf(&upstreams, "upstream %s {\n", role)
		for range replicas {
			url := s.addReplica(t, role).URL
			urls[role] = append(urls[role], url)
			fmt.Fprintf(&upstreams, "server %s max_fails=0;\n", strings.TrimPrefix(url, "http://"))
		}
		upstreams.WriteString("keepalive 64;\nkeepalive_timeout 1s;\n}\n")
	}
	s.Settings["CHAT_SERVICE_URL"], s.Settings["MEMORY_SERVICE_URL"] = strings.Join(urls[Chat], ","), strings.Join(urls[Memory], ",")
	s.URL = s.startNginx(t, upstreams.String())
	s.Settings["CONSOLE_API_URL"] = s.URL
}

// startNginx runs compose's own nginx.conf, with other addresses.
func (s *System) startNginx(t testing.TB, upstreams string) (url string) {
	t.Helper()
	addr := FreeAddr(t)
	config, err := os.ReadFile(filepath.Join(Root(t), "deploy", "nginx", "nginx.conf"))
	require.NoError(t, err)
	for name, content := range map[string]string{
		"nginx.conf": string(config), "listen.conf": "listen " + addr + ";", "upstreams.conf": upstreams,
	} {
		require.NoError(t, os.WriteFile(filepath.Join(s.dir, name), []byte(content), 0o600))
	}

	log, err := os.Create(filepath.Join(s.dir, "nginx.log"))
	require.NoError(t, err)
	defer log.Close()
	cmd := exec.CommandContext(context.WithoutCancel(t.Context()), testenv.Program(t, Nginx), NginxArguments(t, s.dir)...)
	cmd.Stderr = log
	nginx, err := devstack.StartProcess(cmd, syscall.SIGTERM)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, nginx.Stop(context.Background(), syscall.SIGTERM)) })

	ctx, cancel := context.WithTimeout(t.Context(), Patience)
	defer cancel()
	err = nginx.Await(ctx, func(ctx context.Context) error {
		conn, err := new(net.Dialer).DialContext(ctx, "tcp", addr)
		if err != nil {
			return err
		}
		return conn.Close()
	})
	output, _ := os.ReadFile(log.Name()) // only adds detail to err
	require.NoError(t, err, "nginx: %s", output)
	return "http://" + addr
}

// NginxArguments make nginx use the nginx.conf in dir, and keep its files there.
func NginxArguments(t testing.TB, dir string) []string {
	t.Helper()
	args := []string{"-p", dir, "-c", filepath.Join(dir, "nginx.conf"), "-e", "stderr"}
	if os.Geteuid() != 0 {
		return args
	}
	// Under root the workers become "nobody", whose group has different names on different systems.
	nobody, err := user.Lookup("nobody")
	require.NoError(t, err)
	group, err := user.LookupGroupId(nobody.Gid)
	require.NoError(t, err)
	return append(args, "-g", "user nobody "+group.Name+";")
}
