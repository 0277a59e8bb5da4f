package tools

import (
	"encoding/json"

	"github.com/threadkeep/threadkeep/services/orchestrator/domain"
	"github.com/threadkeep/threadkeep/services/orchestrator/loop"
	"github.com/threadkeep/threadkeep/services/orchestrator/toolargs"
)

// OfCaller returns a loop's form of the tools that its caller runs. The caller only gets calls that satisfy their schemas.
func OfCaller(specs []domain.ToolSpec) []loop.Tool {
	tools := make([]loop.Tool, len(specs))
	for i, spec := range specs {
		tools[i] = loop.Tool{ToolSpec: spec, Check: func(arguments string) (json.RawMessage, error) {
			schema, err := toolargs.Compile(spec.Schema)
			if err != nil {
				return nil, err
			}
			repaired, err := schema.Repair(arguments)
			return repaired, argumentError(err)
		}}
		tools[i].Schema = toolargs.Flatten(spec.Schema)
	}
	return tools
}
