package site

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"strconv"
	"strings"

	"github.com/threadkeep/threadkeep/pkg/client"
)

// The console's own refusals have the API's type, so that one path reports both.
var (
	errNoPage    = &client.Error{Status: http.StatusNotFound, Detail: "There is no such page."}
	errSignedOut = &client.Error{Status: http.StatusUnauthorized, Detail: "Your key no longer works. Sign in again."}
	errBadForm   = &client.Error{Status: http.StatusBadRequest, Detail: "That is too long, or could not be read."}
	errNoAPI     = &client.Error{Status: http.StatusBadGateway, Detail: "The console cannot reach the API. Try again shortly."}
	errPartOfAPI = &client.Error{
		Status: http.StatusBadGateway,
		Detail: "The console reaches only a part of the API. Set CONSOLE_API_URL to the address that serves all of it.",
	}
)

// ErrTenantOnly refuses a page to a bound key.
var ErrTenantOnly = &client.Error{Status: http.StatusForbidden, Detail: "This page needs a tenant key."}

// Invalid refuses what a visitor has entered.
func Invalid(sentence string) error {
	return &client.Error{Status: http.StatusUnprocessableEntity, Detail: sentence}
}

// maxForm admits the longest message, percent-encoded.
const maxForm = 4 << 20

// A Request is one call from a browser, with the means to answer it.
type Request struct {
	*Server

	Out http.ResponseWriter
	In  *http.Request
	// API and Identity are set once the visitor is signed in.
	API      *client.Client
	Identity client.Identity

	upload io.Reader
}

// open turns a page's handler into one that reports its errors.
func (s *Server) open(handle func(*Request) error) http.HandlerFunc {
	return func(out http.ResponseWriter, in *http.Request) {
		r := &Request{Server: s, Out: out, In: in, upload: in.Body}
		in.Body = http.MaxBytesReader(out, in.Body, maxForm)
		if in.ParseForm() != nil {
			r.fail(errBadForm)
		} else if err := handle(r); err != nil {
			r.fail(err)
		}
	}
}

// Ctx ends when the visitor leaves.
func (r *Request) Ctx() context.Context { return r.In.Context() }

// ID is what the path names.
func (r *Request) ID() string { return r.In.PathValue("id") }

// Field returns a value of the form or the query.
func (r *Request) Field(name string) string { return r.In.Form.Get(name) }

// Seq reads a message's position, or 0 if there is none.
func (r *Request) Seq(name string) int64 {
	seq, _ := strconv.ParseInt(r.Field(name), 10, 48)
	return max(seq, 0)
}

// Scripted reports whether the console's script sent the request. It shows an
// error beside the form, which keeps what was typed.
func (r *Request) Scripted() bool { return r.In.Header.Get("X-Requested-With") == "fetch" }

// With returns this page's address with one parameter changed.
func (r *Request) With(name, value string) string {
	query := r.In.URL.Query()
	dropNotice(query)
	query.Set(name, value)
	return r.In.URL.EscapedPath() + "?" + query.Encode()
}

// NextPage returns the address of a list's next page, or "" at its end.
func (r *Request) NextPage(name, cursor string) string {
	if cursor == "" {
		return ""
	}
	return r.With(name, cursor)
}

// Redirect ends a form's request. An empty address means the page that sent it.
func (r *Request) Redirect(to string) error {
	if to == "" {
		to = Root + "/"
		if from, err := url.Parse(r.In.Referer()); err == nil {
			from.RawQuery = dropNotice(from.Query()).Encode()
			to = localPage(from.RequestURI())
		}
	}
	r.Out.Header().Set("Location", to)
	if r.Scripted() {
		r.Out.WriteHeader(http.StatusNoContent)
	} else {
		r.Out.WriteHeader(http.StatusSeeOther)
	}
	return nil
}

// Back returns the address of the page that sent a form, with a parameter that makes it show a notice.
func (r *Request) Back(name, value string) string {
	from, err := url.Parse(r.In.Referer())
	if err != nil {
		return ""
	}
	query := dropNotice(from.Query())
	query.Set(name, value)
	return localPage(from.EscapedPath() + "?" + query.Encode())
}

func dropNotice(query url.Values) url.Values {
	for _, name := range []string{"notice", "successor", "reading"} {
		query.Del(name)
	}
	return query
}

var wordBreak = regexp.MustCompile(`\.|([A-Z])`)

// Explain returns what the visitor may be told of an error.
func (r *Request) Explain(err error) *client.Error {
	refusal, ok := errors.AsType[*client.Error](err)
	switch {
	case ok && refusal.Code == "ROUTE_NOT_FOUND":
		return errPartOfAPI
	case ok && len(refusal.Fields) > 0:
		// The API names a field as a program would: "userId must not be empty".
		field, rest, _ := strings.Cut(strings.TrimSuffix(refusal.Detail, "."), " ")
		return &client.Error{Status: refusal.Status, Detail: "The " + strings.ToLower(wordBreak.ReplaceAllString(field, " $1")) + " " + rest + "."}
	case ok && refusal.Detail != "":
		return refusal
	case errors.Is(err, client.ErrInvalid):
		return errNoPage
	}
	if r.Ctx().Err() == nil {
		// The URL holds users' ids.
		if failed, ok := errors.AsType[*url.Error](err); ok {
			err = failed.Err
		}
		r.Log.ErrorContext(r.Ctx(), "a console page failed", "page", r.In.Pattern, "error", err)
	}
	return errNoAPI
}

type errorPage struct {
	Heading, Detail string
	// Again is the address to try again, if that could help.
	Again string
}

func (r *Request) fail(err error) {
	refusal := r.Explain(err)
	status := cmp.Or(refusal.Status, http.StatusBadGateway)
	switch {
	case r.Scripted() && status == http.StatusUnauthorized:
		http.Error(r.Out, errSignedOut.Detail, status)
		return
	case r.Scripted():
		http.Error(r.Out, refusal.Detail, status)
		return
	case status == http.StatusUnauthorized:
		r.askToSignIn()
		return
	}
	page := errorPage{Heading: "That did not work", Detail: refusal.Detail}
	if status == http.StatusNotFound {
		page.Heading = "Nothing here"
	} else if r.In.Method == http.MethodGet && status >= http.StatusTooManyRequests {
		page.Again = r.In.URL.RequestURI()
	}
	if err := r.Render(status, "error", Layout{Title: page.Heading, Main: page}); err != nil {
		http.Error(r.Out, refusal.Detail, status)
	}
}
