package tracing

import (
	"encoding/hex"
	"maps"
	"slices"

	common "go.opentelemetry.io/proto/otlp/common/v1"
	resource "go.opentelemetry.io/proto/otlp/resource/v1"
	otlp "go.opentelemetry.io/proto/otlp/trace/v1"
)

const serviceName = "threadkeep"

func toOTLP(batch []Record) []*otlp.ResourceSpans {
	spans := make([]*otlp.Span, len(batch))
	for i, record := range batch {
		spans[i] = toSpan(record)
	}
	return []*otlp.ResourceSpans{{
		Resource:   &resource.Resource{Attributes: []*common.KeyValue{{Key: "service.name", Value: text(serviceName)}}},
		ScopeSpans: []*otlp.ScopeSpans{{Scope: &common.InstrumentationScope{Name: serviceName}, Spans: spans}},
	}}
}

func toSpan(record Record) *otlp.Span {
	span := &otlp.Span{
		TraceId:           idBytes(record.TraceID),
		SpanId:            idBytes(record.SpanID),
		ParentSpanId:      idBytes(record.ParentSpanID),
		Name:              record.Name,
		Kind:              otlp.Span_SPAN_KIND_INTERNAL,
		StartTimeUnixNano: uint64(record.Start.UnixNano()),
		EndTimeUnixNano:   uint64(record.End.UnixNano()),
	}
	add := func(name string, value *common.AnyValue) {
		span.Attributes = append(span.Attributes, &common.KeyValue{Key: name, Value: value})
	}
	for _, name := range slices.Sorted(maps.Keys(record.Attributes)) {
		add(name, text(record.Attributes[name]))
	}
	tags := &common.ArrayValue{}
	for _, tag := range record.Tags {
		tags.Values = append(tags.Values, text(tag))
	}
	add("langfuse.trace.tags", &common.AnyValue{Value: &common.AnyValue_ArrayValue{ArrayValue: tags}})
	if record.Root {
		// Without it, Langfuse does not list a trace whose parent span lives in the caller's own system.
		add("langfuse.internal.is_app_root", &common.AnyValue{Value: &common.AnyValue_BoolValue{BoolValue: true}})
	}
	if record.Failed {
		span.Status = &otlp.Status{Code: otlp.Status_STATUS_CODE_ERROR, Message: record.Attributes[observation+"status_message"]}
	}
	return span
}

func text(value string) *common.AnyValue {
	return &common.AnyValue{Value: &common.AnyValue_StringValue{StringValue: value}}
}

// idBytes takes an id that the domain or the gateway has minted or checked.
func idBytes(id string) []byte {
	decoded, _ := hex.DecodeString(id)
	return decoded
}
