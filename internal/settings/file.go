package settings

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

var (
	lineEnd = regexp.MustCompile(`\r\n?|\n`)
	// assignment captures the name, and then the value in single quotes, in double quotes or bare.
	assignment = regexp.MustCompile(`^(?:export\s+)?([A-Za-z_]\w*)\s*=(?:\s*'((?:'\\''|[^'])*)'|\s*"(.*?)"|(.*?))(?:\s+#.*)?$`)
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

// AddFile sets each variable of a file of NAME=value lines that is not set yet. As in a shell, the
// last line for a name wins, and # starts a comment after white space and outside quotes.
func (e Environment) AddFile(path string) error {
	content, err := os.ReadFile(path)
	if err == nil {
		content, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), content)
	}
	if err != nil {
		return err
	}
	before := maps.Clone(e)
	for i, line := range lineEnd.Split(string(content), -1) {
		if line = strings.TrimSpace(line); line == "" || line[0] == '#' {
			continue
		}
		parts := assignment.FindStringSubmatch(line)
		if parts == nil {
			return fmt.Errorf("%s:%d: expected NAME=value", path, i+1)
		}
		e[parts[1]] = cmp.Or(before[parts[1]], strings.ReplaceAll(parts[2], quotedQuote, "'")+parts[3]+strings.TrimSpace(parts[4]))
	}
	return nil
}
