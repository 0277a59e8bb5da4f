// Package encoder runs BERT-style text encoders in process on ONNX Runtime.
// Embedding models and rerankers are both built on it.
package encoder

import (
	"errors"
	"fmt"
	"path/filepath"
	"runtime"
	"slices"
	"sync"

	ort "github.com/yalue/onnxruntime_go"
)

// ErrClosed is returned by a model that has been closed.
var ErrClosed = errors.New("the model is closed")

// Model is a loaded ONNX graph. It is safe for concurrent use.
//
// Each call runs one text on the caller's own thread. There is no thread pool
// to spin while idle, and no batch for a query to wait behind. Batches would
// also make an int8 model's output depend on the other texts in the batch,
// because they share one quantisation scale.
type Model struct {
	mu      sync.RWMutex
	session *ort.DynamicAdvancedSession
	inputs  []string
}

// Output is the first output of a graph: Rows vectors of Width numbers. An
// embedding model gives one row for each token, and a reranker a single number.
type Output struct {
	Rows, Width int
	Values      []float32
}

// Row returns the i-th vector.
func (o Output) Row(i int) []float32 {
	return o.Values[i*o.Width : (i+1)*o.Width]
}

// Load reads an ONNX file, or a BERT's model.safetensors. library is the path of ONNX Runtime's shared
// library, or empty to leave the search to the system's loader. A process loads
// the library once, so only the first path that works is used.
func Load(library, path string) (*Model, error) {
	if err := loadRuntime(library); err != nil {
		return nil, err
	}
	options, err := ort.NewSessionOptions()
	if err != nil {
		return nil, fmt.Errorf("configure ONNX Runtime: %w", err)
	}
	defer destroy(options)
	// Memory patterns are kept per input length, and texts have every length.
	err = errors.Join(options.SetIntraOpNumThreads(1), options.SetInterOpNumThreads(1), options.SetMemPattern(false))
	if err != nil {
		return nil, fmt.Errorf("configure ONNX Runtime: %w", err)
	}

	if filepath.Base(path) == weightsFile {
		session, err := weightsSession(filepath.Dir(path), options)
		if err != nil {
			return nil, fmt.Errorf("load %s: %w", path, err)
		}
		return &Model{session: session, inputs: []string{inputIDs}}, nil
	}
	inputs, output, err := signature(path)
	if err != nil {
		return nil, fmt.Errorf("read %s: %w", path, err)
	}
	session, err := ort.NewDynamicAdvancedSession(path, inputs, []string{output}, options)
	if err != nil {
		return nil, fmt.Errorf("load %s: %w", path, err)
	}
	return &Model{session: session, inputs: inputs}, nil
}

func weightsSession(dir string, options *ort.SessionOptions) (*ort.DynamicAdvancedSession, error) {
	graph, err := bertGraph(dir)
	if err != nil {
		return nil, err
	}
	if err := options.AddSessionConfigEntry("session.model_external_initializers_file_folder_path", dir); err != nil {
		return nil, err
	}
	return ort.NewDynamicAdvancedSessionWithONNXData(graph, []string{inputIDs}, []string{hiddenStates}, options)
}

// Run encodes one sequence.
func (m *Model) Run(sequence Sequence) (Output, error) {
	m.mu.RLock()
	defer m.mu.RUnlock()
	if m.session == nil {
		return Output{}, ErrClosed
	}

	inputs := make([]ort.Value, len(m.inputs))
	for i, name := range m.inputs {
		tensor, err := ort.NewTensor(ort.NewShape(1, int64(len(sequence.IDs))), sequence.input(name))
		if err != nil {
			return Output{}, fmt.Errorf("prepare %s: %w", name, err)
		}
		defer destroy(tensor)
		inputs[i] = tensor
	}
	outputs := make([]ort.Value, 1)
	if err := m.session.Run(inputs, outputs); err != nil {
		return Output{}, fmt.Errorf("run the model: %w", err)
	}
	defer destroy(outputs[0])

	tensor, ok := outputs[0].(*ort.Tensor[float32])
	if !ok || len(tensor.GetData()) == 0 {
		return Output{}, errors.New("the model's first output is not a tensor of float32")
	}
	shape, values := tensor.GetShape(), slices.Clone(tensor.GetData())
	width := int(shape[len(shape)-1])
	return Output{Rows: len(values) / width, Width: width, Values: values}, nil
}

// Close waits for running calls and frees the model.
func (m *Model) Close() error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.session == nil {
		return nil
	}
	session := m.session
	m.session = nil
	return session.Destroy()
}

// signature names the inputs that the graph takes, and its first output.
func signature(path string) (inputs []string, output string, err error) {
	options, err := ort.NewSessionOptions()
	if err != nil {
		return nil, "", err
	}
	defer destroy(options)
	// The names can only be had from a session; this one need not be a fast one.
	err = errors.Join(options.SetIntraOpNumThreads(1), options.SetGraphOptimizationLevel(ort.GraphOptimizationLevelDisableAll),
		options.AddSessionConfigEntry("session.disable_prepacking", "1"))
	if err != nil {
		return nil, "", err
	}
	ins, outs, err := ort.GetInputOutputInfoWithOptions(path, options)
	if err != nil {
		return nil, "", err
	}
	if len(outs) == 0 {
		return nil, "", errors.New("the graph has no output")
	}
	for _, in := range ins {
		if in.Name != inputIDs && in.Name != attentionMask && in.Name != tokenTypes {
			return nil, "", fmt.Errorf("not a text encoder: it takes the input %q", in.Name)
		}
		inputs = append(inputs, in.Name)
	}
	return inputs, outs[0].Name, nil
}

var runtimeMu sync.Mutex

func loadRuntime(library string) error {
	runtimeMu.Lock()
	defer runtimeMu.Unlock()
	if ort.IsInitialized() {
		return nil
	}
	if library == "" {
		library = "libonnxruntime.so"
		if runtime.GOOS == "darwin" {
			library = "libonnxruntime.dylib"
		}
	}
	ort.SetSharedLibraryPath(library)
	if err := ort.InitializeEnvironment(ort.WithLogLevelError()); err != nil {
		return fmt.Errorf("load ONNX Runtime 1.24 or later (set ONNXRUNTIME_LIBRARY to its shared library): %w", err)
	}
	return ort.DisableTelemetry()
}

// destroy frees a native object. That fails only if it was freed before.
func destroy(object interface{ Destroy() error }) {
	_ = object.Destroy()
}
