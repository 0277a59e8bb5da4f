package settings

import (
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
)

var (
	variableName = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)
	// plainValue needs no quotes in a shell's assignment.
	plainValue = regexp.MustCompile(`^[A-Za-z0-9_@%+=:,./?\[\]-]*$`)
)

const quotedQuote = `'\''`

// Format writes NAME=value lines that both a shell and [Environment.AddFile] can read.
func (e Environment) Format() []byte {
	var lines []byte
	for _, name := range slices.Sorted(maps.Keys(e)) {
		value := e[name]
		if !plainValue.MatchString(value) {
			value = "'" + strings.ReplaceAll(value, "'", quotedQuote) + "'"
		}
		lines = fmt.Appendf(lines, "%s=%s\n", name, value)
	}
	return lines
}

// AddFile sets each variable of a file of NAME=value lines that is not set yet.
func (e Environment) AddFile(path string) error {
	content, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	for i, line := range strings.Split(strings.TrimPrefix(string(content), "\ufeff"), "\n") {
		line = strings.TrimPrefix(strings.TrimSpace(line), "export ")
		if line == "" || line[0] == '#' {
			continue
		}
		name, value, ok := strings.Cut(line, "=")
		if !ok || !variableName.MatchString(name) {
			return fmt.Errorf("%s:%d: expected NAME=value", path, i+1)
		}
		if e[name] == "" {
			e[name] = unquote(value)
		}
	}
	return nil
}

func unquote(value string) string {
	if len(value) < 2 || value[0] != value[len(value)-1] {
		return value
	}
	switch inner := value[1 : len(value)-1]; value[0] {
	case '\'':
		return strings.ReplaceAll(inner, quotedQuote, "'")
	case '"':
		return inner
	default:
		return value
	}
}
