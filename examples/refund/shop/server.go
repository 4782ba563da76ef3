package shop

import (
	"context"
	"crypto/subtle"
	"encoding/json"
	"net/http"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// Handler serves the three tools as an HTTP API and, at /mcp, as an MCP server.
// Every request needs the credential as its bearer token.
func (s *Shop) Handler(credential string) http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /orders/{id}", func(w http.ResponseWriter, r *http.Request) {
		order, err := s.lookup(r.PathValue("id"))
		reply(w, order, err)
	})
	mux.HandleFunc("GET /orders/{id}/eligibility", func(w http.ResponseWriter, r *http.Request) {
		eligibility, err := s.eligibility(r.PathValue("id"))
		reply(w, eligibility, err)
	})
	mux.HandleFunc("POST /refunds", func(w http.ResponseWriter, r *http.Request) {
		var request RefundRequest
		if err := json.NewDecoder(r.Body).Decode(&request); err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		refund, err := s.refund(request)
		reply(w, refund, err)
	})
	mux.HandleFunc("GET /books", func(w http.ResponseWriter, _ *http.Request) { reply(w, s.Books(), nil) })
	mux.Handle("/mcp", s.mcpHandler())

	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if subtle.ConstantTimeCompare([]byte(r.Header.Get("Authorization")), []byte("Bearer "+credential)) != 1 {
			http.Error(w, "the shop's credential is missing or wrong", http.StatusUnauthorized)
			return
		}
		mux.ServeHTTP(w, r)
	})
}

// reply answers 404 for an error, since an unknown order is all that can go wrong.
func reply(w http.ResponseWriter, value any, err error) {
	if err != nil {
		http.Error(w, err.Error(), http.StatusNotFound)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(value)
}

type orderArgs struct {
	Order string `json:"order_id"`
}

func (s *Shop) mcpHandler() http.Handler {
	server := mcp.NewServer(&mcp.Implementation{Name: "shop", Version: "1.0.0"}, nil)
	addTool(server, "lookup_order", func(args orderArgs) (Order, error) { return s.lookup(args.Order) })
	addTool(server, "check_eligibility", func(args orderArgs) (Eligibility, error) { return s.eligibility(args.Order) })
	addTool(server, "issue_refund", s.refund)
	return mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, &mcp.StreamableHTTPOptions{Stateless: true})
}

func addTool[In, Out any](server *mcp.Server, name string, tool func(In) (Out, error)) {
	mcp.AddTool(server, &mcp.Tool{Name: name},
		func(_ context.Context, _ *mcp.CallToolRequest, args In) (*mcp.CallToolResult, Out, error) {
			out, err := tool(args)
			return nil, out, err
		})
}
