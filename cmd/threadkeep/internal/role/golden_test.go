package role_test

import (
	"encoding/json"
	"flag"
	"os"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/threadkeep/threadkeep/cmd/threadkeep/internal/role"
	"github.com/threadkeep/threadkeep/internal/apperr"
	"github.com/threadkeep/threadkeep/internal/rpc"
	chat "github.com/threadkeep/threadkeep/services/chat/domain"
	fact "github.com/threadkeep/threadkeep/services/fact/domain"
)

var update = flag.Bool("update", false, "rewrite the golden files")

func TestGoldenCallsBetweenRoles(t *testing.T) {
	t.Parallel()
	bodies := map[string]reflect.Type{"error": reflect.TypeFor[apperr.Error]()}
	for _, name := range []string{"chat", "memory"} {
		var server *rpc.Server
		require.NoError(t, role.Build(named(t, name).Application(complete), &server))
		for path, call := range server.Signatures() {
			bodies[name+" "+path+" request"], bodies[name+" "+path+" reply"] = call.Request, call.Reply
		}
	}
	requireGolden(t, "testdata/calls.json", bodies)
}

// These are stored, so a released field may never be renamed or dropped.
func TestGoldenArchiveAndExportRecords(t *testing.T) {
	t.Parallel()
	requireGolden(t, "testdata/records.json", map[string]reflect.Type{
		"header":         reflect.TypeFor[chat.MarkerRecord](),
		"agent":          reflect.TypeFor[chat.AgentRecord](),
		"chat":           reflect.TypeFor[chat.ChatRecord](),
		"message":        reflect.TypeFor[chat.MessageRecord](),
		"deletedMessage": reflect.TypeFor[chat.DeletedRecord](),
		"fact":           reflect.TypeFor[fact.Record](),
		"deletedFact":    reflect.TypeFor[fact.TombstoneRecord](),
		"archive block":  reflect.TypeFor[chat.Block](),
	})
}

// requireGolden compares a file with the JSON of each type, every field filled. The order of fields does not count.
func requireGolden(t *testing.T, file string, types map[string]reflect.Type) {
	t.Helper()
	samples := map[string]any{}
	for name, of := range types {
		value := reflect.New(of)
		fill(t, value.Elem(), nil)
		encoded, err := json.Marshal(value.Interface())
		require.NoError(t, err, name)
		var sample any
		require.NoError(t, json.Unmarshal(encoded, &sample), name)
		samples[name] = sample
	}
	got, err := json.MarshalIndent(samples, "", " ")
	require.NoError(t, err)
	if *update {
		require.NoError(t, os.WriteFile(file, append(got, '\n'), 0o600))
	}
	want, err := os.ReadFile(file)
	require.NoError(t, err)
	if string(want) != string(got)+"\n" {
		t.Errorf("%s no longer matches. If that is meant, run this test with -update, and read the file's diff.", file)
	}
}

// fill sets all that JSON can see. No value depends on a Go name. A type inside itself stays empty.
func fill(t *testing.T, v reflect.Value, outer []reflect.Type) {
	t.Helper()
	if slices.Contains(outer, v.Type()) {
		return
	}
	outer = append(outer, v.Type())
	switch kind := v.Kind(); {
	case v.Type() == reflect.TypeFor[time.Time]():
		v.Set(reflect.ValueOf(time.Date(2026, 1, 2, 3, 4, 5, 6000, time.UTC)))
	case v.Type() == reflect.TypeFor[time.Duration]():
		v.SetInt(int64(time.Second))
	case v.Type() == reflect.TypeFor[json.RawMessage]():
		v.SetBytes([]byte(`{"raw":true}`))
	case kind == reflect.String:
		v.SetString("text")
	case kind == reflect.Bool:
		v.SetBool(true)
	case v.CanInt(), v.CanUint():
		v.Set(reflect.ValueOf(1).Convert(v.Type()))
	case v.CanFloat():
		v.SetFloat(0.5)
	case kind == reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		fill(t, v.Elem(), outer)
	case kind == reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 1, 1))
		fill(t, v.Index(0), outer)
	case kind == reflect.Array:
		fill(t, v.Index(0), outer)
	case kind == reflect.Map:
		key, item := reflect.New(v.Type().Key()).Elem(), reflect.New(v.Type().Elem()).Elem()
		fill(t, key, outer)
		fill(t, item, outer)
		v.Set(reflect.MakeMap(v.Type()))
		v.SetMapIndex(key, item)
	case kind == reflect.Struct:
		for field, value := range v.Fields() {
			if (field.IsExported() || field.Anonymous) && field.Tag.Get("json") != "-" {
				fill(t, value, outer)
			}
		}
	default:
		t.Fatalf("%v has no fixed form in JSON", outer)
	}
}
