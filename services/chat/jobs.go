package chat

import (
	"context"
	"crypto/rand"
	"log/slog"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"go.uber.org/fx"

	"github.com/threadkeep/threadkeep/internal/background"
	"github.com/threadkeep/threadkeep/services/chat/archive"
	"github.com/threadkeep/threadkeep/services/chat/chats"
	"github.com/threadkeep/threadkeep/services/chat/data/chatsql"
	"github.com/threadkeep/threadkeep/services/chat/data/feedstore"
	"github.com/threadkeep/threadkeep/services/chat/domain"
	"github.com/threadkeep/threadkeep/services/chat/erasure"
	"github.com/threadkeep/threadkeep/services/chat/leases"
	"github.com/threadkeep/threadkeep/services/chat/live"
)

const (
	reconnectPause = time.Second
	cleanupPause   = 500 * time.Millisecond
	watchPause     = time.Second
	upkeepPause    = time.Minute
	// archivePeriod is the longest time between two runs of the archive job.
	archivePeriod = time.Hour
	// settlingTime keeps an import of old chats in the database while it is indexed and looked at.
	settlingTime = 24 * time.Hour
)

// jobs is the slice's background work. Only archiving needs a lease: replicas
// share the rest row by row, or find it done.
type jobs struct {
	fx.In

	Lifecycle  fx.Lifecycle
	Log        *slog.Logger
	Registry   prometheus.Registerer
	Settings   Settings
	Partitions *chatsql.Partitions
	Signals    *feedstore.SignalGateway
	Leases     *leases.Service
	JobLeases  domain.IJobLeaseGateway
	Archiver   *archive.Archiver
	Eraser     *erasure.Eraser
	Queue      domain.IJobGateway
	Hub        *live.Hub
	Steps      domain.ILiveGateway
	Links      *chats.TraceLinks
}

func runJobs(j jobs) {
	metrics := promauto.With(j.Registry)
	failures := metrics.NewCounterVec(prometheus.CounterOpts{
		Name: "threadkeep_chat_job_failures_total",
		Help: "Rounds of the chat store's background jobs that failed.",
	}, []string{"task"})
	archived := metrics.NewCounter(prometheus.CounterOpts{
		Name: "threadkeep_archived_chats_total",
		Help: "Chats that the scheduled job has moved to the archive.",
	})
	loop := func(name string, pause time.Duration, step func(context.Context) error) {
		failed := failures.WithLabelValues(name)
		background.Loop(j.Lifecycle, j.Log, name, pause, func(ctx context.Context) error {
			err := step(ctx)
			if err != nil {
				failed.Inc()
			}
			return err
		})
	}

	loop("send_signals", reconnectPause, j.Signals.Send)
	loop("receive_signals", reconnectPause, j.Signals.Listen)
	loop("upkeep", upkeepPause, j.Partitions.Upkeep)
	loop("drop_consolidations", upkeepPause, j.Queue.DropOldConsolidations)
	loop("close_lost_turns", watchPause, j.Leases.CloseLostTurns)
	loop("read_trace_project", watchPause, j.Links.Refresh)
	loop("wake_streams", reconnectPause, j.Hub.Run)
	loop("drop_turn_steps", 2*watchPause, j.Steps.DropFinishedSteps)
	loop("erase", cleanupPause, j.Eraser.Advance)
	loop("sweep", cleanupPause, j.Archiver.Sweep)
	if j.Settings.ArchiveURL == "" || j.Settings.ArchiveAfter == 0 {
		return
	}
	period := min(archivePeriod, max(j.Settings.ArchiveAfter, time.Second))
	loop("archive", min(period, upkeepPause), func(ctx context.Context) error {
		// Never released, so that no replica runs the job again within the period.
		if due, err := j.JobLeases.AcquireJob(ctx, domain.JobLease{Name: "archive", Holder: rand.Text(), TTL: period}); !due {
			return err
		}
		report, err := j.Archiver.Run(ctx, archive.Request{IdleFor: j.Settings.ArchiveAfter, StoredFor: min(j.Settings.ArchiveAfter, settlingTime)})
		if archived.Add(float64(report.Chats)); report != (archive.Report{}) {
			j.Log.InfoContext(ctx, "archived idle chats",
				"chats", report.Chats, "skipped", report.Skipped, "failed", report.Failed, "freedBytes", report.FreedBytes)
		}
		return err
	})
}
