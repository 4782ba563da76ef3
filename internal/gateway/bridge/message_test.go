package bridge

import (
	"bytes"
	"encoding/json"
	"testing"
)

func FuzzOutput(f *testing.F) {
	f.Add([]byte("\uFEFFnoise\r\n{\"jsonrpc\":\"2.0\",\r\"id\":\"\\u0061\",\"result\":{}}\n"))
	f.Add([]byte(`{"result": NaN, "id": -1, "jsonrpc": "2.0"}`))
	f.Add([]byte(`{"jsonrpc":"2.0","method":"notifications/progress","params":{"progressToken":1e999}}`))
	f.Add(bytes.Repeat([]byte("x"), 2000))
	f.Fuzz(func(t *testing.T, output []byte) {
		const limit = 200
		for line := range lines(bytes.NewReader(output), limit) {
			if len(line) > limit+edgeBytes {
				t.Errorf("a line has %d bytes", len(line))
			}
			wasValid := json.Valid(line)
			m, err := parseOutput(line)
			if err == nil && (bytes.ContainsAny(m.line, "\r\n") || (m.method == "" && m.id == nil) || (wasValid && !json.Valid(m.line))) {
				t.Errorf("got %+v", m)
			}
		}
	})
}
