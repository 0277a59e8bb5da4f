// Package chatpages is where a visitor talks to an agent, and sees why it answered as it did.
package chatpages

import (
	"github.com/threadkeep/threadkeep/services/console/site"
)

// Routes returns the pages of a chat.
func Routes() site.Routes {
	return site.Routes{
		"GET /console/{$}":                     showNewChat,
		"POST /console/sample":                 loadSample,
		"POST /console/turns":                  runTurn,
		"GET /console/chats/{id}":              showChat,
		"GET /console/chats/{id}/events":       followChat,
		"GET /console/chats/{id}/inspector":    showInspector,
		"GET /console/chats/{id}/similar":      showSimilar,
		"GET /console/chats/{id}/pins":         showPins,
		"POST /console/chats/{id}/stop":        stopTurn,
		"POST /console/chats/{id}/rename":      renameChat,
		"POST /console/chats/{id}/delete":      deleteChat,
		"POST /console/chats/{id}/handoff":     handOffChat,
		"POST /console/chats/{id}/consolidate": consolidateChat,
		"POST /console/chats/{id}/branch":      switchBranch,
		"POST /console/chats/{id}/rate":        rateReply,
		"POST /console/chats/{id}/pins":        changePin,
		"POST /console/chats/{id}/share":       shareChat,
		"POST /console/uploads/file":           uploadFile,
		"GET /console/files/{id}":              serveFile,
		"GET /console/mentions":                showMentions,
	}
}
