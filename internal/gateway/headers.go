package gateway

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/gateway/mcpwire"
)

// addHeaders adds the headers of an HTTP upstream's answer as text, since a model does not see _meta.
func (r *toolResult) addHeaders(result spec.Result) {
	var headers map[string]string
	if mcpwire.Decode(result.Headers, &headers) != nil {
		return
	}
	var lines []string
	for _, name := range slices.Sorted(maps.Keys(headers)) {
		lines = append(lines, name+": "+headers[name])
	}
	r.addText(strings.Join(lines, "\n"))
}

// outputWithoutValue is the output of an HTTP upstream's answer that is media, or only headers.
func outputWithoutValue(result spec.Result) json.RawMessage {
	output, _ := mcpwire.Encode(struct {
		Content json.RawMessage `json:"content,omitempty"`
		Headers json.RawMessage `json:"headers,omitempty"`
	}{result.Content, result.Headers})
	return output
}
