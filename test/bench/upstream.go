package main

import (
	"context"
	"encoding/json"
	"net/http"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/writ-dev/writ/examples/refund/shop"
	"github.com/writ-dev/writ/test/harness"
)

// upstream answers as the example's shop does, but at once: every order exists, and it keeps no books.
func (role) upstream(context.Context) (http.Handler, error) {
	reply := func(w http.ResponseWriter, value any, list []byte) {
		w.Header().Set("Content-Type", "application/json")
		body := encode(value)
		if list != nil {
			_, _ = w.Write(body[:len(body)-1])
			body = list
		}
		_, _ = w.Write(body)
	}
	mux := http.NewServeMux()
	mux.HandleFunc("GET /orders/{id}", func(w http.ResponseWriter, r *http.Request) {
		order := shop.Order{ID: r.PathValue("id"), Customer: shop.Customer, Item: "Office chair", TotalINR: 9000}
		reply(w, order, largeList(harness.Lookup, order.ID))
	})
	mux.HandleFunc("POST /refunds", func(w http.ResponseWriter, r *http.Request) {
		var request shop.RefundRequest
		if err := json.NewDecoder(r.Body).Decode(&request); err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		reply(w, shop.Refund{Transaction: "txn_" + request.Order, RefundRequest: request}, largeList(harness.Pay, request.Order))
	})

	// Only evidence is gathered from this tool. No timed call reaches it.
	returns := mcp.NewServer(&mcp.Implementation{Name: "shop", Version: "1.0.0"}, nil)
	returns.AddTool(&mcp.Tool{Name: "check_eligibility", InputSchema: json.RawMessage(`{"type":"object"}`)},
		func(_ context.Context, request *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			answer := shop.Eligibility{Customer: shop.Customer, Eligible: true}
			err := json.Unmarshal(request.Params.Arguments, &answer)
			return &mcp.CallToolResult{
				StructuredContent: answer, Content: []mcp.Content{&mcp.TextContent{Text: string(encode(answer))}},
			}, err
		})
	mux.Handle("/mcp", withLargeAnswers(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return returns },
		&mcp.StreamableHTTPOptions{Stateless: true, JSONResponse: true})))
	return mux, nil
}
