package encoder

import (
	"fmt"
	"os"
	"path/filepath"
)

// Dir is the folder of the named model under root, which defaults to
// threadkeep/models in the user's cache folder. An absolute name is the folder.
func Dir(root, name string) (string, error) {
	if filepath.IsAbs(name) {
		return name, nil
	}
	if root == "" {
		cache, err := os.UserCacheDir()
		if err != nil {
			return "", fmt.Errorf("set MODEL_DIR, as there is no cache folder: %w", err)
		}
		root = filepath.Join(cache, "threadkeep", "models")
	}
	return filepath.Join(root, filepath.FromSlash(name)), nil
}

// Files finds the tokenizer and the graph, or else the weights, in a model's folder.
func Files(dir string) (tokenizer, graph string, err error) {
	for _, name := range []string{"model.onnx", "onnx/model.onnx", weightsFile} {
		graph = filepath.Join(dir, filepath.FromSlash(name))
		if _, err := os.Stat(graph); err == nil {
			return filepath.Join(dir, "tokenizer.json"), graph, nil
		}
	}
	return "", "", fmt.Errorf("put tokenizer.json and model.onnx in %s", dir)
}
