package apperr

import (
	"fmt"
	"runtime/debug"
)

// Recover turns a panic into an error when it is deferred. It is for work that runs
// outside a request's goroutine, where a panic would end the process.
func Recover(err *error) {
	if cause := recover(); cause != nil {
		*err = fmt.Errorf("panic: %v\n%s", cause, debug.Stack())
	}
}
