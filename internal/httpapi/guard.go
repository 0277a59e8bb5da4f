package httpapi

import (
	"cmp"
	"context"
	"net/http"
	"strings"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humaecho"
	"github.com/labstack/echo/v4"

	"github.com/threadkeep/threadkeep/internal/apperr"
)

var errNoKey = apperr.New(apperr.Unauthorized, "UNAUTHORIZED", "Send an API key in the header Authorization: Bearer <key>.")

// Guard decides whether a key may call a route.
type Guard interface {
	// Admit returns a context that says who is calling. The route is the
	// path's pattern, such as /v1/keys/{id}.
	Admit(ctx context.Context, key, route string) (context.Context, error)
}

// Bearer returns the request's bearer token, or "" if it has none.
func Bearer(r *http.Request) string {
	scheme, token, _ := strings.Cut(r.Header.Get(echo.HeaderAuthorization), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return ""
	}
	return strings.TrimSpace(token)
}

// RequireKey guards a plain handler, and limits its JSON body, as is done for operations.
func RequireKey(guard Guard, route string, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if admitted, ok := admit(guard, route, w, r); ok {
			serveWithBody(w, admitted, nil, func() { next.ServeHTTP(w, admitted) })
		}
	})
}

func guardOperations(guard Guard) func(huma.Context, func(huma.Context)) {
	return func(ctx huma.Context, next func(huma.Context)) {
		exchange := humaecho.Unwrap(ctx)
		if admitted, ok := admit(guard, ctx.Operation().Path, exchange.Response(), exchange.Request()); ok {
			exchange.SetRequest(admitted)
			next(ctx)
		}
	}
}

// admit answers the request itself if the key is refused.
func admit(guard Guard, route string, w http.ResponseWriter, r *http.Request) (*http.Request, bool) {
	key := cmp.Or(Bearer(r), socketKey(r))
	if key == "" {
		WriteError(w, r, errNoKey)
		return nil, false
	}
	ctx, err := guard.Admit(r.Context(), key, route)
	if err != nil {
		WriteError(w, r, err)
		return nil, false
	}
	return r.WithContext(ctx), true
}
