// Package embedding turns text into vectors, either in process on ONNX Runtime
// or through an OpenAI-compatible endpoint, and splits long text into passages
// that a model reads whole.
package embedding

import "context"

// Embedder is one embedding model. It is safe for concurrent use. Every vector
// has unit length, so a dot product is a cosine.
type Embedder interface {
	// Model names the model as "provider/name". Vectors are comparable only
	// under the same name, which Settings.WithModel accepts.
	Model() string

	// Split cuts text into passages, in order, that together hold all of it but
	// white space. Each leaves the model room for a short heading, such as the
	// speaker's name. Blank text has no passages. Split never uses the network.
	Split(text string) []Passage

	// EmbedDocuments returns one vector for each text, in order. A text that is
	// longer than the model's window is cut off, so Split it first.
	EmbedDocuments(ctx context.Context, texts []string) ([][]float32, error)

	// EmbedQuery embeds a search query without waiting behind documents. Of a
	// long query it reads only the start and the end.
	EmbedQuery(ctx context.Context, text string) ([]float32, error)

	// Close waits for running calls and frees the model.
	Close() error
}

// Passage is a part of a longer text.
type Passage struct {
	// Text is the original's bytes from Start up to End.
	Text       string
	Start, End int
}
