package httpapi

import (
	"log/slog"
	"net"
	"net/http"
	"slices"
	"strings"

	"github.com/labstack/echo/v4"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"go.uber.org/fx"

	"github.com/threadkeep/threadkeep/internal/settings"
)

// Settings configure a role's listeners.
type Settings struct {
	Addr string `env:"HTTP_ADDR" envDefault:":8080"`
	// MetricsAddr is empty where no metrics are wanted.
	MetricsAddr     string   `env:"METRICS_ADDR"`
	CORSOrigins     []string `env:"CORS_ORIGINS"`
	MaxOpenRequests int      `env:"MAX_OPEN_REQUESTS" envDefault:"2048"`
}

// Problems lists what is wrong with the settings.
func (s Settings) Problems() (problems []string) {
	for name, addr := range map[string]string{"HTTP_ADDR": s.Addr, "METRICS_ADDR": s.MetricsAddr} {
		if _, _, err := net.SplitHostPort(addr); err != nil && addr != "" {
			problems = append(problems, name+" must be HOST:PORT or :PORT")
		}
	}
	for _, origin := range s.CORSOrigins {
		if origin != "*" && (len(settings.CheckURL("", origin, "http", "https")) > 0 || strings.Count(origin, "/") != 2) {
			problems = append(problems, "CORS_ORIGINS must be * or origins such as https://app.example.com, separated by commas alone")
		}
	}
	if s.MaxOpenRequests < 1 {
		problems = append(problems, "MAX_OPEN_REQUESTS must be at least 1")
	}
	return problems
}

// AllowsOrigin reports whether pages from the origin may call the API.
func (s Settings) AllowsOrigin(origin string) bool {
	return slices.Contains(s.CORSOrigins, origin) || slices.Contains(s.CORSOrigins, "*")
}

// Module serves what was given to [Provide] and [ProvideMounts], and the
// metrics. Put it last, so that it starts after the slices and stops before them.
var Module = fx.Module("http",
	settings.Provide[Settings](),
	fx.Provide(NewRouter, func() *Address { return &Address{} }),
	fx.Invoke(serveMetrics, serveAPI),
)

// Provide registers a constructor that returns a [Controller].
func Provide(constructor any) fx.Option {
	return fx.Provide(fx.Annotate(constructor, fx.As(new(Controller)), fx.ResultTags(`group:"controllers"`)))
}

// ProvideMounts registers a constructor that returns []Mount.
func ProvideMounts(constructor any) fx.Option {
	return fx.Provide(fx.Annotate(constructor, fx.ResultTags(`group:"mounts,flatten"`)))
}

func serveAPI(lifecycle fx.Lifecycle, log *slog.Logger, settings Settings, router *echo.Echo, address *Address) {
	serve(lifecycle, log, "HTTP_ADDR", settings.Addr, router, func(bound *net.TCPAddr) {
		address.mu.Lock()
		defer address.mu.Unlock()
		address.bound = bound
		log.Info("listening", "addr", bound.String())
	})
}

func serveMetrics(lifecycle fx.Lifecycle, log *slog.Logger, settings Settings, metrics prometheus.Gatherer) {
	if settings.MetricsAddr == "" {
		return
	}
	mux := http.NewServeMux()
	// One collector whose store is down must not hide the others.
	mux.Handle("GET /metrics", promhttp.HandlerFor(metrics, promhttp.HandlerOpts{ErrorHandling: promhttp.ContinueOnError}))
	serve(lifecycle, log, "METRICS_ADDR", settings.MetricsAddr, mux, func(bound *net.TCPAddr) {
		log.Info("serving metrics", "addr", bound.String())
	})
}
