package player

import (
	"cmp"
	"context"
	"encoding/json"
	"net/http"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/test/harness"
)

const readReservation = "get_reservation_details"

// airline is an MCP server that answers with the recorded result of the step being played. The recordings have no
// database, so it answers a gateway's lookup with the reservation as the conversation last showed it.
type airline struct {
	mu       sync.Mutex
	step     Step
	received []string
	// shown holds the latest result for each reservation's id.
	shown map[string]string
}

func (a *airline) handler(tools []spec.Definition, credential string) http.Handler {
	server := mcp.NewServer(&mcp.Implementation{Name: "airline", Version: "1.0.0"}, nil)
	for _, tool := range tools {
		server.AddTool(&mcp.Tool{Name: tool.MCP.Tool, Description: tool.Description, InputSchema: tool.InputSchema}, a.answer)
	}
	serve := mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, &mcp.StreamableHTTPOptions{Stateless: true})
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer "+credential {
			http.Error(w, "wrong credential", http.StatusUnauthorized)
			return
		}
		serve.ServeHTTP(w, r)
	})
}

func (a *airline) answer(_ context.Context, request *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	asked, _ := reservationID(request.Params.Arguments)
	if request.Params.Name == readReservation && a.step.Tool != readReservation {
		if reservation, known := a.shown[asked]; known {
			return harness.TextResult(reservation, false), nil
		}
		return harness.TextResult("Error: the conversation has not shown this reservation", true), nil
	}
	a.received = append(a.received, request.Params.Name)
	if id, isObject := reservationID([]byte(a.step.Result)); isObject && !a.step.IsError {
		a.shown[cmp.Or(id, asked)] = a.step.Result
	}
	return harness.TextResult(a.step.Result, a.step.IsError), nil
}

func reservationID(data []byte) (id string, isObject bool) {
	var object struct {
		ID string `json:"reservation_id"`
	}
	err := json.Unmarshal(data, &object)
	return object.ID, err == nil
}

// forget starts a new conversation.
func (a *airline) forget() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.shown = map[string]string{}
}

func (a *airline) cue(step Step) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.step = step
}

// take returns the tools that were called since it was last called, leaving out lookups.
func (a *airline) take() []string {
	a.mu.Lock()
	defer a.mu.Unlock()
	received := a.received
	a.received = nil
	return received
}
