package testenv

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"

	"github.com/threadkeep/threadkeep/cmd/threadkeep/devstack"
)

// SeaweedFSTool serves S3 for tests of the archive.
var SeaweedFSTool = devstack.Tool{Name: "SeaweedFS", File: "bin/weed", Packages: []string{"seaweedfs>=4.18"}}

// seaweedFS is a private S3 server, which ends with this process.
type seaweedFS struct{ addr, key, secret string }

// URL is the S3 endpoint, with the access key as its user and the secret key as its password.
func (s seaweedFS) URL() string { return fmt.Sprintf("http://%s:%s@%s", s.key, s.secret, s.addr) }

func startSeaweedFS(ctx context.Context, options devstack.ServerOptions) (seaweedFS, error) {
	program, err := SeaweedFSTool.Find(ctx, options.Progress)
	if err != nil {
		return seaweedFS{}, err
	}
	args := []string{
		"-logtostderr=true", "server", "-dir=" + options.Dir, "-ip=127.0.0.1", "-ip.bind=127.0.0.1",
		"-master.telemetry=false", "-master.peers=none", "-master.volumeSizeLimitMB=64", "-volume.max=64", "-volume.minFreeSpace=100MiB",
		"-s3", "-s3.port.iceberg=0",
		"-filer.localSocket=" + filepath.Join(options.Dir, "filer.sock"), "-s3.localSocket=" + filepath.Join(options.Dir, "s3.sock"),
	}
	ports := map[string]int{}
	for _, server := range []string{"master", "volume", "filer", "s3"} {
		for _, flag := range []string{server + ".port", server + ".port.grpc"} {
			if ports[flag], err = devstack.FreePort(ctx); err != nil {
				return seaweedFS{}, err
			}
			args = append(args, fmt.Sprintf("-%s=%d", flag, ports[flag]))
		}
	}
	log, err := os.Create(filepath.Join(options.Dir, "log"))
	if err != nil {
		return seaweedFS{}, err
	}
	defer log.Close()

	s := seaweedFS{addr: devstack.Loopback(ports["s3.port"]), key: "threadkeep", secret: rand.Text()}
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = options.Dir, log, log
	cmd.Env = []string{"AWS_ACCESS_KEY_ID=" + s.key, "AWS_SECRET_ACCESS_KEY=" + s.secret, "AWS_EC2_METADATA_DISABLED=true"}
	// An orderly stop would take it fifteen seconds.
	process, err := devstack.StartProcess(cmd, syscall.SIGKILL)
	if err != nil {
		return seaweedFS{}, err
	}
	starting, cancel := context.WithTimeout(ctx, 3*time.Minute)
	defer cancel()
	if err := process.Await(starting, s.ping); err != nil {
		output, _ := os.ReadFile(log.Name()) // only adds detail to err
		return seaweedFS{}, errors.Join(fmt.Errorf("start SeaweedFS: %w\n%s", err, output), process.Kill())
	}
	return s, nil
}

func (s seaweedFS) ping(ctx context.Context) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+s.addr+"/healthz", nil)
	if err != nil {
		return err
	}
	request.Close = true
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	return response.Body.Close()
}
