// Package deploy_test checks the files of the compose deployment as far as that can be done without
// a Docker engine: with the real compose, scripts, servers and binary, but no containers.
package deploy_test

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/threadkeep/threadkeep/cmd/threadkeep/devstack"
	"github.com/threadkeep/threadkeep/test/harness"
	"github.com/threadkeep/threadkeep/test/testenv"
)

var compose = devstack.Tool{
	Name: "Docker Compose 2.24 or later", File: "bin/docker-compose", Packages: []string{"docker-compose>=2.24"},
	Suitable: devstack.VersionAtLeast("version", 2, 24),
}

// project is a compose project as compose reads it, after its secrets job has run.
type project struct {
	Services map[string]service
	// volumes has a folder for each volume of the secrets job.
	volumes map[string]string
}

type service struct {
	Image               string
	Entrypoint, Command []string
	Environment         map[string]string
	Restart             string
	NetworkMode         string              `json:"network_mode"`
	DependsOn           map[string]struct{} `json:"depends_on"`
	Healthcheck         struct{ Test []string }
	Ports               []struct {
		HostIP string `json:"host_ip"`
	}
	Volumes []struct{ Type, Source, Target string }
}

// load reads docker-compose.yml and these overrides. The variables stand for a .env file.
func load(t *testing.T, variables map[string]string, overrides ...string) project {
	t.Helper()
	args := []string{"--env-file", os.DevNull, "--profile", "cli", "--file", "docker-compose.yml"}
	for _, override := range overrides {
		args = append(args, "--file", override)
	}
	config := exec.Command(testenv.Program(t, compose), append(args, "config", "--format", "json")...)
	config.Dir, config.Env = harness.Root(t), harness.Environment(variables)
	var p project
	require.NoError(t, json.Unmarshal([]byte(succeed(t, config)), &p))

	root := testenv.Dir(t)
	p.volumes = map[string]string{"": root}
	for _, volume := range p.Services["secrets"].Volumes {
		if volume.Type == "volume" {
			p.volumes[volume.Source] = filepath.Join(root, filepath.Base(volume.Target))
			require.NoError(t, os.Mkdir(p.volumes[volume.Source], 0o755))
		}
	}
	succeed(t, p.command(t, "secrets"))
	return p
}

// localize turns the paths that a service sees into those of this machine.
func (p project) localize(name, text string) string {
	pairs := []string{"/volumes", p.volumes[""]}
	for _, volume := range p.Services[name].Volumes {
		if volume.Type == "bind" {
			pairs = append(pairs, volume.Target, volume.Source)
		} else if folder, known := p.volumes[volume.Source]; known {
			pairs = append(pairs, volume.Target, folder)
		}
	}
	return strings.NewReplacer(pairs...).Replace(text)
}

// command is what a service's container would run, on this machine. Arguments replace its command.
func (p project) command(t *testing.T, name string, args ...string) *exec.Cmd {
	t.Helper()
	s := p.Services[name]
	if args == nil {
		args = s.Command
	}
	var line []string
	for _, word := range slices.Concat(s.Entrypoint, args) {
		line = append(line, p.localize(name, word))
	}
	if line[0] == "threadkeep" {
		line[0] = harness.Binary(t)
	}
	environment := map[string]string{}
	for variable, value := range s.Environment {
		environment[variable] = p.localize(name, value)
	}
	cmd := exec.Command(line[0], line[1:]...)
	cmd.Env = harness.Environment(environment)
	return cmd
}

// settings are a service's environment together with its file of secrets.
func (p project) settings(t *testing.T, name string) map[string]string {
	t.Helper()
	settings, err := harness.ReadEnv(p.localize(name, "/run/threadkeep/env"))
	require.NoError(t, err)
	for variable, value := range p.Services[name].Environment {
		if value != "" || settings[variable] == "" {
			settings[variable] = value
		}
	}
	return settings
}

func succeed(t *testing.T, cmd *exec.Cmd) string {
	t.Helper()
	var stderr strings.Builder
	cmd.Stderr = &stderr
	stdout, err := cmd.Output()
	require.NoError(t, err, "%s\n%s%s", cmd, stdout, stderr.String())
	return string(stdout)
}
