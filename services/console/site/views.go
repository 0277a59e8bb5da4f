package site

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"fmt"
	"html/template"
	"io/fs"
	"net/http"
	"net/url"
	"path"
	"strings"
	"time"

	"golang.org/x/text/language"
	"golang.org/x/text/message"

	"github.com/threadkeep/threadkeep/services/console/markup"
)

// Views holds the templates and the static files.
type Views struct {
	files fs.FS
	pages map[string]*template.Template
	// version is a hash of the static files. It is part of their addresses, so they can be cached for ever.
	version string
}

// NewViews reads the folders templates and static.
func NewViews(files fs.FS) (*Views, error) {
	version, err := hashOf(files, "static/*")
	if err != nil {
		return nil, err
	}
	shared, err := template.New("").Funcs(template.FuncMap{
		"asset":    func(name string) string { return path.Join(Root, "static", version, name) },
		"markdown": markup.Markdown,
		"query":    url.QueryEscape,
		"segment":  url.PathEscape,
		"list":     func(items ...string) []string { return items },
		"next":     func(n int) int { return n + 1 },
		"join":     strings.Join,
		"count":    formatCount,
		"plural":   plural,
		"span":     formatSeconds,
		"words":    words,
		"bank":     BankNamed,
	}).ParseFS(files, "templates/*.html")
	if err != nil {
		return nil, err
	}
	names, err := fs.Glob(files, "templates/pages/*.html")
	if err != nil {
		return nil, err
	}
	pages := map[string]*template.Template{}
	for _, name := range names {
		page, err := template.Must(shared.Clone()).ParseFS(files, name)
		if err != nil {
			return nil, err
		}
		pages[strings.TrimSuffix(path.Base(name), ".html")] = page.Lookup(path.Base(name))
	}
	return &Views{files, pages, version}, nil
}

func hashOf(files fs.FS, pattern string) (string, error) {
	names, err := fs.Glob(files, pattern)
	if err != nil {
		return "", err
	}
	hash := sha256.New()
	for _, name := range names {
		content, err := fs.ReadFile(files, name)
		if err != nil {
			return "", err
		}
		hash.Write(content)
	}
	return fmt.Sprintf("%.6x", hash.Sum(nil)), nil
}

func (s *Views) serveAsset(w http.ResponseWriter, r *http.Request) {
	// During an upgrade, a replica may be asked for another version's files.
	if r.PathValue("version") == s.version {
		w.Header().Set("Cache-Control", "public, max-age=31536000, immutable")
	}
	http.ServeFileFS(w, r, s.files, "static/"+path.Base(r.PathValue("file")))
}

// serveWidget serves the one file that other sites may load.
func (s *Views) serveWidget(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Cross-Origin-Resource-Policy", "cross-origin")
	w.Header().Set("Access-Control-Allow-Origin", "*")
	w.Header().Set("Cache-Control", "public, max-age=300")
	http.ServeFileFS(w, r, s.files, "static/widget.js")
}

// Render buffers the page, so that a failure is an error page and not half of this one.
func (r *Request) Render(status int, name string, page Layout) error {
	page.Identity, page.request = r.Identity, r
	page.Notice = cmp.Or(page.Notice, notices[r.Field("notice")])
	if cookie, err := r.In.Cookie("threadkeep_theme"); err == nil {
		page.Theme = cookie.Value
	}
	var html bytes.Buffer
	if err := r.Views.pages[name].Execute(&html, page); err != nil {
		return err
	}
	r.Out.Header().Set("Content-Type", "text/html; charset=utf-8")
	r.Out.WriteHeader(status)
	_, _ = html.WriteTo(r.Out) // It fails only if the visitor has left.
	return nil
}

// formatCount writes an integer of any width with separators: 12,480.
func formatCount(n any) string { return message.NewPrinter(language.English).Sprint(n) }

func plural(n any, noun string) string {
	count := formatCount(n)
	if count != "1" {
		noun += "s"
	}
	return count + " " + noun
}

func formatSeconds(seconds float64) string {
	switch d := time.Duration(seconds * float64(time.Second)); {
	case d < time.Minute:
		return fmt.Sprintf("%.1f s", seconds)
	case d < time.Hour:
		return fmt.Sprintf("%.0f min", d.Minutes())
	default:
		return fmt.Sprintf("%.1f h", d.Hours())
	}
}

// words makes an enum value readable: "tool_limit" is "tool limit".
func words(value any) string { return strings.ReplaceAll(fmt.Sprint(value), "_", " ") }

// Percent is zero of a whole that is zero.
func Percent(part, whole int) float64 { return 100 * float64(part) / float64(max(whole, 1)) }
