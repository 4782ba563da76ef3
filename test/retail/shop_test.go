package retail

import (
	"context"
	"encoding/json"
	"maps"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/writ-dev/writ/test/harness"
)

// records holds a shop's users, orders and products, by table and then by id.
type records map[string]map[string]json.RawMessage

// recordReads gives the table and the key argument of each tool that is answered from the records.
var recordReads = map[string]struct{ table, key string }{
	"get_user_details":    {"users", "user_id"},
	"get_order_details":   {"orders", "order_id"},
	"get_product_details": {"products", "product_id"},
}

// shop is an MCP server that enforces nothing. It answers reads from its records, and other calls as its script says.
type shop struct {
	url string

	mu      sync.Mutex
	records records
	script  func() step
	// scripted lists the calls that the script answered, and reads counts the others.
	scripted []string
	reads    int
}

// startShop serves the tools as τ-bench defines them.
func startShop(t *testing.T) *shop {
	t.Helper()
	s, server := &shop{}, mcp.NewServer(&mcp.Implementation{Name: "retail", Version: "1.0.0"}, nil)
	for _, tool := range readShared[[]*mcp.Tool](t, "tools.json")[0] {
		server.AddTool(tool, s.answer)
	}
	handler := mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, &mcp.StreamableHTTPOptions{Stateless: true})
	listener := httptest.NewServer(handler)
	t.Cleanup(listener.Close)
	s.url = listener.URL + "/mcp"
	return s
}

func (s *shop) answer(_ context.Context, request *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if read, ok := recordReads[request.Params.Name]; ok {
		var args map[string]string
		if err := json.Unmarshal(request.Params.Arguments, &args); err != nil {
			return nil, err
		}
		s.reads++
		if record, found := s.records[read.table][args[read.key]]; found {
			return harness.TextResult(string(record), false), nil
		}
		return harness.TextResult("Error: not found", true), nil
	}
	s.scripted = append(s.scripted, request.Params.Name)
	answer := s.script()
	for table, changed := range answer.Changes {
		maps.Copy(s.records[table], changed)
	}
	return harness.TextResult(answer.Result, answer.IsError), nil
}

// reset starts again from some records, which it does not change.
func (s *shop) reset(start records) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.records = records{}
	for name, table := range start {
		s.records[name] = maps.Clone(table)
	}
}

// cue sets the answer to the next calls that are not reads of records.
func (s *shop) cue(answer step) { s.follow(func() step { return answer }) }

func (s *shop) follow(script func() step) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.script, s.scripted, s.reads = script, nil, 0
}

// received returns what the shop was sent since its script was set.
func (s *shop) received() (scripted []string, reads int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.scripted, s.reads
}
