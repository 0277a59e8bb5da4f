package apperr

import (
	"context"
	"errors"
	"io"
	"net"
	"slices"
	"strings"
)

// outageStates are the SQLSTATE classes and codes that a later retry can get past.
var outageStates = []string{
	"08",    // connection lost
	"28",    // login refused
	"40",    // deadlock or serialization failure
	"53",    // out of connections, memory or disk
	"57",    // shutting down, starting up or timed out
	"25006", // read-only, as during a failover
	"3D000", // no such database
	"3F000", // no such schema
	"42P01", // no such table: not migrated yet
	"55P03", // lock timeout
}

// The drivers' errors are matched by their methods, so that domain code can
// import this package without importing a driver.
type (
	sqlError interface {
		error
		SQLState() string
	}
	connectionError interface {
		error
		SafeToRetry() bool
	}
)

// isOutage reports whether err comes from a dependency that is down or slow.
func isOutage(err error) bool {
	if sql, ok := errors.AsType[sqlError](err); ok {
		return slices.ContainsFunc(outageStates, func(state string) bool {
			return strings.HasPrefix(sql.SQLState(), state)
		})
	}
	_, network := errors.AsType[net.Error](err)
	_, connection := errors.AsType[connectionError](err)
	return network || connection ||
		errors.Is(err, context.Canceled) || errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF)
}
