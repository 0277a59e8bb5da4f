package encoder

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
)

// weightsFile is the name under which Hugging Face publishes a model's weights.
const weightsFile = "model.safetensors"

// bertConfig is the part of config.json that shapes the graph.
type bertConfig struct {
	Type       string  `json:"model_type"`
	Activation string  `json:"hidden_act"`
	Layers     int     `json:"num_hidden_layers"`
	Heads      int64   `json:"num_attention_heads"`
	Width      int64   `json:"hidden_size"`
	Epsilon    float32 `json:"layer_norm_eps"`
}

// storedTensor is an entry in the header of a safetensors file.
type storedTensor struct {
	Type    string   `json:"dtype"`
	Shape   []int64  `json:"shape"`
	Offsets [2]int64 `json:"data_offsets"`
}

// bertGraph returns the ONNX graph of the BERT model in a folder. It holds no weights, but says where each lies
// in the safetensors file. ONNX Runtime then maps that file, so most of a large vocabulary is never read.
func bertGraph(dir string) ([]byte, error) {
	var config bertConfig
	data, err := os.ReadFile(filepath.Join(dir, "config.json")) //nolint:gosec // The operator names the model's folder.
	if err == nil {
		err = json.Unmarshal(data, &config)
	}
	if err != nil {
		return nil, fmt.Errorf("read config.json: %w", err)
	}
	if config.Type != "bert" || config.Activation != "gelu" || config.Heads < 1 {
		return nil, errors.New("only BERT runs from safetensors; export this model to model.onnx")
	}
	g := &graphBuilder{}
	if g.stored, g.dataStart, err = readHeader(filepath.Join(dir, weightsFile)); err != nil {
		return nil, err
	}
	b := bert{g, config}
	hidden := b.embeddings()
	for layer := 0; layer < config.Layers && g.err == nil; layer++ {
		hidden = b.layer(hidden, fmt.Sprintf("encoder.layer.%d.", layer))
	}
	return g.model(hidden), g.err
}

// readHeader returns the tensors by name, and where their data starts in the file.
func readHeader(path string) (tensors map[string]storedTensor, dataStart int64, err error) {
	file, err := os.Open(path) //nolint:gosec // The operator names the model's folder.
	if err != nil {
		return nil, 0, err
	}
	defer func() { _ = file.Close() }()
	var size int64
	if err := binary.Read(file, binary.LittleEndian, &size); err != nil {
		return nil, 0, err
	}
	err = json.NewDecoder(io.LimitReader(file, size)).Decode(&tensors)
	return tensors, int64(binary.Size(size)) + size, err
}

// bert adds BERT's operations to a graph. A value has one row for each token of the one text.
type bert struct {
	*graphBuilder
	bertConfig
}

func (b bert) embeddings() string {
	ids := b.node("Reshape", []string{inputIDs, b.integers(-1)})
	words := b.node("Gather", []string{b.weight("embeddings.word_embeddings.weight"), ids})
	positions := b.node("Slice", []string{b.weight("embeddings.position_embeddings.weight"), b.integers(0), b.node("Shape", []string{ids})})
	types := b.node("Gather", []string{b.weight("embeddings.token_type_embeddings.weight"), b.integers(0)})
	return b.addAndNorm(b.node("Add", []string{words, types}), positions, "embeddings.")
}

func (b bert) layer(hidden, name string) string {
	// The orders turn tokens × heads × width into heads × tokens × width, and for keys heads × width × tokens.
	heads := func(part string, order ...int64) string {
		split := b.node("Reshape", []string{b.dense(hidden, name+"attention.self."+part), b.integers(0, b.Heads, -1)})
		return b.node("Transpose", []string{split}, integersAttribute("perm", order...))
	}
	scores := b.node("MatMul", []string{heads("query", 1, 0, 2), heads("key", 1, 2, 0)})
	scale := b.node("Sqrt", []string{b.node("Constant", nil, floatAttribute("value_float", float32(b.Width/b.Heads)))})
	attention := b.node("Softmax", []string{b.node("Div", []string{scores, scale})})
	mixed := b.node("Transpose", []string{b.node("MatMul", []string{attention, heads("value", 1, 0, 2)})}, integersAttribute("perm", 1, 0, 2))
	joined := b.node("Reshape", []string{mixed, b.integers(0, -1)})
	hidden = b.addAndNorm(b.dense(joined, name+"attention.output.dense"), hidden, name+"attention.output.")

	inner := b.node("Gelu", []string{b.dense(hidden, name+"intermediate.dense")})
	return b.addAndNorm(b.dense(inner, name+"output.dense"), hidden, name+"output.")
}

func (b bert) dense(in, name string) string {
	return b.node("Gemm", []string{in, b.weight(name + ".weight"), b.weight(name + ".bias")}, integerAttribute("transB", 1))
}

func (b bert) addAndNorm(in, residual, name string) string {
	inputs := []string{b.node("Add", []string{in, residual}), b.weight(name + "LayerNorm.weight"), b.weight(name + "LayerNorm.bias")}
	return b.node("LayerNormalization", inputs, floatAttribute("epsilon", b.Epsilon))
}
