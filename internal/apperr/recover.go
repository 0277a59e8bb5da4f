package apperr

import (
	"fmt"
	"runtime/debug"
)

// Recover, when deferred, turns a panic into an error. It is for work that runs
// outside a request's goroutine, where a panic would end the process.
func Recover(err *error) {
	if cause := recover(); cause != nil {
		*err = fmt.Errorf("panic: %v\n%s", cause, debug.Stack())
	}
}
