package mcpwire

import (
	"bytes"
	"encoding/json"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// Encode writes JSON with raw values as they are, and no escapes that only HTML needs.
func Encode(value any) (json.RawMessage, error) {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(value)
	return bytes.TrimSuffix(out.Bytes(), []byte("\n")), err
}

// Decode reads JSON as other MCP peers do: names match exactly, and unknown ones are ignored.
func Decode(data []byte, into any) error { return jsonv2.Unmarshal(data, into) }

// IsNumber reports whether a valid JSON value is a number.
func IsNumber(value json.RawMessage) bool { return jsontext.Value(value).Kind() == '0' }

// IsID reports whether a valid JSON value can identify a request or its progress.
func IsID(value json.RawMessage) bool { return IsNumber(value) || jsontext.Value(value).Kind() == '"' }
