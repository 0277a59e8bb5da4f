package httpapi

import "github.com/danielgtaylor/huma/v2"

const contentSchema = "contentSchema"

// EventsOf describes a stream of server-sent events. In OpenAPI that is the
// schema of one event, whose data is a string of JSON.
func EventsOf[T any](api huma.API) *huma.Schema {
	data := &huma.Schema{Type: huma.TypeString, Extensions: map[string]any{
		"contentMediaType": "application/json", contentSchema: SchemaOf[T](api),
	}}
	return &huma.Schema{Type: huma.TypeObject, Required: []string{"data"}, Properties: map[string]*huma.Schema{"data": data}}
}

// eventOf undoes EventsOf, and returns nil for any other schema.
func eventOf(schema *huma.Schema) (event *huma.Schema) {
	if data := schema.Properties["data"]; data != nil {
		event, _ = data.Extensions[contentSchema].(*huma.Schema)
	}
	return event
}
