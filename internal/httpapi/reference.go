package httpapi

import (
	"bytes"
	_ "embed"
	"fmt"
	"html/template"
	"maps"
	"net/http"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/danielgtaylor/huma/v2"
	"github.com/labstack/echo/v4"
)

//go:embed reference.html
var referenceSource string

// referencePage renders the OpenAPI document itself. The usual viewers load
// their scripts from other hosts, which an offline installation cannot reach.
func referencePage(document func() *huma.OpenAPI) echo.HandlerFunc {
	render := sync.OnceValues(func() ([]byte, error) {
		page, err := template.New("reference").Funcs(template.FuncMap{
			"operations": operationsByTag,
			"schemaName": schemaName,
			"eventOf":    eventOf,
			"rules":      schemaRules,
			"required":   slices.Contains[[]string],
		}).Parse(referenceSource)
		if err != nil {
			return nil, err
		}
		var html bytes.Buffer
		err = page.Execute(&html, document())
		return html.Bytes(), err
	})
	return func(c echo.Context) error {
		html, err := render()
		if err != nil {
			return err
		}
		c.Response().Header().Set(echo.HeaderContentSecurityPolicy, "default-src 'none'; style-src 'unsafe-inline'; frame-ancestors 'none'")
		return c.HTMLBlob(http.StatusOK, html)
	}
}

func operationsByTag(document *huma.OpenAPI) map[string][]*huma.Operation {
	groups := map[string][]*huma.Operation{}
	for _, route := range slices.Sorted(maps.Keys(document.Paths)) {
		item := document.Paths[route]
		for _, op := range []*huma.Operation{item.Post, item.Get, item.Put, item.Patch, item.Delete} {
			if op == nil {
				continue
			}
			tag := "Other"
			if len(op.Tags) > 0 {
				tag = op.Tags[0]
			}
			groups[tag] = append(groups[tag], op)
		}
	}
	return groups
}

func schemaName(schema *huma.Schema) string { return path.Base(schema.Ref) }

// schemaRules words a schema's constraints, such as "1 to 256 characters".
func schemaRules(schema *huma.Schema) string {
	rules := slices.Concat(
		bounds(schema.Minimum, schema.Maximum, ""),
		bounds(schema.MinLength, schema.MaxLength, " characters"),
		bounds(schema.MinItems, schema.MaxItems, " items"),
	)
	if len(schema.Enum) > 0 {
		rules = append(rules, "one of "+listOf(schema.Enum))
	}
	if schema.Default != nil {
		rules = append(rules, fmt.Sprint("default ", schema.Default))
	}
	return strings.Join(rules, "; ")
}

func bounds[N int | float64](low, high *N, unit string) []string {
	switch {
	case low != nil && high != nil:
		return []string{fmt.Sprintf("%v to %v%s", *low, *high, unit)}
	case low != nil:
		return []string{fmt.Sprintf("at least %v%s", *low, unit)}
	case high != nil:
		return []string{fmt.Sprintf("at most %v%s", *high, unit)}
	default:
		return nil
	}
}
