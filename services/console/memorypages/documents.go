package memorypages

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/threadkeep/threadkeep/pkg/client"
	"github.com/threadkeep/threadkeep/services/console/site"
)

const (
	documentsPerPage = 50
	// shownLines is how much of a document one page has.
	shownLines = 2000
)

type documentsPage struct {
	Filter, More string
	Found        []client.Document
	// Banks are those that the visitor may upload to.
	Banks []site.Bank
	// Chat is the one for which a document is being chosen, if any.
	Chat client.Chat
}

// Pinned reports whether that chat has pinned a document.
func (p documentsPage) Pinned(id string) bool { return slices.Contains(p.Chat.Pins, id) }

// showDocuments lists the four banks one after the other, so its cursor has a bank too.
func showDocuments(r *site.Request) error {
	scope, err := r.Scope()
	if err != nil {
		return err
	}
	page := documentsPage{Filter: r.Field("filter"), Banks: slices.DeleteFunc(slices.Clone(site.Banks), func(b site.Bank) bool { return !r.MayWrite(b.ID) })}
	if r.Field("chat") != "" {
		if page.Chat, err = r.API.GetChat(r.Ctx(), r.Field("chat")); err != nil {
			return err
		}
	}
	wanted := func(d client.Document) bool { return site.Matches(d.Title+" "+d.ExternalID, page.Filter) }
	found, next, err := site.Filtered(r.Field("cursor"), documentsPerPage, wanted, func(cursor string) (client.Page[client.Document], error) {
		name, within, _ := strings.Cut(cursor, " ")
		at := max(slices.IndexFunc(site.Banks, func(b site.Bank) bool { return string(b.ID) == name }), 0)
		listed, err := r.API.ListDocuments(r.Ctx(), client.DocumentQuery{AgentID: scope.Agent, UserID: scope.User, Bank: site.Banks[at].ID, Limit: site.LongestPage, Cursor: within})
		if listed.NextCursor != "" {
			listed.NextCursor = string(site.Banks[at].ID) + " " + listed.NextCursor
		} else if at+1 < len(site.Banks) {
			listed.NextCursor = string(site.Banks[at+1].ID)
		}
		return listed, err
	})
	if err != nil {
		return err
	}
	page.Found, page.More = found, r.NextPage("cursor", next)
	return r.Show("documents", site.Layout{Title: "Documents", Section: "documents", Scope: scope, Main: page})
}

func uploadDocument(r *site.Request) error {
	scope := formScope(r)
	file, err := r.API.UploadFile(r.Ctx(), client.Owner{AgentID: scope.Agent, UserID: scope.User}, r.Field("name"), r.Upload())
	if err != nil {
		return err
	}
	document, err := r.API.PutDocument(r.Ctx(), client.NewDocument{
		Bank: client.Bank(r.Field("bank")), AgentID: scope.Agent, UserID: scope.User, ExternalID: file.Name, FileID: file.ID,
	})
	if err == nil {
		site.SendLine(r, map[string]string{"text": "Stored. Open it", "link": scope.Link("documents/" + document.ID)})
	}
	return err
}

type documentPage struct {
	client.Document

	// Before and After are the lines around those that a link led to.
	Before, Found, After string
	Earlier, Later       string
	Writable             bool
}

func showDocument(r *site.Request) error {
	scope, err := r.Scope()
	if err != nil {
		return err
	}
	document, err := r.API.GetDocument(r.Ctx(), r.ID())
	if err != nil {
		return err
	}
	page := documentPage{Document: document, Writable: document.ChatID == "" && r.MayWrite(document.Bank)}
	lines, from, to := linesOf(document.Text, int(r.Seq("page")))
	if r.Seq("page") == 0 {
		from, to = int(r.Seq("from"))-1, int(r.Seq("to"))
	}
	start := min(max(from-shownLines/2, 0), len(lines))
	if r.In.Form.Has("start") {
		start = min(int(r.Seq("start")), len(lines))
	}
	end := min(start+shownLines, len(lines))
	from = min(max(from, start), end)
	to = min(max(to, from), end)
	page.Before, page.Found, page.After = strings.Join(lines[start:from], ""), strings.Join(lines[from:to], ""), strings.Join(lines[to:end], "")
	if start > 0 {
		page.Earlier = r.With("start", strconv.Itoa(max(start-shownLines, 0)))
	}
	if end < len(lines) {
		page.Later = r.With("start", strconv.Itoa(end))
	}
	return r.Show("document", site.Layout{Title: cmp.Or(document.Title, document.ExternalID), Section: "documents", Scope: scope, Main: page})
}

// linesOf returns a text's lines, and which of them are on one page. Those of a PDF get their numbers as headings.
func linesOf(text string, wanted int) (lines []string, from, to int) {
	pages := strings.Split(text, "\f")
	for i, page := range pages {
		if len(pages) > 1 {
			lines, page = append(lines, fmt.Sprintf("[Page %d]\n", i+1)), page+"\n\n"
		}
		start := len(lines)
		if lines = slices.AppendSeq(lines, strings.Lines(page)); i+1 == wanted {
			from, to = start, len(lines)
		}
	}
	return lines, from, to
}

func deleteDocument(r *site.Request) error {
	if err := r.API.DeleteDocument(r.Ctx(), r.ID()); err != nil {
		return err
	}
	return r.Redirect(formScope(r).Link("documents"))
}
