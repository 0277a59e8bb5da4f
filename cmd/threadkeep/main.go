// Threadkeep is the chat store and long-term memory of an agent platform.
// Run `threadkeep help` for its commands.
package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/threadkeep/threadkeep/cmd/threadkeep/internal/command"
	"github.com/threadkeep/threadkeep/internal/settings"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	// After the first signal, a second one ends the process at once.
	context.AfterFunc(ctx, stop)

	if err := command.Root(settings.FromProcess()).ExecuteContext(ctx); err != nil {
		fmt.Fprintln(os.Stderr, "threadkeep:", err)
		os.Exit(1)
	}
}
