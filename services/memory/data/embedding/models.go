package embedding

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/threadkeep/threadkeep/services/memory/data/encoder"
)

// The local models that are downloaded on first use.
const (
	// MiniLM gives the same vectors as sentence-transformers.
	MiniLM = "Xenova/all-MiniLM-L6-v2"
	// MiniLMInt8 is its quantised build: smaller and faster, and a little less exact.
	MiniLMInt8 = MiniLM + ":int8"
	// Multilingual matches meaning across some fifty languages.
	Multilingual = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
)

// release is a model that may be downloaded, because its files are pinned.
type release struct {
	repository, revision string
	tokenizer, graph     pinnedFile
	// others lists what else the graph needs.
	others []pinnedFile
}

// pinnedFile is a path in a repository and what must be found there.
type pinnedFile struct {
	path   string
	bytes  int64
	sha256 string
}

// catalog holds the models that are downloaded on first use. Stored vectors
// carry these names, so an entry's files must never change.
var catalog = map[string]release{
	MiniLMInt8: miniLM(pinnedFile{
		"onnx/model_quantized.onnx", 22972370, "afdb6f1a0e45b715d0bb9b11772f032c399babd23bfc31fed1c170afc848bdb1",
	}),
	MiniLM: miniLM(pinnedFile{
		"onnx/model.onnx", 90387606, "759c3cd2b7fe7e93933ad23c4c9181b7396442a2ed746ec7c1d46192c469c46e",
	}),
	Multilingual: {
		repository: Multilingual,
		revision:   "e8f8c211226b894fcb81acc59f3b34ba3efd5f42",
		tokenizer:  pinnedFile{"tokenizer.json", 9081518, "2c3387be76557bd40970cec13153b3bbf80407865484b209e655e5e4729076b8"},
		graph:      pinnedFile{"model.safetensors", 470641600, "eaa086f0ffee582aeb45b36e34cdd1fe2d6de2bef61f8a559a1bbc9bd955917b"},
		others:     []pinnedFile{{"config.json", 645, "6300193cb75e01cf80c96decef7187dfb33094d97cc1490b7ead6ff134476e4e"}},
	},
}

func miniLM(graph pinnedFile) release {
	return release{
		repository: MiniLM,
		revision:   "751bff37182d3f1213fa05d7196b954e230abad9",
		tokenizer:  pinnedFile{"tokenizer.json", 711661, "da0e79933b9ed51798a3ae27893d3c5fa4a201126cef75586296df9b4d2c62a0"},
		graph:      graph,
	}
}

// folder is a model on disk, and how it is meant to be used.
type folder struct {
	tokenizer, graph            string
	queryPrompt, documentPrompt string
	// firstTokenOnly takes the first token's vector, not the mean of all.
	firstTokenOnly bool
}

// locate finds the model's files, downloading those of a catalog model.
func locate(ctx context.Context, settings Settings) (folder, error) {
	name := settings.model()
	pinned, ok := catalog[name]
	if ok {
		name = pinned.repository
	}
	dir, err := encoder.Dir(settings.ModelDir, name)
	if err != nil {
		return folder{}, err
	}
	if !ok {
		return readFolder(dir)
	}

	source := fmt.Sprintf("%s/%s/resolve/%s/",
		strings.TrimRight(cmp.Or(settings.HubURL, "https://huggingface.co"), "/"), pinned.repository, pinned.revision)
	for _, file := range append([]pinnedFile{pinned.tokenizer, pinned.graph}, pinned.others...) {
		if err := file.ensure(ctx, source, dir); err != nil {
			return folder{}, err
		}
	}
	return folder{tokenizer: filepath.Join(dir, pinned.tokenizer.path), graph: filepath.Join(dir, pinned.graph.path)}, nil
}

// readFolder reads a model of the operator's own, as sentence-transformers saves it.
func readFolder(dir string) (folder, error) {
	tokenizer, graph, err := encoder.Files(dir)
	if err != nil {
		return folder{}, fmt.Errorf("%w (only %s are downloaded)", err, strings.Join(slices.Sorted(maps.Keys(catalog)), ", "))
	}
	var pooling struct {
		FirstToken bool   `json:"pooling_mode_cls_token"`
		Mode       string `json:"pooling_mode"`
	}
	var usage struct {
		Prompts struct{ Query, Document, Passage string }
	}
	err = errors.Join(
		readOptionalJSON(filepath.Join(dir, "1_Pooling", "config.json"), &pooling),
		readOptionalJSON(filepath.Join(dir, "config_sentence_transformers.json"), &usage),
	)
	return folder{
		tokenizer:      tokenizer,
		graph:          graph,
		queryPrompt:    usage.Prompts.Query,
		documentPrompt: cmp.Or(usage.Prompts.Document, usage.Prompts.Passage),
		firstTokenOnly: pooling.FirstToken || pooling.Mode == "cls",
	}, err
}

func readOptionalJSON(path string, into any) error {
	data, err := os.ReadFile(path) //nolint:gosec // The operator names the model's folder.
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err == nil {
		err = json.Unmarshal(data, into)
	}
	if err != nil {
		return fmt.Errorf("read %s: %w", path, err)
	}
	return nil
}
