// Package site is the frame of the console: signing in, the layout around a page, and the request that a page answers.
package site

import (
	"log/slog"
	"net/http"
)

// Root is the folder of every page. The key's cookie is confined to it.
const Root = "/console"

// contentPolicy allows the console's own files and nothing else: no inline
// script or style, and no request to another host.
const contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"form-action 'self'; base-uri 'none'; frame-ancestors 'none'"

// Routes maps the patterns of an [http.ServeMux] to what answers a visitor who is signed in.
type Routes map[string]func(*Request) error

// Server is what all pages share.
type Server struct {
	APIURL       func() string
	HandoffAgent string
	Links        *SignInLinks
	Views        *Views
	Log          *slog.Logger
}

// Handler serves the static files, signing in, and the pages.
func (s *Server) Handler(pages ...Routes) http.Handler {
	mux := http.NewServeMux()
	mux.Handle("GET /{$}", http.RedirectHandler(Root+"/", http.StatusSeeOther))
	mux.HandleFunc("GET /console/static/{version}/{file}", s.Views.serveAsset)
	mux.HandleFunc("GET /console/widget.js", s.Views.serveWidget)

	for pattern, handle := range (Routes{
		"GET /console/sign-in":   showSignIn,
		"POST /console/sign-in":  signIn,
		"GET /console/enter":     enterByLink,
		"POST /console/sign-out": signOut,
	}) {
		mux.Handle(pattern, s.open(handle))
	}
	for _, routes := range append(pages, Routes{"GET /console/switch": showScopes, "GET /console/": func(*Request) error { return errNoPage }}) {
		for pattern, handle := range routes {
			mux.Handle(pattern, s.open(signedIn(handle)))
		}
	}
	return withSecurityHeaders(http.NewCrossOriginProtection().Handler(mux))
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
