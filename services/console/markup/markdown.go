// Package markup prepares untrusted text for a page.
package markup

import (
	"html/template"
	"regexp"
	"slices"
	"strings"

	"github.com/microcosm-cc/bluemonday"
	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/parser"
	"github.com/yuin/goldmark/renderer"
	"github.com/yuin/goldmark/renderer/html"
	"github.com/yuin/goldmark/text"
	"github.com/yuin/goldmark/util"
)

// These bound the work, which is quadratic for some hostile Markdown: each link
// that is never closed is read to the end of its line.
const (
	maxMarkdown = 64 << 10
	maxLinks    = 500
)

// The parsers are goldmark's own, less the two for HTML. Without them a tag is
// text like any other; with them it would vanish from the reply.
var converter = goldmark.New(
	goldmark.WithParser(parser.NewParser(
		parser.WithBlockParsers(without(parser.DefaultBlockParsers(), parser.NewHTMLBlockParser())...),
		parser.WithInlineParsers(without(parser.DefaultInlineParsers(), parser.NewRawHTMLParser())...),
		parser.WithParagraphTransformers(parser.DefaultParagraphTransformers()...),
		parser.WithASTTransformers(util.Prioritized(imagesAsLinks{}, 0)),
	)),
	goldmark.WithExtensions(
		extension.NewTable(extension.WithTableCellAlignMethod(extension.TableCellAlignAttribute)),
		extension.Strikethrough,
		extension.Linkify,
	),
	goldmark.WithRendererOptions(html.WithHardWraps(), renderer.WithNodeRenderers(util.Prioritized(codeBlocks{}, 0))),
)

func without(parsers []util.PrioritizedValue, unwanted any) []util.PrioritizedValue {
	return slices.DeleteFunc(parsers, func(p util.PrioritizedValue) bool { return p.Value == unwanted })
}

// policy is a second line of defence, behind a converter that writes no other elements.
var policy = func() *bluemonday.Policy {
	p := bluemonday.NewPolicy()
	p.AllowElements(strings.Fields("p br hr h1 h2 h3 h4 h5 h6 em strong del blockquote ul ol li pre code figure table thead tbody tr th td")...)
	p.AllowAttrs("href").OnElements("a")
	p.AllowURLSchemes("http", "https", "mailto")
	p.RequireNoReferrerOnLinks(true).AddTargetBlankToFullyQualifiedLinks(true)
	p.AllowAttrs("start").Matching(bluemonday.Integer).OnElements("ol")
	p.AllowAttrs("align").Matching(bluemonday.CellAlign).OnElements("th", "td")
	p.AllowAttrs("class").Matching(regexp.MustCompile(`^language-[\w+#-]{1,32}$`)).OnElements("code")
	p.AllowAttrs("class").Matching(regexp.MustCompile(`^[a-z ]+$`)).OnElements("span", "svg", "g", "path")
	p.AllowAttrs("x", "y", "rx", "width", "height", "d").Matching(regexp.MustCompile(`^[\w ,-]+$`)).OnElements("svg", "rect", "path", "text")
	return p
}()

// Markdown renders a reply. HTML in it stays text, and nothing in it loads anything.
func Markdown(source string) template.HTML {
	var rendered strings.Builder
	if len(source) > maxMarkdown || strings.Count(source, "](") > maxLinks || converter.Convert([]byte(source), &rendered) != nil {
		return template.HTML(`<p class="verbatim">` + template.HTMLEscapeString(source) + "</p>")
	}
	return template.HTML(policy.Sanitize(rendered.String()))
}

// imagesAsLinks keeps a reply from sending what it knows to another host in an image's address.
type imagesAsLinks struct{}

func (imagesAsLinks) Transform(document *ast.Document, _ text.Reader, _ parser.Context) {
	var images []*ast.Image
	_ = ast.Walk(document, func(node ast.Node, entering bool) (ast.WalkStatus, error) {
		if image, ok := node.(*ast.Image); ok && entering {
			images = append(images, image)
		}
		return ast.WalkContinue, nil
	})
	for _, image := range images {
		link := ast.NewLink()
		link.Destination = image.Destination
		link.AppendChild(link, ast.NewString([]byte("Image: ")))
		for image.HasChildren() {
			link.AppendChild(link, image.FirstChild())
		}
		image.Parent().ReplaceChild(image.Parent(), image, link)
	}
}
