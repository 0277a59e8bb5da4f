package console

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"net/url"
	"strconv"

	"github.com/threadkeep/threadkeep/pkg/client"
)

// The console's own refusals have the API's type, so that one path reports both.
var (
	errNoPage     = &client.Error{Status: http.StatusNotFound, Detail: "There is no such page."}
	errSignedOut  = &client.Error{Status: http.StatusUnauthorized, Detail: "Your key no longer works. Sign in again."}
	errBadForm    = &client.Error{Status: http.StatusBadRequest, Detail: "That is too long, or could not be read."}
	errTenantOnly = &client.Error{Status: http.StatusForbidden, Detail: "The inspector needs a tenant key."}
	errNoAPI      = &client.Error{Status: http.StatusBadGateway, Detail: "The console cannot reach the API. Try again shortly."}
	errPartOfAPI  = &client.Error{
		Status: http.StatusBadGateway,
		Detail: "The console reaches only a part of the API. Set CONSOLE_API_URL to the address that serves all of it.",
	}
)

// A request is one call from a browser, with the means to answer it.
type request struct {
	*server
	out http.ResponseWriter
	in  *http.Request

	// api and identity are set once the visitor is signed in.
	api      *client.Client
	identity client.Identity
}

// open turns a page's handler into one that reports its errors.
func (s *server) open(handle func(*request) error) http.HandlerFunc {
	return func(out http.ResponseWriter, in *http.Request) {
		r := &request{server: s, out: out, in: in}
		if in.ParseForm() != nil {
			r.fail(errBadForm)
		} else if err := handle(r); err != nil {
			r.fail(err)
		}
	}
}

func (r *request) ctx() context.Context { return r.in.Context() }

// id is the chat or fact that the path names.
func (r *request) id() string { return r.in.PathValue("id") }

func (r *request) field(name string) string { return r.in.Form.Get(name) }

// seq reads a message's position, or 0 if there is none.
func (r *request) seq(name string) int64 {
	seq, _ := strconv.ParseInt(r.field(name), 10, 48)
	return max(seq, 0)
}

// scripted reports whether the console's script sent the request. It shows an
// error beside the form, which keeps what was typed.
func (r *request) scripted() bool { return r.in.Header.Get("X-Requested-With") == "fetch" }

// with returns this page's address with one parameter changed.
func (r *request) with(name, value string) string {
	query := r.in.URL.Query()
	query.Del("notice")
	query.Set(name, value)
	return r.in.URL.EscapedPath() + "?" + query.Encode()
}

// nextPage returns the address of a list's next page, or "" at its end.
func (r *request) nextPage(name, cursor string) string {
	if cursor == "" {
		return ""
	}
	return r.with(name, cursor)
}

// redirect ends a form's request. An empty address means the page that sent it.
func (r *request) redirect(to string) error {
	if to == "" {
		to = root + "/"
		if from, err := url.Parse(r.in.Referer()); err == nil {
			from.RawQuery = withoutNotice(from.Query())
			to = localPage(from.RequestURI())
		}
	}
	r.out.Header().Set("Location", to)
	if r.scripted() {
		r.out.WriteHeader(http.StatusNoContent)
	} else {
		r.out.WriteHeader(http.StatusSeeOther)
	}
	return nil
}

func withoutNotice(query url.Values) string {
	query.Del("notice")
	return query.Encode()
}

// explain returns what the visitor may be told of an error.
func (r *request) explain(err error) *client.Error {
	refusal, ok := errors.AsType[*client.Error](err)
	switch {
	case ok && refusal.Code == "ROUTE_NOT_FOUND":
		return errPartOfAPI
	case ok && refusal.Detail != "":
		return refusal
	case errors.Is(err, client.ErrInvalid):
		return errNoPage
	}
	if r.ctx().Err() == nil {
		// The URL holds users' ids.
		if failed, ok := errors.AsType[*url.Error](err); ok {
			err = failed.Err
		}
		r.log.ErrorContext(r.ctx(), "a console page failed", "page", r.in.Pattern, "error", err)
	}
	return errNoAPI
}

type errorPage struct {
	Heading, Detail string
	// Again is the address to try again, if that could help.
	Again string
}

func (r *request) fail(err error) {
	refusal := r.explain(err)
	status := cmp.Or(refusal.Status, http.StatusBadGateway)
	switch {
	case r.scripted() && status == http.StatusUnauthorized:
		http.Error(r.out, errSignedOut.Detail, status)
		return
	case r.scripted():
		http.Error(r.out, refusal.Detail, status)
		return
	case status == http.StatusUnauthorized:
		r.askToSignIn()
		return
	}
	page := errorPage{Heading: "That did not work", Detail: refusal.Detail}
	if status == http.StatusNotFound {
		page.Heading = "Nothing here"
	} else if r.in.Method == http.MethodGet && status >= http.StatusTooManyRequests {
		page.Again = r.in.URL.RequestURI()
	}
	if err := r.render(status, "error", layout{Title: page.Heading, Main: page}); err != nil {
		http.Error(r.out, refusal.Detail, status)
	}
}
