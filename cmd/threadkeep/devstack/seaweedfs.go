package devstack

import (
	"context"
	"fmt"
	"net/http"
	"os/exec"
	"path/filepath"
	"strconv"
	"syscall"
)

// SeaweedFSTool serves S3 for tests of the archive.
var SeaweedFSTool = Tool{Name: "SeaweedFS", File: "bin/weed", Packages: []string{"seaweedfs>=4.18"}}

const accessKey = "threadkeep"

// SeaweedFS is a private S3 server.
type SeaweedFS struct{ *Server }

// StartSeaweedFS starts the server in options.Dir.
func StartSeaweedFS(ctx context.Context, options ServerOptions) (*SeaweedFS, error) {
	server, err := newServer(ctx, "SeaweedFS", SeaweedFSTool, options)
	if err != nil {
		return nil, err
	}
	s := &SeaweedFS{server}
	s.command, s.ready = s.prepare, s.ping
	// It writes as it goes, and an orderly stop takes it fifteen seconds.
	s.stopSignal = syscall.SIGKILL
	if err := s.Start(ctx); err != nil {
		return nil, err
	}
	return s, nil
}

// URL is the S3 endpoint, with the access key as its user and the secret key as its password.
func (s *SeaweedFS) URL() string {
	return fmt.Sprintf("http://%s:%s@%s", accessKey, s.password, s.Addr())
}

func (s *SeaweedFS) prepare(ctx context.Context) (*exec.Cmd, error) {
	args := []string{
		"-logtostderr=true", "server", "-dir=" + s.dir, "-ip=127.0.0.1", "-ip.bind=127.0.0.1",
		"-master.telemetry=false", "-master.peers=none", "-master.volumeSizeLimitMB=64", "-volume.max=64", "-volume.minFreeSpace=100MiB",
		"-s3", "-s3.port=" + strconv.Itoa(s.port), "-s3.port.iceberg=0",
		"-filer.localSocket=" + filepath.Join(s.dir, "filer.sock"), "-s3.localSocket=" + filepath.Join(s.dir, "s3.sock"),
	}
	for _, flag := range []string{
		"master.port", "master.port.grpc", "volume.port", "volume.port.grpc", "filer.port", "filer.port.grpc", "s3.port.grpc",
	} {
		port, err := FreePort(ctx)
		if err != nil {
			return nil, err
		}
		args = append(args, fmt.Sprintf("-%s=%d", flag, port))
	}
	cmd := exec.CommandContext(context.WithoutCancel(ctx), s.program, args...)
	cmd.Env = []string{"AWS_ACCESS_KEY_ID=" + accessKey, "AWS_SECRET_ACCESS_KEY=" + s.password, "AWS_EC2_METADATA_DISABLED=true"}
	return cmd, nil
}

func (s *SeaweedFS) ping(ctx context.Context) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+s.Addr()+"/healthz", nil)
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
