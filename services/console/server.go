package console

import (
	"log/slog"
	"net/http"
)

// root is the folder of every page. The key's cookie is confined to it.
const root = "/console"

// maxForm admits the longest message, percent-encoded.
const maxForm = 4 << 20

// contentPolicy allows the console's own files and nothing else: no inline
// script or style, and no request to another host.
const contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"form-action 'self'; base-uri 'none'; frame-ancestors 'none'"

type server struct {
	apiURL       func() string
	handoffAgent string
	links        *SignInLinks
	views        *views
	log          *slog.Logger
}

func (s *server) handler() http.Handler {
	mux := http.NewServeMux()
	mux.Handle("GET /{$}", http.RedirectHandler(root+"/", http.StatusSeeOther))
	mux.HandleFunc("GET /console/static/{version}/{file}", s.views.serveAsset)

	for pattern, handle := range map[string]func(*request) error{
		"GET /console/sign-in":   showSignIn,
		"POST /console/sign-in":  signIn,
		"GET /console/enter":     enterByLink,
		"POST /console/sign-out": signOut,
	} {
		mux.Handle(pattern, s.open(handle))
	}
	for pattern, handle := range map[string]func(*request) error{
		"GET /console/{$}":                     showNewChat,
		"POST /console/sample":                 loadSample,
		"POST /console/turns":                  runTurn,
		"GET /console/chats/{id}":              showChat,
		"GET /console/chats/{id}/inspector":    showInspector,
		"POST /console/chats/{id}/stop":        stopTurn,
		"POST /console/chats/{id}/rename":      renameChat,
		"POST /console/chats/{id}/delete":      deleteChat,
		"POST /console/chats/{id}/handoff":     handOffChat,
		"POST /console/chats/{id}/consolidate": consolidateChat,
		"GET /console/search":                  showSearch,
		"GET /console/memory":                  factsView.show,
		"GET /console/memory/review":           reviewView.show,
		"GET /console/memory/decisions":        decisionsView.show,
		"POST /console/facts":                  addFact,
		"GET /console/facts/{id}":              showFact,
		"POST /console/facts/{id}":             changeFact,
		"POST /console/facts/{id}/supersede":   supersedeFact,
		"POST /console/facts/{id}/delete":      deleteFact,
		"GET /console/status":                  showStatus,
		"GET /console/":                        func(*request) error { return errNoPage },
	} {
		mux.Handle(pattern, s.open(signedIn(handle)))
	}
	return withSecurityHeaders(http.NewCrossOriginProtection().Handler(http.MaxBytesHandler(mux, maxForm)))
}

func withSecurityHeaders(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		header := w.Header()
		header.Set("Content-Security-Policy", contentPolicy)
		header.Set("Cross-Origin-Opener-Policy", "same-origin")
		header.Set("Cross-Origin-Resource-Policy", "same-origin")
		// "no-referrer" would also blank the Origin header, which the cross-site check reads.
		header.Set("Referrer-Policy", "same-origin")
		header.Set("Cache-Control", "no-store")
		next.ServeHTTP(w, r)
	})
}
