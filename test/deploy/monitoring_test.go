package deploy_test

import (
	"encoding/json"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"

	"github.com/threadkeep/threadkeep/pkg/client"
	"github.com/threadkeep/threadkeep/test/harness"
	"github.com/threadkeep/threadkeep/test/langfusetest"
	"github.com/threadkeep/threadkeep/test/modeltest"
)

var (
	metricName = regexp.MustCompile(`threadkeep_\w+`)
	matcher    = regexp.MustCompile(`(\w+)(=~|!~|!=|=)"([^"]*)"`)
	grouping   = regexp.MustCompile(`by \(([^)]*)\)`)
)

func TestEveryMetricAndLabelOfTheAlertsAndTheDashboardExists(t *testing.T) {
	t.Parallel()
	model := modeltest.New(t, modeltest.SearchThenQuote("hello"))
	system := harness.Start(t, harness.Split(), harness.WithAll(model.Env("openai")), harness.WithAll(langfusetest.New(t).Env()))
	api := client.New(system.URL, system.NewTenant(t).Key)
	turn, err := api.Turn(t.Context(), client.TurnRequest{AgentID: "support", Message: client.Text("Hello.")})
	require.NoError(t, err)
	_, err = api.Append(t.Context(), turn.ChatID, client.UserMessage("Goodbye."))
	require.NoError(t, err)

	queries := append(alertQueries(t), dashboardQueries(t)...)
	require.EventuallyWithT(t, func(c *assert.CollectT) {
		exposed := system.Metrics(t)
		for _, query := range queries {
			assertAnswerable(c, query, exposed)
		}
	}, 30*time.Second, 250*time.Millisecond)
}

// assertAnswerable looks for the query's metrics, its labels, and the values that it matches exactly.
func assertAnswerable(c *assert.CollectT, query, exposed string) {
	for _, name := range metricName.FindAllString(query, -1) {
		series := strings.Join(regexp.MustCompile(`(?m)^`+name+`[{ ].*$`).FindAllString(exposed, -1), "\n")
		if !assert.NotEmpty(c, series, "no role exports %s", name) {
			continue
		}
		var wanted []string
		for _, match := range matcher.FindAllStringSubmatch(query, -1) {
			if wanted = append(wanted, match[1]+"="); match[2] == "=" {
				wanted = append(wanted, match[0])
			}
		}
		for _, labels := range grouping.FindAllStringSubmatch(query, -1) {
			for label := range strings.SplitSeq(labels[1], ", ") {
				wanted = append(wanted, label+"=")
			}
		}
		for _, label := range wanted {
			if !strings.Contains(series, label) {
				c.Errorf("%s has no %s", name, label)
			}
		}
	}
}

func alertQueries(t *testing.T) (queries []string) {
	t.Helper()
	var file struct {
		Groups []struct{ Rules []struct{ Expr string } }
	}
	require.NoError(t, yaml.Unmarshal(read(t, "deploy/monitoring/alerts.yml"), &file))
	for _, group := range file.Groups {
		for _, rule := range group.Rules {
			queries = append(queries, rule.Expr)
		}
	}
	require.NotEmpty(t, queries)
	return queries
}

func dashboardQueries(t *testing.T) (queries []string) {
	t.Helper()
	var dashboard struct {
		Panels []struct{ Targets []struct{ Expr string } }
	}
	require.NoError(t, json.Unmarshal(read(t, "deploy/monitoring/dashboard.json"), &dashboard))
	for _, panel := range dashboard.Panels {
		for _, target := range panel.Targets {
			queries = append(queries, target.Expr)
		}
	}
	require.NotEmpty(t, queries)
	return queries
}

func read(t *testing.T, path string) []byte {
	t.Helper()
	content, err := os.ReadFile(harness.Root(t) + "/" + path)
	require.NoError(t, err)
	return content
}
