package orchestrator

import (
	"time"

	"go.uber.org/fx"

	"github.com/threadkeep/threadkeep/internal/settings"
	"github.com/threadkeep/threadkeep/services/orchestrator/data/metrics"
	"github.com/threadkeep/threadkeep/services/orchestrator/domain"
)

// FactsModule adds extraction, and the tools that retain, forget and reflect.
// It runs beside [Module], and needs a domain.IFactGateway.
var FactsModule = fx.Module("fact extraction",
	settings.Provide[ExtractionSettings](),
	fx.Provide(fx.Private,
		func(s ExtractionSettings) domain.ExtractionMode { return s.Mode },
		fx.Annotate(metrics.NewExtraction, fx.As(new(domain.IExtractionMeter))),
		func(s ExtractionSettings) domain.Pace { return domain.Pace{Turns: s.Turns, Pause: s.Pause} },
	),
	fx.Provide(domain.NewExtractor),
	ProvideTools(domain.FactTools),
	ProvideTools(domain.ReflectionTools),
)

// ExtractionSettings say whether and when facts are extracted.
type ExtractionSettings struct {
	Mode  domain.ExtractionMode `env:"FACT_EXTRACTION" envDefault:"auto"`
	Turns int                   `env:"FACT_EXTRACTION_TURNS" envDefault:"5"`
	Pause time.Duration         `env:"FACT_EXTRACTION_PAUSE" envDefault:"30s"`
}

// Problems lists what is wrong with the settings.
func (s ExtractionSettings) Problems() (problems []string) {
	if s.Mode != domain.ExtractionAuto && s.Mode != domain.ExtractionReview && s.Mode != domain.ExtractionOff {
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
