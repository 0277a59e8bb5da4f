package encoder

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"
)

// Tokenizer is BERT's WordPiece tokenizer, or the SentencePiece one of most multilingual models. It gives
// the same ids as Hugging Face's, except that "[SEP]" and the like in a text are only text. It is safe for
// concurrent use.
type Tokenizer struct {
	cut              func(text string) []int64
	first, separator int64
	// doubleSeparator is true if two separators stand between the texts of a pair.
	doubleSeparator bool
}

// tokenizerFile is the part of Hugging Face's tokenizer.json that matters here.
type tokenizerFile struct {
	Normalizer normalizer `json:"normalizer"`
	Model      struct {
		Prefix       string          `json:"continuing_subword_prefix"`
		MaxWordRunes int             `json:"max_input_chars_per_word"`
		Vocabulary   json.RawMessage `json:"vocab"`
	} `json:"model"`
}

type normalizer struct {
	Type         string       `json:"type"`
	Lowercase    bool         `json:"lowercase"`
	StripAccents *bool        `json:"strip_accents"`
	Charsmap     []byte       `json:"precompiled_charsmap"`
	Steps        []normalizer `json:"normalizers"`
}

// LoadTokenizer reads a tokenizer.json.
func LoadTokenizer(path string) (*Tokenizer, error) {
	data, err := os.ReadFile(path) //nolint:gosec // The operator names the model's folder.
	if err != nil {
		return nil, fmt.Errorf("read the tokenizer: %w", err)
	}
	var file tokenizerFile
	if err := json.Unmarshal(data, &file); err != nil {
		return nil, fmt.Errorf("read %s: %w", path, err)
	}
	// Newer files follow the character map with steps that only collapse spaces, as the cut into words does anyway.
	steps := slices.DeleteFunc(file.Normalizer.Steps, func(n normalizer) bool { return n.Type == "Replace" || n.Type == "Strip" })
	if len(steps) == 1 && steps[0].Type == "Precompiled" {
		file.Normalizer = steps[0]
	}
	var t *Tokenizer
	switch file.Normalizer.Type {
	case "BertNormalizer":
		t, err = loadWordPiece(file)
	case "Precompiled":
		t, err = loadUnigram(file)
	default:
		return nil, fmt.Errorf("%s is neither a WordPiece nor a SentencePiece tokenizer; serve this model over HTTP instead", path)
	}
	if err != nil {
		return nil, fmt.Errorf("read %s: %w", path, err)
	}
	return t, nil
}

// Tokens returns the ids of text, without special tokens.
func (t *Tokenizer) Tokens(text string) []int64 { return t.cut(text) }

// findSpecial stores the id of each named token, and takes it out of the vocabulary so that no text yields it.
func findSpecial(vocabulary map[string]int64, ids map[string]*int64) error {
	for name, id := range ids {
		var ok bool
		if *id, ok = vocabulary[name]; !ok {
			return fmt.Errorf("there is no %s token", name)
		}
		delete(vocabulary, name)
	}
	return nil
}
