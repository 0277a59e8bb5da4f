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

// A visit is one request from a browser.
type visit struct {
	*server
	w http.ResponseWriter
	r *http.Request

	// api and identity are set once the visitor is signed in.
	api      *client.Client
	identity client.Identity
}

// open turns a page's handler into one that reports its errors.
func (s *server) open(handle func(*visit) error) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		v := &visit{server: s, w: w, r: r}
		if r.ParseForm() != nil {
			v.fail(errBadForm)
		} else if err := handle(v); err != nil {
			v.fail(err)
		}
	}
}

func (v *visit) ctx() context.Context { return v.r.Context() }

// id is the chat or fact that the path names.
func (v *visit) id() string { return v.r.PathValue("id") }

func (v *visit) field(name string) string { return v.r.Form.Get(name) }

// seq reads a message's position, or 0 if there is none.
func (v *visit) seq(name string) int64 {
	seq, _ := strconv.ParseInt(v.field(name), 10, 48)
	return max(seq, 0)
}

// scripted reports whether the console's script sent the request. It shows an
// error beside the form, which keeps what was typed.
func (v *visit) scripted() bool { return v.r.Header.Get("X-Requested-With") == "fetch" }

// with returns this page's address with one parameter changed.
func (v *visit) with(name, value string) string {
	query := v.r.URL.Query()
	query.Del("notice")
	query.Set(name, value)
	return v.r.URL.EscapedPath() + "?" + query.Encode()
}

// nextPage returns the address of a list's next page, or "" at its end.
func (v *visit) nextPage(name, cursor string) string {
	if cursor == "" {
		return ""
	}
	return v.with(name, cursor)
}

// redirect ends a form's request. An empty address means the page that sent it.
func (v *visit) redirect(to string) error {
	if to == "" {
		to = root + "/"
		if from, err := url.Parse(v.r.Referer()); err == nil {
			from.RawQuery = withoutNotice(from.Query())
			to = localPage(from.RequestURI())
		}
	}
	v.w.Header().Set("Location", to)
	if v.scripted() {
		v.w.WriteHeader(http.StatusNoContent)
	} else {
		v.w.WriteHeader(http.StatusSeeOther)
	}
	return nil
}

func withoutNotice(query url.Values) string {
	query.Del("notice")
	return query.Encode()
}

// explain returns what the visitor may be told of an error.
func (v *visit) explain(err error) *client.Error {
	refusal, ok := errors.AsType[*client.Error](err)
	switch {
	case ok && refusal.Code == "ROUTE_NOT_FOUND":
		return errPartOfAPI
	case ok && refusal.Detail != "":
		return refusal
	case errors.Is(err, client.ErrInvalid):
		return errNoPage
	}
	if v.ctx().Err() == nil {
		// The URL holds users' ids.
		if failed, ok := errors.AsType[*url.Error](err); ok {
			err = failed.Err
		}
		v.log.ErrorContext(v.ctx(), "a console page failed", "page", v.r.Pattern, "error", err)
	}
	return errNoAPI
}

type errorPage struct {
	Heading, Detail string
	// Again is the address to try again, if that could help.
	Again string
}

func (v *visit) fail(err error) {
	refusal := v.explain(err)
	status := cmp.Or(refusal.Status, http.StatusBadGateway)
	switch {
	case v.scripted() && status == http.StatusUnauthorized:
		http.Error(v.w, errSignedOut.Detail, status)
		return
	case v.scripted():
		http.Error(v.w, refusal.Detail, status)
		return
	case status == http.StatusUnauthorized:
		v.askToSignIn()
		return
	}
	page := errorPage{Heading: "That did not work", Detail: refusal.Detail}
	if status == http.StatusNotFound {
		page.Heading = "Nothing here"
	} else if v.r.Method == http.MethodGet && status >= http.StatusTooManyRequests {
		page.Again = v.r.URL.RequestURI()
	}
	if err := v.render(status, "error", frame{Title: page.Heading, Main: page}); err != nil {
		http.Error(v.w, refusal.Detail, status)
	}
}
