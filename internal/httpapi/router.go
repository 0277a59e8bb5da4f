package httpapi

import (
	"encoding/json"
	"errors"
	"log/slog"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/labstack/echo/v4"
	"github.com/labstack/echo/v4/middleware"
	"github.com/prometheus/client_golang/prometheus"
	"go.uber.org/fx"

	"net/url"
	"slices"

	"github.com/threadkeep/threadkeep/internal/apperr"
	"github.com/threadkeep/threadkeep/internal/health"
)

const readyTimeout = 3 * time.Second

var (
	errNoRoute  = apperr.New(apperr.NotFound, "ROUTE_NOT_FOUND", "No such route. See /docs.")
	errNoMethod = apperr.New(http.StatusMethodNotAllowed, "METHOD_NOT_ALLOWED", "This route does not take that method.")
	errNotReady = apperr.New(apperr.Unavailable, "NOT_READY", "Not ready.")
)

// Mount serves a plain handler, outside the OpenAPI document and with no key
// check, for every method. A pattern that ends in /* takes everything below it.
type Mount struct {
	Pattern string
	Handler http.Handler
}

// Catalog is every controller of the product, served by this role or not.
type Catalog []Controller

// Parts is what a role's router is made of.
type Parts struct {
	fx.In

	Settings    Settings
	Log         *slog.Logger
	Registry    prometheus.Registerer
	Guard       Guard          `optional:"true"`
	Catalog     Catalog        `optional:"true"`
	Controllers []Controller   `group:"controllers"`
	Mounts      []Mount        `group:"mounts"`
	Checks      []health.Check `group:"health"`
}

// NewRouter returns the handler for everything that a role serves.
func NewRouter(parts Parts) (*echo.Echo, error) {
	if parts.Guard == nil && len(parts.Controllers) > 0 {
		return nil, errors.New("controllers need a Guard")
	}
	router := echo.New()
	router.HTTPErrorHandler = answerError
	router.Use(newObserver(parts.Log, parts.Registry).middleware, markOpenAI, dropStalledReaders, dropStalledWriters, decodePathValues)
	if len(parts.Settings.CORSOrigins) > 0 {
		router.Use(allowOrigins(parts.Settings.CORSOrigins))
	}
	if parts.Settings.MaxOpenRequests > 0 {
		router.Use(shedLoad(parts.Settings.MaxOpenRequests))
	}

	api := newAPI(router)
	api.UseMiddleware(guardOperations(parts.Guard), checkQuery, limitBodies(api.OpenAPI().Components.Schemas))
	for _, controller := range parts.Controllers {
		controller.Routes(api)
	}
	for _, mount := range parts.Mounts {
		router.Any(mount.Pattern, echo.WrapHandler(mount.Handler))
	}

	router.GET("/healthz", func(c echo.Context) error { return c.JSON(http.StatusOK, statusOK) })
	router.GET("/readyz", readiness(parts.Checks))
	if parts.Catalog == nil {
		parts.Catalog = parts.Controllers
	}
	serveDocument(router, sync.OnceValue(func() *huma.OpenAPI { return Document(parts.Catalog) }))
	return router, nil
}

var statusOK = map[string]string{"status": "ok"}

func readiness(checks []health.Check) echo.HandlerFunc {
	var needed []health.Check
	for _, check := range checks {
		if check.Ready {
			needed = append(needed, check)
		}
	}
	return func(c echo.Context) error {
		var failed []string
		var causes []error
		for _, result := range health.Run(c.Request().Context(), needed, readyTimeout) {
			if result.Err != nil {
				failed, causes = append(failed, result.Name), append(causes, result.Err)
			}
		}
		if len(failed) > 0 {
			return errNotReady.Saying("Not ready: %s. Run `threadkeep doctor`.", strings.Join(failed, ", ")).Wrap(errors.Join(causes...))
		}
		return c.JSON(http.StatusOK, statusOK)
	}
}

func serveDocument(router *echo.Echo, document func() *huma.OpenAPI) {
	encoded := sync.OnceValues(func() ([]byte, error) { return json.Marshal(document()) })
	router.GET("/openapi.json", func(c echo.Context) error {
		body, err := encoded()
		if err != nil {
			return err
		}
		return c.JSONBlob(http.StatusOK, body)
	})
	router.GET("/docs", referencePage(document))
}

func allowOrigins(origins []string) echo.MiddlewareFunc {
	return middleware.CORSWithConfig(middleware.CORSConfig{
		AllowOrigins:  origins,
		AllowMethods:  []string{http.MethodGet, http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete},
		ExposeHeaders: []string{echo.HeaderRetryAfter, echo.HeaderXRequestID, "X-Trace-Id", "X-Chat-Id", "X-Should-Retry"},
		MaxAge:        int((10 * time.Minute).Seconds()),
	})
}

func answerError(err error, c echo.Context) {
	switch {
	case errors.Is(err, echo.ErrNotFound):
		err = errNoRoute
	case errors.Is(err, echo.ErrMethodNotAllowed):
		err = errNoMethod
	}
	if c.Response().Committed {
		_ = Report(c.Request().Context(), err)
		return
	}
	WriteError(c.Response(), c.Request(), err)
}

// decodePathValues finishes what the router leaves undone: it keeps a path's values encoded if one has, say, a slash.
func decodePathValues(next echo.HandlerFunc) echo.HandlerFunc {
	return func(c echo.Context) error {
		if c.Request().URL.RawPath != "" {
			values := slices.Clone(c.ParamValues())
			for i := range values {
				values[i], _ = url.PathUnescape(values[i]) // The server has refused a path that does not decode.
			}
			c.SetParamValues(values...)
		}
		return next(c)
	}
}
