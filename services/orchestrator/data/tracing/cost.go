package tracing

import "github.com/threadkeep/threadkeep/services/orchestrator/domain"

// price is in US dollars for a million tokens.
type price struct {
	input, cacheRead, cacheWrite, output float64
	// A prompt above longPrompt tokens pays twice as much for input and half as much again for output.
	longPrompt int
}

// prices are the providers' list prices for the default models, which Langfuse
// 4.16 does not know. It prices other models from its own definitions.
var prices = map[string]price{
	"claude-sonnet-5-5": {input: 2, cacheRead: 0.2, cacheWrite: 2.5, output: 10},
	"gpt-6.1-sol":       {input: 2, cacheRead: 0.1, cacheWrite: 2.5, output: 10, longPrompt: 272_000},
}

// cost has the keys of the usage details.
func (p price) cost(usage domain.Usage) map[string]float64 {
	const million = 1e6
	in, out := 1.0, 1.0
	if p.longPrompt > 0 && usage.InputTokens > p.longPrompt {
		in, out = 2, 1.5
	}
	input := in * p.input * float64(usage.InputTokens-usage.CacheReadTokens-usage.CacheWriteTokens)
	read, written := in*p.cacheRead*float64(usage.CacheReadTokens), in*p.cacheWrite*float64(usage.CacheWriteTokens)
	output := out * p.output * float64(usage.OutputTokens)
	return map[string]float64{
		"input": input / million, "input_cached_tokens": read / million, "input_cache_creation": written / million,
		"output": output / million, "total": (input + read + written + output) / million,
	}
}
