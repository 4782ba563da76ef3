package main

import (
	"context"
	"encoding/json"
	"net/http"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/writ-dev/writ/examples/refund/shop"
)

// upstream answers as the example's shop does, but at once: every order exists, and it keeps no books.
func (role) upstream(context.Context) (http.Handler, error) {
	reply := func(w http.ResponseWriter, value any) {
		w.Header().Set("Content-Type", "application/json")
		_, _ = w.Write(encode(value))
	}
	mux := http.NewServeMux()
	mux.HandleFunc("GET /orders/{id}", func(w http.ResponseWriter, r *http.Request) {
		reply(w, shop.Order{ID: r.PathValue("id"), Customer: shop.Customer, Item: "Office chair", TotalINR: 9000})
	})
	mux.HandleFunc("POST /refunds", func(w http.ResponseWriter, r *http.Request) {
		var request shop.RefundRequest
		if err := json.NewDecoder(r.Body).Decode(&request); err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		reply(w, shop.Refund{Transaction: "txn_" + request.Order, RefundRequest: request})
	})

	// Only evidence is gathered from this tool. No timed call reaches it.
	returns := mcp.NewServer(&mcp.Implementation{Name: "shop", Version: "1.0.0"}, nil)
	returns.AddTool(&mcp.Tool{Name: "check_eligibility", InputSchema: json.RawMessage(`{"type":"object"}`)},
		func(_ context.Context, request *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			answer := shop.Eligibility{Customer: shop.Customer, Eligible: true}
			err := json.Unmarshal(request.Params.Arguments, &answer)
			return &mcp.CallToolResult{StructuredContent: answer, Content: []mcp.Content{&mcp.TextContent{Text: string(encode(answer))}}}, err
		})
	mux.Handle("/mcp", mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return returns },
		&mcp.StreamableHTTPOptions{Stateless: true, JSONResponse: true}))
	return mux, nil
}
