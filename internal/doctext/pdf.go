package doctext

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/klippa-app/go-pdfium"
	pdferrors "github.com/klippa-app/go-pdfium/errors"
	"github.com/klippa-app/go-pdfium/requests"
	"github.com/klippa-app/go-pdfium/webassembly"
	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/api"
	"github.com/tetratelabs/wazero/experimental"
)

// What one PDF may take, and how many are read at once.
const (
	// Each page that has been read earns pageTime more, up to maxPDFTime in all.
	pdfTime, pageTime, maxPDFTime = 10 * time.Second, 200 * time.Millisecond, time.Minute
	pdfMemoryPages                = 256 << 20 / (64 << 10)
	pdfReaders                    = 2
)

// pdfPool runs PDFium, Chrome's reader, as WebAssembly: it sees no file and no network, and can be stopped at any point.
var pdfPool = sync.OnceValues(func() (pdfium.Pool, error) {
	runtime := wazero.NewRuntimeConfig().WithCoreFeatures(api.CoreFeaturesV2 | experimental.CoreFeaturesExceptionHandling).
		WithMemoryLimitPages(pdfMemoryPages).WithCloseOnContextDone(true)
	// Compiling takes seconds. Where there is no folder to keep the result in, each process does it once.
	if dir, err := os.UserCacheDir(); err == nil {
		if cache, err := wazero.NewCompilationCacheWithDir(filepath.Join(dir, "threadkeep", "pdfium")); err == nil {
			if pool, err := openPDFPool(runtime.WithCompilationCache(cache)); err == nil {
				return pool, nil
			}
		}
	}
	return openPDFPool(runtime)
})

func openPDFPool(runtime wazero.RuntimeConfig) (pdfium.Pool, error) {
	return webassembly.Init(webassembly.Config{
		MaxTotal: pdfReaders, FSConfig: wazero.NewFSConfig(), Stdout: io.Discard, Stderr: io.Discard,
		RuntimeConfig: runtime,
	})
}

func readPDF(ctx context.Context, file io.Reader) (string, error) {
	pool, err := pdfPool()
	if err != nil {
		return "", err
	}
	reader, err := pool.GetInstanceWithContext(ctx)
	if err != nil {
		return "", errors.Join(ctx.Err(), err)
	}
	kill := sync.OnceFunc(func() { _ = reader.Kill() }) // It fails only if the reader has stopped by itself.
	defer kill()
	content, err := io.ReadAll(file)
	if err != nil {
		return "", err
	}
	limited, cancel := context.WithTimeout(ctx, maxPDFTime)
	defer cancel()
	context.AfterFunc(limited, kill)
	due, timer := time.Now().Add(pdfTime), time.AfterFunc(pdfTime, cancel)
	defer timer.Stop()
	pageRead := func() {
		due = due.Add(pageTime)
		timer.Reset(time.Until(due))
	}

	switch text, err := pagesOf(reader, content, pageRead); {
	case err == nil, errors.Is(err, ErrTooLarge):
		return text, err
	case ctx.Err() != nil:
		return "", ctx.Err()
	case limited.Err() != nil:
		return "", ErrNoText.Saying("The PDF has no text that can be read in time. Split it, or send its text.")
	case errors.Is(err, pdferrors.ErrPassword), errors.Is(err, pdferrors.ErrSecurity):
		return "", ErrNoText.Saying("The PDF has no text that can be read: it is encrypted. Save it without a password.")
	default:
		return "", ErrNoText.Saying("The PDF has no text that can be read: it is damaged, or needs too much memory.").Wrap(err)
	}
}

// pdfMarks rewrites PDFium's line ends, and drops its mark for a hyphen at the end of a line.
var pdfMarks = strings.NewReplacer("\r\n", "\n", PageBreak, "\n", "\x02", "", "\ufffe", "")

func pagesOf(reader pdfium.Pdfium, content []byte, pageRead func()) (string, error) {
	opened, err := reader.OpenDocument(&requests.OpenDocument{File: &content})
	if err != nil {
		return "", err
	}
	count, err := reader.FPDF_GetPageCount(&requests.FPDF_GetPageCount{Document: opened.Document})
	if err != nil {
		return "", err
	}
	var text strings.Builder
	for i := range count.PageCount {
		at := requests.Page{ByIndex: &requests.PageByIndex{Document: opened.Document, Index: i}}
		// What was filled into a form, or typed over a page, is no part of its text until it is flattened.
		if _, err := reader.FPDFPage_Flatten(&requests.FPDFPage_Flatten{Page: at}); err != nil {
			return "", err
		}
		page, err := reader.GetPageText(&requests.GetPageText{Page: at})
		if err != nil {
			return "", err
		}
		if pageRead(); i > 0 {
			text.WriteString(PageBreak)
		}
		if text.WriteString(pdfMarks.Replace(page.Text)); text.Len() > MaxBytes {
			return "", ErrTooLarge
		}
	}
	return text.String(), nil
}
