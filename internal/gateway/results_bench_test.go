//go:build unix

package gateway_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/writ-dev/writ/internal/core/pack/packtest"
	"github.com/writ-dev/writ/internal/gateway/mcpwire"
)

// BenchmarkResults times one read with a result of each size: directly, and by each front of a real gateway and manager.
// The pack redacts the result, checks its schema and keeps it as evidence. The client and the upstream, which parse no
// result, are in this process too, so cpu-ns/op and B/op cover all four.
func BenchmarkResults(b *testing.B) {
	for _, kind := range []string{"http", "mcp"} {
		for _, size := range []int{1e3, 200e3, 10e6} {
			for _, front := range []string{"direct", "mcp", "api"} {
				b.Run(fmt.Sprintf("upstream=%s/bytes=%d/front=%s", kind, size, front), func(b *testing.B) { timeResults(b, kind, size, front) })
			}
		}
	}
}

func timeResults(b *testing.B, kind string, size int, front string) {
	var edits []string
	if kind == "mcp" {
		edits = overMCP()
	}
	server := httptest.NewServer(serveOrder(size))
	b.Cleanup(server.Close)
	p := newPod(b, edits...)
	p.connect(packtest.Pin(b, edits...), server.URL)
	method, url, body := http.MethodPost, p.url+"/mcp", `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"get","arguments":`+orderArgs+`}}`
	var run string
	if front == "direct" {
		method, url = map[string]string{"http": http.MethodGet, "mcp": http.MethodPost}[kind], server.URL
	}
	reply := bytes.NewBuffer(make([]byte, 0, 3*size+8192))
	var cpu time.Duration
	b.ReportAllocs()
	b.SetBytes(int64(size))
	for calls := 0; b.Loop(); calls++ {
		// A run's budget covers this many calls. Its first begins the upstream session, and is not timed.
		if front != "direct" && calls%8 == 0 {
			b.StopTimer()
			run = runOf(p.open())
			b.StartTimer()
		}
		if front == "api" {
			url, body = p.url+"/v1/runs/"+run+"/calls", look
		}
		before := cpuTime()
		request := must(http.NewRequestWithContext(b.Context(), method, url, strings.NewReader(strings.Replace(body, "o1", fmt.Sprint("o", calls+2), 1))))
		request.Header.Set("Writ-Run", run)
		response, err := p.RoundTrip(request)
		if err != nil {
			b.Fatal(err)
		}
		reply.Reset()
		if read := must(reply.ReadFrom(response.Body)); response.Body.Close() != nil || read < int64(size) || bytes.Contains(reply.Bytes(), []byte(`"fix"`)) {
			b.Fatalf("got %.900s", reply)
		}
		cpu += cpuTime() - before
	}
	b.ReportMetric(float64(cpu)/float64(b.N), "cpu-ns/op")
}

// serveOrder answers a GET with an order of at least this size, and an MCP call with the same as text in an event.
func serveOrder(size int) http.HandlerFunc {
	const line = `{"id":1234567,"name":"Office chair, grey","sku":"CH-2041-GR","price":129.5},`
	order := []byte(`{"customer":"c1","total":9000,"card":"4111 1111 1111 1111","lines":[` + strings.Repeat(line, size/len(line)+1) + `0]}`)
	results := map[string][]byte{
		"server/discover": []byte(`{"supportedVersions":["` + mcpwire.Modern + `"]}`),
		"tools/list":      []byte(`{"tools":[{"name":"get","inputSchema":{}}]}`),
		"tools/call":      fmt.Appendf(nil, `{"content":[{"type":"text","text":%q}]}`, order),
	}
	return func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodGet {
			w.Header().Set("Content-Type", "application/json")
			_, _ = w.Write(order)
			return
		}
		var request mcpwire.Message
		must(0, json.NewDecoder(r.Body).Decode(&request))
		w.Header().Set("Content-Type", mcpwire.EventStream)
		fmt.Fprintf(w, `data: {"jsonrpc":"2.0","id":%s,"result":`, request.ID)
		_, _ = w.Write(results[request.Method])
		_, _ = io.WriteString(w, "}\n\n")
	}
}

func cpuTime() time.Duration {
	var usage syscall.Rusage
	must(0, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}
