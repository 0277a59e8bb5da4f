package markup

import (
	"cmp"
	"html"
	"slices"
	"strings"
	"sync"

	"github.com/alecthomas/chroma/v2"
	"github.com/alecthomas/chroma/v2/lexers"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/renderer"
	"github.com/yuin/goldmark/util"

	"github.com/threadkeep/threadkeep/services/console/diagram"
)

// maxHighlighted bounds a block that is highlighted or drawn, since a lexer's patterns may be slow on a long one.
const maxHighlighted = 16 << 10

// codeBlocks highlights fenced code, and draws the Mermaid that it can.
type codeBlocks struct{}

// RegisterFuncs implements renderer.NodeRenderer.
func (codeBlocks) RegisterFuncs(registry renderer.NodeRendererFuncRegisterer) {
	registry.Register(ast.KindFencedCodeBlock, func(out util.BufWriter, source []byte, node ast.Node, entering bool) (ast.WalkStatus, error) {
		block, _ := node.(*ast.FencedCodeBlock)
		if !entering {
			return ast.WalkContinue, nil
		}
		_, err := out.WriteString(codeBlock(string(block.Language(source)), string(block.Lines().Value(source))))
		return ast.WalkContinue, err
	})
}

func codeBlock(language, code string) string {
	var out strings.Builder
	tokens := []chroma.Token{{Value: code}}
	if len(code) <= maxHighlighted {
		if picture, drawn := diagram.Mermaid(code); drawn && language == "mermaid" {
			out.WriteString("<figure>" + string(picture) + "</figure>")
		} else if lexer := lexerFor(language); lexer != nil {
			if lexed, err := chroma.Coalesce(lexer).Tokenise(nil, code); err == nil {
				tokens = lexed.Tokens()
			}
		}
	}
	if out.WriteString("<pre><code"); language != "" {
		out.WriteString(` class="language-` + html.EscapeString(language) + `"`)
	}
	out.WriteString(">")
	for _, token := range tokens {
		if class := cmp.Or(tokenClasses[token.Type], tokenClasses[token.Type.SubCategory()], tokenClasses[token.Type.Category()]); class != "" {
			out.WriteString(`<span class="` + class + `">` + html.EscapeString(token.Value) + "</span>")
		} else {
			out.WriteString(html.EscapeString(token.Value))
		}
	}
	return out.String() + "</code></pre>\n"
}

// lexerFor goes by name alone. For an unknown name, lexers.Get would try the file patterns of every lexer.
func lexerFor(language string) chroma.Lexer {
	if _, known := slices.BinarySearch(languages(), strings.ToLower(language)); !known {
		return nil
	}
	return lexers.Get(language)
}

var languages = sync.OnceValue(func() []string { return lexers.Names(true) })

var tokenClasses = map[chroma.TokenType]string{
	chroma.Keyword: "keyword", chroma.NameTag: "keyword", chroma.Comment: "comment", chroma.LiteralString: "string", chroma.LiteralNumber: "number",
	chroma.NameFunction: "name", chroma.NameBuiltin: "name", chroma.NameClass: "name", chroma.GenericInserted: "string", chroma.GenericDeleted: "keyword",
}
