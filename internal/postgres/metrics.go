package postgres

import (
	"errors"

	"github.com/prometheus/client_golang/prometheus"
)

// RegisterMetrics exports the pool's figures under the label pool=name.
func (db *DB) RegisterMetrics(registry prometheus.Registerer, name string) error {
	options := func(metric, help string) prometheus.Opts {
		return prometheus.Opts{Name: "threadkeep_db_pool_" + metric, Help: help, ConstLabels: prometheus.Labels{"pool": name}}
	}
	return errors.Join(
		registry.Register(prometheus.NewGaugeFunc(
			prometheus.GaugeOpts(options("connections_in_use", "Connections that are running a query.")),
			func() float64 { return float64(db.pool.Stat().AcquiredConns()) })),
		registry.Register(prometheus.NewGaugeFunc(
			prometheus.GaugeOpts(options("connections_max", "The most connections that the pool opens.")),
			func() float64 { return float64(db.pool.Stat().MaxConns()) })),
		registry.Register(prometheus.NewCounterFunc(
			prometheus.CounterOpts(options("acquires_total", "Transactions and single queries.")),
			func() float64 { return float64(db.pool.Stat().AcquireCount()) })),
		registry.Register(prometheus.NewCounterFunc(
			prometheus.CounterOpts(options("wait_seconds_total", "Time spent waiting for a free connection.")),
			func() float64 { return db.pool.Stat().EmptyAcquireWaitTime().Seconds() })),
	)
}
