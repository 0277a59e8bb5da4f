// Package adminpages is where an operator sets up agents, imports history, and watches usage and the index.
package adminpages

import (
	"github.com/threadkeep/threadkeep/services/console/site"
)

// Routes returns the operator's pages.
func Routes(importer Importer) site.Routes {
	imports := imports{importer, make(chan struct{}, 1)}
	return site.Routes{
		"GET /console/status":              showStatus,
		"GET /console/usage":               tenantOnly(showUsage),
		"GET /console/agents":              tenantOnly(showAgents),
		"GET /console/agents/{id}":         tenantOnly(showAgent),
		"POST /console/agents":             tenantOnly(saveAgent),
		"POST /console/agents/{id}/delete": tenantOnly(deleteAgent),
		"GET /console/import":              tenantOnly(showImport),
		"POST /console/uploads/import":     tenantOnly(imports.run),
	}
}

func tenantOnly(page func(*site.Request) error) func(*site.Request) error {
	return func(r *site.Request) error {
		if r.Identity.Bound() {
			return site.ErrTenantOnly
		}
		return page(r)
	}
}

// show renders a page that is about the whole tenant. It keeps the visitor's agent and user for the sidebar.
func show[T any](r *site.Request, template, title, section string, main T) error {
	scope, err := r.Scope()
	if err != nil {
		return err
	}
	return r.Show(template, site.Layout{Title: title, Section: section, Scope: scope, Main: main})
}
