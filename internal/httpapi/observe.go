package httpapi

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"regexp"
	"runtime/debug"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/labstack/echo/v4"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/threadkeep/threadkeep/internal/apperr"
	"github.com/threadkeep/threadkeep/internal/logging"
)

// statusClientLeft is nginx's status for a request that its client gave up on.
const statusClientLeft = 499

// A caller's own request id is kept only if it is safe to put in a log and a header.
var plainRequestID = regexp.MustCompile(`^[A-Za-z0-9._-]{1,64}$`)

// outcome carries a handler's unmasked error out to the log.
type outcome struct{ failure atomic.Pointer[error] }

type outcomeKey struct{}

// observer gives each request an id, a log line and its metrics. It logs the
// route's pattern and never the URL or body, which hold users' ids and text.
type observer struct {
	log      *slog.Logger
	requests *prometheus.CounterVec
	latency  *prometheus.HistogramVec
}

func newObserver(log *slog.Logger, registry prometheus.Registerer) observer {
	metrics := promauto.With(registry)
	return observer{
		log: log,
		requests: metrics.NewCounterVec(prometheus.CounterOpts{
			Name: "threadkeep_http_requests_total",
			Help: "Requests answered.",
		}, []string{"method", "route", "status"}),
		latency: metrics.NewHistogramVec(prometheus.HistogramOpts{
			Name:    "threadkeep_http_request_duration_seconds",
			Help:    "Time until the end of the reply.",
			Buckets: []float64{.001, .0025, .005, .01, .025, .05, .1, .25, .5, 1, 2.5, 10, 60},
		}, []string{"method", "route"}),
	}
}

func (o observer) middleware(next echo.HandlerFunc) echo.HandlerFunc {
	return func(c echo.Context) error {
		started := time.Now()
		id := c.Request().Header.Get(echo.HeaderXRequestID)
		if !plainRequestID.MatchString(id) {
			id = rand.Text()
		}
		c.Response().Header().Set(echo.HeaderXRequestID, id)
		c.Response().Header().Set(echo.HeaderXContentTypeOptions, "nosniff")

		var result outcome
		ctx := context.WithValue(logging.WithRequestID(c.Request().Context(), id), outcomeKey{}, &result)
		c.SetRequest(c.Request().WithContext(ctx))
		// Deferred, so that a reply that is aborted on purpose is recorded too.
		defer func() { o.record(ctx, c, &result, time.Since(started)) }()
		if err := recovering(next, c); err != nil {
			c.Error(err)
		}
		return nil
	}
}

func (o observer) record(ctx context.Context, c echo.Context, result *outcome, took time.Duration) {
	method, route, status := c.Request().Method, cmp.Or(c.Path(), "unknown"), c.Response().Status
	if status >= http.StatusInternalServerError && errors.Is(ctx.Err(), context.Canceled) {
		status = statusClientLeft
	}
	if !knownMethods[method] {
		method = "OTHER"
	}
	o.requests.WithLabelValues(method, route, strconv.Itoa(status)).Inc()
	o.latency.WithLabelValues(method, route).Observe(took.Seconds())

	level := slog.LevelInfo
	if route == "/healthz" || route == "/readyz" || strings.HasPrefix(route, "/internal/") {
		level = slog.LevelDebug
	}
	attrs := []slog.Attr{
		slog.String("method", method), slog.String("route", route),
		slog.Int("status", status), slog.Float64("ms", float64(took.Microseconds())/1000),
	}
	if failure := result.failure.Load(); failure != nil {
		safe := apperr.From(*failure)
		attrs = append(attrs, slog.String("code", safe.Code))
		// A 4xx message may quote the request.
		if safe.Kind >= apperr.Internal && status != statusClientLeft {
			level = slog.LevelError
			attrs = append(attrs, slog.String("error", (*failure).Error()))
		}
	}
	o.log.LogAttrs(ctx, level, "request", attrs...)
}

// knownMethods keeps invented methods from growing the metrics without bound.
var knownMethods = map[string]bool{
	http.MethodGet: true, http.MethodHead: true, http.MethodPost: true, http.MethodPut: true,
	http.MethodPatch: true, http.MethodDelete: true, http.MethodOptions: true,
}

func recovering(next echo.HandlerFunc, c echo.Context) (err error) {
	defer func() {
		cause := recover()
		if abort, ok := cause.(error); ok && errors.Is(abort, http.ErrAbortHandler) {
			panic(cause)
		}
		if cause != nil {
			err = fmt.Errorf("panic: %v\n%s", cause, debug.Stack())
		}
	}()
	return next(c)
}
