package langfusetest

import (
	"compress/gzip"
	"encoding/hex"
	"errors"
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"

	common "go.opentelemetry.io/proto/otlp/common/v1"
	otlp "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/protobuf/proto"
)

func (s *Server) ingest(w http.ResponseWriter, r *http.Request) {
	spans, err := decode(r)
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	s.Add(spans...)
	w.Header().Set("Content-Type", "application/json")
	_, _ = io.WriteString(w, "{}")
}

func decode(r *http.Request) (spans []Span, err error) {
	if r.Header.Get("x-langfuse-ingestion-version") != "4" || r.Header.Get("Content-Type") != "application/x-protobuf" {
		return nil, errors.New("expected ingestion version 4, as protobuf")
	}
	body := io.Reader(r.Body)
	if r.Header.Get("Content-Encoding") == "gzip" {
		if body, err = gzip.NewReader(body); err != nil {
			return nil, err
		}
	}
	encoded, err := io.ReadAll(body)
	if err != nil {
		return nil, err
	}
	// An export request has the same wire form as TracesData.
	var batch otlp.TracesData
	if err := proto.Unmarshal(encoded, &batch); err != nil {
		return nil, err
	}
	for _, resource := range batch.GetResourceSpans() {
		for _, scope := range resource.GetScopeSpans() {
			for _, sent := range scope.GetSpans() {
				if len(sent.GetTraceId()) != 16 || len(sent.GetSpanId()) != 8 {
					return nil, errors.New("a span has a bad id")
				}
				spans = append(spans, toSpan(sent))
			}
		}
	}
	return spans, nil
}

func toSpan(sent *otlp.Span) Span {
	span := Span{
		TraceID:      hex.EncodeToString(sent.GetTraceId()),
		SpanID:       hex.EncodeToString(sent.GetSpanId()),
		ParentSpanID: hex.EncodeToString(sent.GetParentSpanId()),
		Name:         sent.GetName(),
		Start:        time.Unix(0, int64(sent.GetStartTimeUnixNano())),
		End:          time.Unix(0, int64(sent.GetEndTimeUnixNano())),
		Failed:       sent.GetStatus().GetCode() == otlp.Status_STATUS_CODE_ERROR,
		Attributes:   map[string]string{},
	}
	for _, attribute := range sent.GetAttributes() {
		span.Attributes[attribute.GetKey()] = toText(attribute.GetValue())
	}
	return span
}

func toText(value *common.AnyValue) string {
	switch value.GetValue().(type) {
	case *common.AnyValue_BoolValue:
		return strconv.FormatBool(value.GetBoolValue())
	case *common.AnyValue_ArrayValue:
		var items []string
		for _, item := range value.GetArrayValue().GetValues() {
			items = append(items, toText(item))
		}
		return strings.Join(items, ",")
	default:
		return value.GetStringValue()
	}
}
