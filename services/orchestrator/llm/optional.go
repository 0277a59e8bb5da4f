package llm

import (
	"net/http"
	"regexp"
	"slices"

	"github.com/threadkeep/threadkeep/services/orchestrator/domain"
)

// optional is a part of a request that some models refuse, and that an answer can do without.
type optional struct {
	// refusedBy matches the hosted models that are known to refuse it, if any are.
	refusedBy *regexp.Regexp
	// refusal matches what a provider says when it refuses it.
	refusal *regexp.Regexp
	// lasting says that a model which refuses it once always will.
	lasting bool
	// degraded names its loss. It is empty where the loop gets the same in another way, or nothing depends on it.
	degraded string
	// remove takes it out of a request, and reports whether it was there.
	remove func(*domain.Request) bool
}

var optionals = []*optional{{
	refusedBy: regexp.MustCompile(`claude-(opus-4[-.][7-9]\b|[a-z]+-[5-9]|fable|mythos)`),
	refusal:   regexp.MustCompile(`(?i)temperature.{0,80}(support|deprecated|not permitted)|unsupported.{0,40}temperature`),
	lasting:   true,
	degraded:  domain.DegradedTemperature,
	remove:    func(r *domain.Request) bool { return unset(&r.Temperature) },
}, {
	refusedBy: regexp.MustCompile(`claude-((sonnet|opus)-(5[-.][5-9]\b|[6-9])|fable|mythos)`),
	refusal:   regexp.MustCompile(`(?i)tool.choice`),
	remove:    func(r *domain.Request) bool { return unset(&r.ToolChoice) },
}, {
	// OpenAI gives summaries only to organisations that it has verified.
	refusal: regexp.MustCompile(`(?i)reasoning.summar`),
	lasting: true,
	remove:  func(r *domain.Request) bool { return unset(&r.ShowReasoning) },
}, {
	refusal:  regexp.MustCompile(`(?i)top_p|seed|penalty`),
	degraded: domain.DegradedSampling,
	remove:   func(r *domain.Request) bool { return unset(&r.Sampling) },
}, {
	refusal:  regexp.MustCompile(`(?i)effort`),
	degraded: domain.DegradedSampling,
	remove:   func(r *domain.Request) bool { return unset(&r.ReasoningEffort) },
}, {
	refusal: regexp.MustCompile(`(?i)parallel`),
	remove:  func(r *domain.Request) bool { return unset(&r.OneCall) },
}, {
	refusal: regexp.MustCompile(`(?i)stop`),
	remove: func(r *domain.Request) (had bool) {
		had, r.Stop = len(r.Stop) > 0, nil
		return had
	},
}, {
	refusal: regexp.MustCompile(`(?i)format|schema|output_config|grammar`),
	remove:  func(r *domain.Request) bool { return unset(&r.Format) },
}, {
	refusal:  regexp.MustCompile(`(?i)image|download|vision|multimodal|url`),
	degraded: domain.DegradedImages,
	remove:   removeImages,
}}

func unset[T comparable](field *T) bool {
	var zero T
	was := *field
	*field = zero
	return was != zero
}

func removeImages(request *domain.Request) bool {
	if !slices.ContainsFunc(request.Messages, domain.PromptMessage.HasImages) {
		return false
	}
	request.Messages = slices.Clone(request.Messages)
	for i, message := range request.Messages {
		request.Messages[i].Parts = slices.DeleteFunc(slices.Clone(message.Parts), func(part domain.Part) bool { return part.Type == domain.PartImage })
	}
	return true
}

// lastingRefusal is a key of [Models.refusals].
type lastingRefusal struct {
	model domain.Model
	part  *optional
}

// withoutRefused takes out of a request what the model has just refused, or is known to, and names the loss.
func (m *Models) withoutRefused(request *domain.Request, model domain.Model, refused []*optional) (lost domain.Degraded) {
	for _, part := range optionals {
		_, known := m.refusals.Load(lastingRefusal{model, part})
		known = known || part.refusedBy != nil && part.refusedBy.MatchString(model.Name)
		if (known || slices.Contains(refused, part)) && part.remove(request) && part.degraded != "" {
			lost.Add(part.degraded)
		}
	}
	return lost
}

// refusedPart returns the optional part of a request that a failure is about, or nil.
func (m *Models) refusedPart(request domain.Request, model domain.Model, failure *domain.ModelError) *optional {
	if failure.Fault != domain.FaultRejected || failure.Status != http.StatusBadRequest && failure.Status != http.StatusUnprocessableEntity {
		return nil
	}
	for _, part := range optionals {
		if part.refusal.MatchString(failure.Detail) && part.remove(&request) {
			if part.lasting {
				m.refusals.Store(lastingRefusal{model, part}, true)
			}
			return part
		}
	}
	return nil
}
