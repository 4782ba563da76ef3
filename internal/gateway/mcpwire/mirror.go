package mcpwire

import (
	"encoding/json"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strconv"

	"github.com/writ-dev/writ/internal/core/canon"
)

// Mirrors maps a header's name to the path of the argument that a tool's schema marks with x-mcp-header.
// The stateless revision copies those arguments into headers, so that proxies can route by them.
type Mirrors map[string][]string

var headerToken = regexp.MustCompile("^[-!#$%&'*+.^_`|~0-9A-Za-z]+$")

// MirrorsOf reads an input schema. A mark that is not a valid header name is ignored.
func MirrorsOf(schema json.RawMessage) Mirrors {
	mirrors := Mirrors{}
	decoded, _ := canon.Decode(schema)
	mirrors.collect(decoded, nil)
	return mirrors
}

func (m Mirrors) collect(schema any, path []string) {
	keywords, _ := schema.(map[string]any)
	if name, _ := keywords["x-mcp-header"].(string); path != nil && headerToken.MatchString(name) {
		m[http.CanonicalHeaderKey("Mcp-Param-"+name)] = slices.Clone(path)
	}
	properties, _ := keywords["properties"].(map[string]any)
	for _, name := range slices.Sorted(maps.Keys(properties)) {
		m.collect(properties[name], append(path, name))
	}
}

// Header returns the headers that go with these arguments.
func (m Mirrors) Header(args json.RawMessage) http.Header {
	header := http.Header{}
	for name, value := range m.values(args) {
		if text, mirrored := mirrorText(value); mirrored {
			header.Set(name, EncodeHeader(text))
		}
	}
	return header
}

// Mismatch returns the name of a header that differs from its argument, or the empty string.
func (m Mirrors) Mismatch(header http.Header, args json.RawMessage) string {
	values := m.values(args)
	for _, name := range slices.Sorted(maps.Keys(m)) {
		if !matches(header.Values(name), values[name]) {
			return name
		}
	}
	return ""
}

func (m Mirrors) values(args json.RawMessage) map[string]any {
	if len(m) == 0 {
		return nil
	}
	decoded, _ := canon.Decode(args)
	values := map[string]any{}
	for name, path := range m {
		values[name], _ = canon.Get(decoded, path)
	}
	return values
}

func matches(headers []string, value any) bool {
	want, mirrored := mirrorText(value)
	if len(headers) != 1 || !mirrored {
		return len(headers) == 0 && !mirrored
	}
	got := DecodeHeader(headers[0])
	if _, isNumber := value.(json.Number); isNumber && json.Valid([]byte(got)) {
		got, _ = mirrorText(json.Number(got))
	}
	return got == want
}

// mirrorText formats a string, a boolean or an integer. No other value has a header.
func mirrorText(value any) (string, bool) {
	switch value := value.(type) {
	case string:
		return value, true
	case bool:
		return strconv.FormatBool(value), true
	case json.Number:
		if number, err := canon.Rat(value); err == nil && number.IsInt() {
			return number.Num().String(), true
		}
	}
	return "", false
}
