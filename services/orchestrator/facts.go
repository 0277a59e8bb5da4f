package orchestrator

import (
	"time"

	"go.uber.org/fx"

	"github.com/threadkeep/threadkeep/internal/settings"
	"github.com/threadkeep/threadkeep/services/orchestrator/domain"
	"github.com/threadkeep/threadkeep/services/orchestrator/extraction"
	"github.com/threadkeep/threadkeep/services/orchestrator/llm"
	"github.com/threadkeep/threadkeep/services/orchestrator/tools"
)

// FactsModule adds extraction, and the tools that retain, forget, relate and reflect.
// It runs beside [Module], and needs the fact gateways and a domain.IUnreadGateway.
var FactsModule = fx.Module("fact extraction",
	settings.Provide[ExtractionSettings](),
	fx.Provide(newExtractor),
	ProvideTools(tools.Facts),
	ProvideTools(tools.Related),
	ProvideTools(tools.Reflection),
)

// ExtractionSettings say whether and when facts are extracted.
type ExtractionSettings struct {
	Mode  extraction.Mode `env:"FACT_EXTRACTION" envDefault:"auto"`
	Turns int             `env:"FACT_EXTRACTION_TURNS" envDefault:"5"`
	Pause time.Duration   `env:"FACT_EXTRACTION_PAUSE" envDefault:"30s"`
}

// Problems lists what is wrong with the settings.
func (s ExtractionSettings) Problems() (problems []string) {
	if s.Mode != extraction.ModeAuto && s.Mode != extraction.ModeReview && s.Mode != extraction.ModeOff {
		problems = append(problems, "FACT_EXTRACTION must be auto, review or off")
	}
	if s.Turns < 1 {
		problems = append(problems, "FACT_EXTRACTION_TURNS must be at least 1")
	}
	if s.Pause <= 0 {
		problems = append(problems, "FACT_EXTRACTION_PAUSE must be positive")
	}
	return problems
}

func newExtractor(
	s ExtractionSettings, messages domain.IMessageGateway, unread domain.IUnreadGateway, memory domain.IMemoryGateway,
	facts domain.IExtractionGateway, metrics domain.IMetricsGateway, models *llm.Models,
) *extraction.Extractor {
	return &extraction.Extractor{
		Mode: s.Mode, Schedule: extraction.Schedule{Turns: s.Turns, Pause: s.Pause},
		Messages: messages, Unread: unread, Memory: memory, Facts: facts, Metrics: metrics, Models: models,
	}
}
