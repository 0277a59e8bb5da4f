package deploy_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/threadkeep/threadkeep/cmd/threadkeep/devstack"
	"github.com/threadkeep/threadkeep/test/harness"
	"github.com/threadkeep/threadkeep/test/testenv"
)

func TestTheDatabasesOfComposeMigrateAndKeepTheirLoginsApart(t *testing.T) {
	t.Parallel()
	p, server := load(t, nil), testenv.PrivatePostgres(t)
	psql := exec.Command(server.Program("psql"), server.URL(), "--set", "ON_ERROR_STOP=1",
		"--file", p.localize("postgres", "/docker-entrypoint-initdb.d/databases.sql"))
	psql.Env = harness.Environment(p.settings(t, "postgres"))
	succeed(t, psql)

	here := func(url string) string { return strings.Replace(url, "postgres:5432", server.Addr(), 1) }
	run := func(service string, args ...string) string {
		cmd := p.command(t, service, args...)
		for name, value := range p.settings(t, service) {
			if strings.Contains(value, "postgres:5432") {
				cmd.Env = append(cmd.Env, name+"="+here(value))
			}
		}
		return succeed(t, cmd)
	}
	run("migrate")
	run("migrate")
	require.Regexp(t, `^tk_\w+\n$`, run("cli", "key", "create", "--tenant", "acme"))

	connect := func(url string) error {
		conn, err := pgx.Connect(t.Context(), here(url))
		if err != nil {
			return err
		}
		return conn.Close(t.Context())
	}
	for _, url := range []string{p.settings(t, "worker")["MEMORY_DATABASE_URL"], p.settings(t, "langfuse")["DATABASE_URL"]} {
		require.NoError(t, connect(url))
		require.ErrorContains(t, connect(url[:strings.LastIndex(url, "/")]+"/chat"), "permission denied for database")
	}
}

func TestTheBucketsOfComposeKeepKeysApartExpireRawTracesAndGiveUpTheOldArchive(t *testing.T) {
	t.Parallel()
	p := load(t, map[string]string{"TRACE_RETENTION": "50h"})
	weed, ports := startSeaweedFS(t, p)
	endpoint := startS3Front(t, p)
	require.Equal(t, "none", p.Services["seaweedfs"].NetworkMode)
	job := func() *exec.Cmd {
		cmd := p.command(t, "buckets")
		cmd.Env = append(cmd.Env, "PATH="+filepath.Dir(weed)+":"+os.Getenv("PATH"),
			fmt.Sprintf("SEAWEEDFS_MASTER=127.0.0.1:%d.%d", ports["master.port"], ports["master.port.grpc"]))
		return cmd
	}
	succeed(t, job())
	succeed(t, job())

	archive, err := harness.ReadEnv(p.localize("chat", p.Services["chat"].Environment["AWS_SHARED_CREDENTIALS_FILE"]))
	require.NoError(t, err)
	langfuse := p.settings(t, "langfuse")
	put := func(key, secret, bucket, object string) error {
		_, err := s3.New(s3.Options{
			Region: "us-east-1", UsePathStyle: true, BaseEndpoint: &endpoint,
			Credentials: credentials.NewStaticCredentialsProvider(key, secret, ""),
		}).PutObject(t.Context(), &s3.PutObjectInput{Bucket: &bucket, Key: &object, Body: strings.NewReader("content")})
		return err
	}
	langfuseKey, langfuseSecret := langfuse["LANGFUSE_S3_EVENT_UPLOAD_ACCESS_KEY_ID"], langfuse["LANGFUSE_S3_EVENT_UPLOAD_SECRET_ACCESS_KEY"]
	batch := langfuse["LANGFUSE_S3_EVENT_UPLOAD_PREFIX"] + "otel/batch"
	require.NoError(t, put(archive["aws_access_key_id"], archive["aws_secret_access_key"], "threadkeep", "chat"))
	require.NoError(t, put(langfuseKey, langfuseSecret, langfuse["LANGFUSE_S3_EVENT_UPLOAD_BUCKET"], batch))
	require.ErrorContains(t, put(langfuseKey, langfuseSecret, "threadkeep", "chat"), "AccessDenied")

	filer := "http://" + devstack.Loopback(ports["filer.port"]) + "/buckets/"
	require.Contains(t, fetch(t, filer+"langfuse/"+batch+"?metadata=true"), fmt.Sprintf(`"TtlSec":%d,`, 3*24*60*60))
	require.Contains(t, fetch(t, filer+"threadkeep/chat?metadata=true"), `"TtlSec":0,`)

	p.volumes["archive"] = t.TempDir()
	command := p.Services["move-archive"].Command
	for _, moved := range []string{"moved 1 objects", "moved 0 objects"} {
		output, err := p.command(t, "move-archive", command[0], strings.Replace(command[1], "http://seaweedfs:8333", endpoint, 1)).CombinedOutput()
		require.NoError(t, err, "%s", output)
		require.Contains(t, string(output), moved)
	}
	content, err := os.ReadFile(p.localize("chat", strings.TrimPrefix(p.Services["chat"].Environment["ARCHIVE_URL"], "file://")+"/chat"))
	require.NoError(t, err)
	require.Equal(t, "content", string(content))
}

// startS3Front runs the configuration of the service s3, moved to a free port, and returns its URL.
func startS3Front(t *testing.T, p project) string {
	t.Helper()
	dir, addr := testenv.Dir(t), harness.FreeAddr(t)
	config := strings.Replace(p.localize("s3", string(read(t, "deploy/compose/s3.conf"))), "8333", addr, 1)
	require.NoError(t, os.WriteFile(filepath.Join(dir, "nginx.conf"), []byte(config), 0o600))
	// Under compose both run as one user.
	require.NoError(t, os.Chmod(p.localize("s3", "/sockets/s3.sock"), 0o777))
	nginx, err := devstack.StartProcess(exec.Command(testenv.Program(t, harness.Nginx), harness.NginxArguments(t, dir)...), syscall.SIGTERM)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, nginx.Stop(context.Background(), syscall.SIGTERM)) })
	require.EventuallyWithT(t, func(c *assert.CollectT) { fetch(c, "http://"+addr+"/healthz") }, harness.Patience, 20*time.Millisecond)
	return "http://" + addr
}

// startSeaweedFS runs the service's command, moved to free ports on loopback, until it is healthy.
func startSeaweedFS(t *testing.T, p project) (weed string, ports map[string]int) {
	t.Helper()
	weed, ports = testenv.Program(t, testenv.SeaweedFSTool), map[string]int{}
	dir := testenv.Dir(t)
	args := []string{"-logtostderr=true"}
	for _, word := range p.Services["seaweedfs"].Command {
		args = append(args, p.localize("seaweedfs", word))
	}
	args = append(args, "-dir="+dir, "-volume.max=32", "-volume.minFreeSpace=100MiB",
		"-filer.localSocket="+dir+"/filer.sock")
	for _, server := range []string{"master", "volume", "filer", "s3"} {
		for _, flag := range []string{server + ".port", server + ".port.grpc"} {
			port, err := devstack.FreePort(t.Context())
			require.NoError(t, err)
			ports[flag], args = port, append(args, fmt.Sprintf("-%s=%d", flag, port))
		}
	}
	cmd := exec.CommandContext(context.WithoutCancel(t.Context()), weed, args...)
	cmd.Env = harness.Environment(nil)
	process, err := devstack.StartProcess(cmd, syscall.SIGKILL)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, process.Kill()) })
	require.EventuallyWithT(t, func(c *assert.CollectT) {
		fetch(c, "http://"+devstack.Loopback(ports["s3.port"])+"/healthz")
	}, harness.Patience, 100*time.Millisecond)
	return weed, ports
}

func fetch(t require.TestingT, url string) string {
	response, err := http.Get(url)
	require.NoError(t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	require.Equal(t, http.StatusOK, response.StatusCode)
	return string(body)
}
