package orchestrator

import (
	"context"
	"log/slog"
	"regexp"
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"go.uber.org/fx"

	"github.com/threadkeep/threadkeep/internal/background"
	"github.com/threadkeep/threadkeep/internal/health"
	"github.com/threadkeep/threadkeep/internal/settings"
	"github.com/threadkeep/threadkeep/internal/version"
	"github.com/threadkeep/threadkeep/services/orchestrator/data/tracing"
	"github.com/threadkeep/threadkeep/services/orchestrator/domain"
	"github.com/threadkeep/threadkeep/services/orchestrator/scores"
	"github.com/threadkeep/threadkeep/services/orchestrator/tracesweep"
)

const (
	traceFileBytes = 32 << 20
	// lastFlushTimeout is how long a shutdown waits for Langfuse.
	lastFlushTimeout = 3 * time.Second
	sweepPause       = time.Second
)

var environmentName = regexp.MustCompile(`^[a-z0-9_-]{1,40}$`)

// TraceSettings say where traces go, what they hold and how long they stay.
type TraceSettings struct {
	URL         string `env:"LANGFUSE_BASE_URL"`
	PublicKey   string `env:"LANGFUSE_PUBLIC_KEY"`
	SecretKey   string `env:"LANGFUSE_SECRET_KEY"`
	Environment string `env:"LANGFUSE_ENVIRONMENT" envDefault:"default"`
	// File takes the spans when there is no Langfuse.
	File      string          `env:"TRACE_FILE"`
	Content   tracing.Content `env:"TRACE_CONTENT" envDefault:"redacted"`
	Retention time.Duration   `env:"TRACE_RETENTION" envDefault:"720h"`
}

// Problems lists what is wrong with the settings.
func (s TraceSettings) Problems() []string {
	problems := settings.CheckURL("LANGFUSE_BASE_URL", s.URL, "http", "https")
	if named := s.URL != ""; named != (s.PublicKey != "") || named != (s.SecretKey != "") {
		problems = append(problems, "LANGFUSE_BASE_URL, LANGFUSE_PUBLIC_KEY and LANGFUSE_SECRET_KEY go together: set all three or none")
	}
	if !environmentName.MatchString(s.Environment) {
		problems = append(problems, "LANGFUSE_ENVIRONMENT must be at most 40 lower-case letters, digits, '-' or '_'")
	}
	if !slices.Contains([]tracing.Content{tracing.ContentRedacted, tracing.ContentFull, tracing.ContentNone}, s.Content) {
		problems = append(problems, "TRACE_CONTENT must be redacted, full or none")
	}
	if s.Retention < 0 {
		problems = append(problems, "TRACE_RETENTION must not be negative; 0 keeps traces for ever")
	}
	return problems
}

// traceOptions sends spans to the trace store, and deletes them from it again.
var traceOptions = fx.Options(
	settings.Provide[TraceSettings](),
	fx.Provide(fx.Private, newTraceStore),
	fx.Provide(newTraceGateway),
	health.Provide(traceChecks),
	fx.Invoke(sweepTraces, sendScores, reportProject),
)

// traceStore is nil when traces are kept nowhere.
type traceStore interface {
	tracing.Sink
	domain.ITraceStoreGateway
}

func newTraceStore(s TraceSettings) traceStore {
	switch {
	case s.URL != "":
		return tracing.NewLangfuse(s.URL, s.PublicKey, s.SecretKey)
	case s.File != "":
		return tracing.NewFile(s.File, traceFileBytes)
	default:
		return nil
	}
}

func newTraceGateway(lifecycle fx.Lifecycle, s TraceSettings, store traceStore, registry prometheus.Registerer, log *slog.Logger) domain.ITraceGateway {
	buffer := tracing.NewBuffer(store, tracing.Encoder{Content: s.Content, Environment: s.Environment, Release: version.String()}, registry)
	if store == nil {
		return domain.NoTraces{}
	}
	// Hooks stop in reverse, so this runs after the turns and the loop below have ended.
	lifecycle.Append(fx.StopHook(func(ctx context.Context) {
		ctx, cancel := context.WithTimeout(ctx, lastFlushTimeout)
		defer cancel()
		if err := buffer.Flush(ctx); err != nil {
			log.WarnContext(ctx, "the last spans were lost", "error", err)
		}
	}))
	background.Loop(lifecycle, log, "export spans", tracing.FlushPause, buffer.Flush)
	return tracing.NewGateway(buffer)
}

// sweepTraces runs even without a store, because an erasure waits for its word.
func sweepTraces(lifecycle fx.Lifecycle, s TraceSettings, store traceStore, removals domain.IRemovalGateway, log *slog.Logger) {
	var sweeper *tracesweep.Sweeper
	switch store.(type) {
	case nil:
		sweeper = tracesweep.New(removals, domain.NoTraces{}, "Langfuse is not configured.")
	case *tracing.File:
		sweeper = tracesweep.New(removals, store, "Langfuse is not configured. The spans were removed from the trace file.")
	default:
		sweeper = tracesweep.New(removals, store,
			"Raw batches stay until Langfuse's bucket expires them, and text recalled into other chats until those traces expire.")
	}
	background.Loop(lifecycle, log, "delete the traces of removed data", sweepPause, sweeper.SweepRemoved)
	if store != nil && s.Retention > 0 {
		background.Loop(lifecycle, log, "delete old traces", min(tracesweep.RetentionPeriod(s.Retention), time.Minute),
			func(ctx context.Context) error { return sweeper.Expire(ctx, s.Retention) })
	}
}

// sendScores runs even without Langfuse, to empty the queue.
func sendScores(lifecycle fx.Lifecycle, s TraceSettings, store traceStore, queue domain.IScoreQueueGateway, messages domain.IMessageGateway, log *slog.Logger) {
	sender := scores.Sender{Queue: queue, Messages: messages}
	if langfuse, ok := store.(*tracing.Langfuse); ok {
		sender.Store = tracing.Scores{Langfuse: langfuse, Content: s.Content, Environment: s.Environment}
	}
	background.Loop(lifecycle, log, "send feedback to Langfuse", sweepPause, sender.SendDue)
}

// reportProject tells the chat role which Langfuse project its links to traces are to open.
func reportProject(lifecycle fx.Lifecycle, store traceStore, links domain.ITraceLinkGateway, log *slog.Logger) {
	langfuse, ok := store.(*tracing.Langfuse)
	if !ok {
		return
	}
	reported := false
	background.Loop(lifecycle, log, "ask Langfuse for its project", sweepPause, func(ctx context.Context) error {
		if reported {
			return nil
		}
		project, err := langfuse.Project(ctx)
		if err != nil {
			return err
		}
		err = links.SetTraceProject(ctx, project)
		reported = err == nil
		return err
	})
}

func traceChecks(store traceStore) []health.Check {
	langfuse, ok := store.(*tracing.Langfuse)
	if !ok {
		return nil
	}
	return []health.Check{{
		Name:   "Langfuse",
		Remedy: "Check that Langfuse 4 is up at LANGFUSE_BASE_URL, and that LANGFUSE_PUBLIC_KEY and LANGFUSE_SECRET_KEY are its project's.",
		Run:    langfuse.Check,
	}}
}
