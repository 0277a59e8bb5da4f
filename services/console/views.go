package console

import (
	"bytes"
	"crypto/sha256"
	"embed"
	"fmt"
	"html/template"
	"io/fs"
	"net/http"
	"path"
	"regexp"
	"strings"
	"time"

	"golang.org/x/text/language"
	"golang.org/x/text/message"

	"github.com/threadkeep/threadkeep/services/console/markup"
)

//go:embed templates static
var files embed.FS

type views struct {
	pages map[string]*template.Template
	// version is a hash of the static files. It is part of their addresses, so they can be cached for ever.
	version string
}

func newViews() (*views, error) {
	version, err := hashOf("static/*")
	if err != nil {
		return nil, err
	}
	shared, err := template.New("").Funcs(template.FuncMap{
		"asset":    func(name string) string { return path.Join(root, "static", version, name) },
		"markdown": markup.Markdown,
		"preview":  preview,
		"count":    formatCount,
		"plural":   plural,
		"span":     formatSeconds,
		"words":    words,
		"bank":     bankNamed,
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
	return &views{pages, version}, nil
}

func hashOf(pattern string) (string, error) {
	names, err := fs.Glob(files, pattern)
	if err != nil {
		return "", err
	}
	hash := sha256.New()
	for _, name := range names {
		content, err := files.ReadFile(name)
		if err != nil {
			return "", err
		}
		hash.Write(content)
	}
	return fmt.Sprintf("%.6x", hash.Sum(nil)), nil
}

func (s *views) serveAsset(w http.ResponseWriter, r *http.Request) {
	// During an upgrade, a replica may be asked for another version's files.
	if r.PathValue("version") == s.version {
		w.Header().Set("Cache-Control", "public, max-age=31536000, immutable")
	}
	http.ServeFileFS(w, r, files, "static/"+path.Base(r.PathValue("file")))
}

// render buffers the page, so that a failure is an error page and not half of this one.
func (r *request) render(status int, name string, page layout) error {
	page.Identity = r.identity
	page.Notice = notices[r.field("notice")]
	if cookie, err := r.in.Cookie("threadkeep_theme"); err == nil {
		page.Theme = cookie.Value
	}
	var html bytes.Buffer
	if err := r.views.pages[name].Execute(&html, page); err != nil {
		return err
	}
	r.out.Header().Set("Content-Type", "text/html; charset=utf-8")
	r.out.WriteHeader(status)
	_, _ = html.WriteTo(r.out) // It fails only if the visitor has left.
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

// markdownSigns only clutter an excerpt, which is not rendered.
var markdownSigns = regexp.MustCompile("(?m)```\\w*|`|\\*\\*|^#+ ")

func preview(text string) string { return markdownSigns.ReplaceAllString(text, "") }
