// Command fetchmodel downloads the embedding model into MODEL_DIR, so that an image or an offline
// host starts without a download.
package main

import (
	"context"
	"fmt"
	"os"

	"github.com/threadkeep/threadkeep/internal/settings"
	"github.com/threadkeep/threadkeep/services/memory/data/embedding"
)

func main() {
	model, err := settings.Load[embedding.Settings](settings.FromProcess())
	if err == nil {
		err = embedding.Fetch(context.Background(), model)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}
