package mcpwire_test

import (
	"encoding/json"
	"net/http"
	"reflect"
	"testing"

	"github.com/writ-dev/writ/internal/gateway/mcpwire"
)

const mirroring = `{"properties":{
	"region":{"x-mcp-header":"region"}, "id":{"x-mcp-header":"Id"}, "odd":{"x-mcp-header":"a: b"}, "any":true,
	"options":{"properties":{"dry":{"x-mcp-header":"Dry"}}}}}`

func TestMirroredHeaders(t *testing.T) {
	got := mcpwire.MirrorsOf([]byte(mirroring)).Header([]byte(`{"region":"süd\r\n","id":9007199254740993.0,"odd":"x","options":{"dry":false}}`))
	want := http.Header{"Mcp-Param-Region": {"=?base64?c8O8ZA0K?="}, "Mcp-Param-Id": {"9007199254740993"}, "Mcp-Param-Dry": {"false"}}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %v", got)
	}
}

func TestMirrorsThatDisagree(t *testing.T) {
	const id = "Mcp-Param-Id"
	for _, c := range []struct {
		args   string
		stated []string
		want   string
	}{
		{`{"id":42}`, []string{"42.0"}, ""},
		{`{"id":null}`, nil, ""},
		{`{"id":"42"}`, []string{"42.0"}, id},
		{`{"id":9007199254740993}`, []string{"9007199254740992"}, id},
		{`{"id":42}`, nil, id},
		{`{"id":42}`, []string{"42", "43"}, id},
		{`{}`, []string{"42"}, id},
	} {
		if got := mcpwire.MirrorsOf([]byte(mirroring)).Mismatch(http.Header{id: c.stated}, []byte(c.args)); got != c.want {
			t.Errorf("%s with %q gave %q", c.args, c.stated, got)
		}
	}
}

func FuzzMirrors(f *testing.F) {
	f.Add(mirroring, `{"region":"","id":1e3,"options":{"dry":true}}`)
	f.Fuzz(func(t *testing.T, schema, args string) {
		mirrors := mcpwire.MirrorsOf(json.RawMessage(schema))
		header := mirrors.Header(json.RawMessage(args))
		if name := mirrors.Mismatch(header, json.RawMessage(args)); name != "" {
			t.Fatalf("%s of %v disagrees with the arguments that it came from", name, header)
		}
	})
}
