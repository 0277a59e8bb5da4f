package e2e_test

import (
	"context"
	"encoding/json"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/threadkeep/threadkeep/pkg/client"
)

// The client is written by hand, so nothing but this test keeps it in step. It
// calls every method with every field set, and compares what is sent, and what
// could be received, with the document that the server publishes.
func TestTheClientMatchesEveryOperationOfTheOpenAPIDocument(t *testing.T) {
	t.Parallel()
	raw, err := newTenant(t).OpenAPI(t.Context())
	require.NoError(t, err)
	var api apiDocument
	require.NoError(t, json.Unmarshal(raw, &api))
	require.NotEmpty(t, api.Paths)
	calls := recordEveryMethod(t)

	undocumented := maps.Clone(calls)
	for path, operations := range api.Paths {
		for method, operation := range operations {
			name := strings.ToUpper(method) + " " + path
			route := regexp.MustCompile(`\{\w+\}`).ReplaceAllString(name, sampleText)
			delete(undocumented, route)
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				require.NotEmpty(t, calls[route], "no method of the client calls this operation")
				api.requireSameRequest(t, operation, calls[route])
				api.requireSameReply(t, operation, calls[route])
			})
		}
	}
	require.Subset(t, []string{"GET /healthz", "GET /readyz", "GET /openapi.json"}, slices.Collect(maps.Keys(undocumented)),
		"the client calls a route that the server lacks")
}

type apiDocument struct {
	Paths      map[string]map[string]apiOperation
	Components struct{ Schemas map[string]apiSchema }
}

type apiOperation struct {
	Parameters  []struct{ Name, In string }
	RequestBody apiBody
	Responses   map[string]apiBody
}

type apiBody struct {
	Content map[string]struct{ Schema apiSchema }
}

func (b apiBody) schema() apiSchema {
	for mediaType, content := range b.Content {
		if mediaType == "application/json" || strings.HasSuffix(mediaType, "+json") {
			return content.Schema
		}
	}
	return apiSchema{}
}

type apiSchema struct {
	Ref          string `json:"$ref"`
	Properties   map[string]apiSchema
	Items        *apiSchema
	OneOf, AnyOf []apiSchema
}

// fields is a set of paths such as ".messages.content.text". Lists add no step.
type fields map[string]bool

func (f fields) sorted() []string { return slices.Sorted(maps.Keys(f)) }

func (f fields) requireEqual(t *testing.T, ofClient fields, what string) {
	t.Helper()
	without := func(a, b fields) []string {
		return slices.DeleteFunc(a.sorted(), func(path string) bool { return b[path] })
	}
	require.Empty(t, without(f, ofClient), "%s that the client lacks", what)
	require.Empty(t, without(ofClient, f), "%s that the server lacks", what)
}

func (api apiDocument) addFields(into fields, path string, s apiSchema) fields {
	if name, ok := strings.CutPrefix(s.Ref, "#/components/schemas/"); ok {
		s = api.Components.Schemas[name]
	}
	for name, property := range s.Properties {
		into[path+"."+name] = true
		api.addFields(into, path+"."+name, property)
	}
	if s.Items != nil {
		api.addFields(into, path, *s.Items)
	}
	for _, alternative := range slices.Concat(s.OneOf, s.AnyOf) {
		api.addFields(into, path, alternative)
	}
	return into
}

func (f fields) addSent(path string, body any) {
	switch body := body.(type) {
	case map[string]any:
		for name, value := range body {
			f[path+"."+name] = true
			f.addSent(path+"."+name, value)
		}
	case []any:
		f.addSent(path, body[0])
	}
}

func (f fields) addDecoded(path string, target reflect.Type) fields {
	if target == reflect.TypeFor[client.Part]() {
		f[path+".type"] = true
	}
	switch target.Kind() {
	case reflect.Pointer, reflect.Slice:
		f.addDecoded(path, target.Elem())
	case reflect.Struct:
		for _, field := range reflect.VisibleFields(target) {
			if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); name != "" && name != "-" {
				f[path+"."+name] = true
				f.addDecoded(path+"."+name, field.Type)
			}
		}
	default:
	}
	return f
}

func (api apiDocument) requireSameRequest(t *testing.T, operation apiOperation, calls []recordedCall) {
	t.Helper()
	accepted, sent := api.addFields(fields{}, "", operation.RequestBody.schema()), fields{}
	for _, parameter := range operation.Parameters {
		if parameter.In == "query" {
			accepted["?"+parameter.Name] = true
		}
	}
	for _, call := range calls {
		maps.Copy(sent, call.sent)
	}
	// The document tells of this one in words, since a generated client could not read the reply.
	delete(sent, ".stream")
	accepted.requireEqual(t, sent, "request fields")
}

// requireSameReply asks only that the client can read all that is promised: one
// Go type may serve several operations.
func (api apiDocument) requireSameReply(t *testing.T, operation apiOperation, calls []recordedCall) {
	t.Helper()
	for status, response := range operation.Responses {
		promised := api.addFields(fields{}, "", response.schema())
		for _, call := range calls {
			// Methods that return a list or an id unwrap it from its envelope.
			if !strings.HasPrefix(status, "2") || call.result.Kind() != reflect.Struct && call.result.Kind() != reflect.Slice {
				continue
			}
			read := fields{}.addDecoded("", call.result)
			for _, path := range promised.sorted() {
				if call.result.Kind() == reflect.Slice {
					path = regexp.MustCompile(`^\.\w+`).ReplaceAllString(path, "")
				}
				require.True(t, path == "" || len(read) == 0 || read[path], "%s has no field for %s", call.result, path)
			}
		}
	}
}

type recordedCall struct {
	sent   fields
	result reflect.Type
}

// A recorder answers every request with an empty object, and keeps the last.
type recorder struct {
	route string
	sent  fields
}

func (r *recorder) RoundTrip(request *http.Request) (*http.Response, error) {
	r.route, r.sent = request.Method+" "+request.URL.Path, fields{}
	for name := range request.URL.Query() {
		r.sent["?"+name] = true
	}
	var body any
	if json.NewDecoder(request.Body).Decode(&body) == nil {
		r.sent.addSent("", body)
	}
	reply := httptest.NewRecorder()
	_, err := reply.WriteString("{}")
	return reply.Result(), err
}

func recordEveryMethod(t *testing.T) map[string][]recordedCall {
	t.Helper()
	var last recorder
	c := client.New("http://localhost", "key", client.WithHTTPClient(&http.Client{Transport: &last}))
	calls := map[string][]recordedCall{}
	for _, receiver := range []reflect.Value{reflect.ValueOf(c), reflect.ValueOf(c.Simple())} {
		for _, method := range receiver.Methods() {
			last = recorder{}
			var arguments []reflect.Value
			for parameter := range method.Type().Ins() {
				arguments = append(arguments, sampleOf(t, parameter))
			}
			invoke := method.Call
			if method.Type().IsVariadic() {
				invoke = method.CallSlice
			}
			result := invoke(arguments)[0]
			if result.Type().CanSeq2() && result.Kind() == reflect.Func {
				for range result.Seq2() {
					break // An iterator sends its request when it is first read.
				}
			}
			if last.route != "" {
				calls[last.route] = append(calls[last.route], recordedCall{last.sent, result.Type()})
			}
		}
	}
	return calls
}

const sampleText = "sample"

// sampleOf returns a value in which nothing is zero, so that nothing is omitted.
func sampleOf(t *testing.T, of reflect.Type) reflect.Value {
	t.Helper()
	switch of {
	case reflect.TypeFor[context.Context]():
		return reflect.ValueOf(t.Context())
	case reflect.TypeFor[io.Reader]():
		return reflect.ValueOf(strings.NewReader(""))
	case reflect.TypeFor[io.Writer]():
		return reflect.ValueOf(io.Discard)
	case reflect.TypeFor[client.Part]():
		return reflect.ValueOf(client.Part{"type": sampleText})
	case reflect.TypeFor[time.Time]():
		return reflect.ValueOf(time.Now())
	case reflect.TypeFor[json.RawMessage]():
		return reflect.ValueOf(json.RawMessage("{}"))
	}
	value := reflect.New(of).Elem()
	switch of.Kind() {
	case reflect.String:
		value.SetString(sampleText)
	case reflect.Bool:
		value.SetBool(true)
	case reflect.Pointer:
		value.Set(sampleOf(t, of.Elem()).Addr())
	case reflect.Slice:
		value.Set(reflect.Append(value, sampleOf(t, of.Elem())))
	case reflect.Struct:
		for i := range of.NumField() {
			value.Field(i).Set(sampleOf(t, of.Field(i).Type))
		}
	default:
		value.Set(reflect.ValueOf(1).Convert(of))
	}
	return value
}
