package role_test

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/threadkeep/threadkeep/internal/settings"
)

var documentedSetting = regexp.MustCompile("(?m)^\\| `(\\w+)` \\| *`?([^`|]*?)`? *\\| ([CMWO ]+) \\|")

func TestTheManualListsEverySettingWithItsDefaultAndRoles(t *testing.T) {
	t.Parallel()
	type setting struct{ Default, Roles string }
	inCode := map[string]setting{}
	for _, name := range []string{"chat", "memory", "worker", "orchestrator"} {
		report, err := settings.Inspect(named(t, name).Application(complete))
		require.NoError(t, err)
		for _, variable := range report.Variables {
			roles := inCode[variable.Name].Roles + " " + strings.ToUpper(name[:1])
			inCode[variable.Name] = setting{variable.Default, strings.TrimSpace(roles)}
		}
	}
	for _, name := range variables(t, "all") {
		require.Contains(t, inCode, name, "only `serve all` reads it")
	}

	manual, err := os.ReadFile("../../../../docs/settings.md")
	require.NoError(t, err)
	inManual := map[string]setting{}
	for _, row := range documentedSetting.FindAllStringSubmatch(string(manual), -1) {
		inManual[row[1]] = setting{row[2], row[3]}
	}
	require.Equal(t, inCode, inManual)
}
