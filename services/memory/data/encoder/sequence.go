package encoder

// The inputs that BERT-style graphs take.
const (
	inputIDs      = "input_ids"
	attentionMask = "attention_mask"
	tokenTypes    = "token_type_ids"
)

// hiddenStates is the output of a graph that is built from safetensors.
const hiddenStates = "last_hidden_state"

// Sequence is a model's input: one text or a pair, between the special tokens.
type Sequence struct {
	IDs []int64
	// second is where the second text of a pair starts, or len(IDs).
	second int
}

// Single frames the tokens of one text.
func (t *Tokenizer) Single(tokens []int64) Sequence {
	ids := make([]int64, 0, len(tokens)+2)
	ids = append(append(append(ids, t.first), tokens...), t.separator)
	return Sequence{IDs: ids, second: len(ids)}
}

// Pair frames the tokens of two texts that the model compares.
func (t *Tokenizer) Pair(left, right []int64) Sequence {
	sequence := t.Single(left)
	if t.doubleSeparator {
		sequence.IDs = append(sequence.IDs, t.separator)
	}
	sequence.IDs = append(append(sequence.IDs, right...), t.separator)
	return sequence
}

func (s Sequence) input(name string) []int64 {
	if name == inputIDs {
		return s.IDs
	}
	onesFrom := 0
	if name == tokenTypes {
		onesFrom = s.second
	}
	values := make([]int64, len(s.IDs))
	for i := onesFrom; i < len(values); i++ {
		values[i] = 1
	}
	return values
}
