package mcpclient

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"time"

	"github.com/threadkeep/threadkeep/internal/settings"
	access "github.com/threadkeep/threadkeep/services/access/domain"
)

const defaultCallTimeout = time.Minute

var (
	// A server's name has no "__", so that it ends where its tool's name begins.
	serverName = regexp.MustCompile(`^[A-Za-z0-9]+([_-][A-Za-z0-9]+)*$`)
	reference  = regexp.MustCompile(`\$\{(\w+)\}`)
)

const maxServerName = 24

// Config is one server of the operator's file, which has the shape that MCP
// clients commonly use: {"mcpServers": {"name": {...}}}.
type Config struct {
	// Type is accepted so that another client's file can be reused. URL or Command decides.
	Type    string            `json:"type"`
	URL     string            `json:"url"`
	Headers map[string]string `json:"headers"`
	Command string            `json:"command"`
	Args    []string          `json:"args"`
	Env     map[string]string `json:"env"`
	// Tenants may use the server. If it is empty, all may.
	Tenants        []access.Tenant `json:"tenants"`
	TimeoutSeconds int             `json:"timeoutSeconds"`
}

func (c Config) callTimeout() time.Duration {
	if c.TimeoutSeconds > 0 {
		return time.Duration(c.TimeoutSeconds) * time.Second
	}
	return defaultCallTimeout
}

func (c Config) admits(tenant access.Tenant) bool {
	return len(c.Tenants) == 0 || slices.Contains(c.Tenants, tenant)
}

// ReadConfig reads the file, replacing ${NAME} in headers and env from the
// environment, so that the file need hold no secret.
func ReadConfig(path string, environment settings.Environment) (map[string]Config, error) {
	content, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	var file struct {
		Servers map[string]Config `json:"mcpServers"`
	}
	decoder := json.NewDecoder(bytes.NewReader(bytes.TrimPrefix(content, []byte("\ufeff"))))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&file); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	var problems []error
	for _, name := range slices.Sorted(maps.Keys(file.Servers)) {
		config := file.Servers[name]
		for _, problem := range slices.Concat(config.problems(name), expand(config.Headers, environment), expand(config.Env, environment)) {
			problems = append(problems, fmt.Errorf("%s: server %q: %s", path, name, problem))
		}
	}
	return file.Servers, errors.Join(problems...)
}

func (c Config) problems(name string) []string {
	problems := settings.CheckURL("url", c.URL, "http", "https")
	if !serverName.MatchString(name) || len(name) > maxServerName {
		problems = append(problems, fmt.Sprintf("the name must be at most %d letters and digits, with single '-' or '_' between them", maxServerName))
	}
	if (c.URL == "") == (c.Command == "") {
		problems = append(problems, "give either url or command")
	}
	if c.Type == "sse" {
		problems = append(problems, "the retired sse transport is not supported; use the server's streamable HTTP endpoint")
	}
	return problems
}

func expand(values map[string]string, environment settings.Environment) (problems []string) {
	for key, value := range values {
		values[key] = reference.ReplaceAllStringFunc(value, func(found string) string {
			name := reference.FindStringSubmatch(found)[1]
			if environment[name] == "" {
				problems = append(problems, name+" is not set")
			}
			return environment[name]
		})
	}
	return problems
}
