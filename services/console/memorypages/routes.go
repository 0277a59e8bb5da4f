// Package memorypages is where a visitor searches memory, and looks after its facts, entities and documents.
package memorypages

import (
	"github.com/threadkeep/threadkeep/services/console/site"
)

// Routes returns the pages of memory.
func Routes() site.Routes {
	return site.Routes{
		"GET /console/search":                 showSearch,
		"GET /console/memory":                 factsView.show,
		"GET /console/memory/pinned":          pinnedView.show,
		"GET /console/memory/review":          reviewView.show,
		"GET /console/memory/decisions":       decisionsView.show,
		"POST /console/facts":                 addFact,
		"GET /console/facts/{id}":             showFact,
		"POST /console/facts/{id}":            changeFact,
		"POST /console/facts/{id}/supersede":  supersedeFact,
		"POST /console/facts/{id}/delete":     deleteFact,
		"GET /console/documents":              showDocuments,
		"GET /console/documents/{id}":         showDocument,
		"POST /console/documents/{id}/delete": deleteDocument,
		"POST /console/uploads/document":      uploadDocument,
		"GET /console/entities":               showEntities,
	}
}
