package main

import (
	"context"
	"crypto/subtle"
	"errors"
	"fmt"
	"log"
	"net"
	"net/http"
	"os"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

type loginArgs struct {
	Email string `json:"email"`
}

type login struct {
	Customer string `json:"customer_id"`
}

type orderArgs struct {
	Order string `json:"order_id"`
}

type order struct {
	Customer string  `json:"customer_id"`
	Status   string  `json:"status"`
	Total    float64 `json:"total"`
}

var customers = map[string]string{"asha@example.com": "asha", "ben@example.com": "ben"}

// shop enforces no policy of its own.
type shop struct {
	mu     sync.Mutex
	orders map[string]order
}

func (*shop) logIn(args loginArgs) (login, error) {
	id, known := customers[args.Email]
	if !known {
		return login{}, fmt.Errorf("no customer has the email %q", args.Email)
	}
	return login{Customer: id}, nil
}

func (s *shop) get(args orderArgs) (order, error) {
	found, known := s.orders[args.Order]
	if !known {
		return order{}, fmt.Errorf("there is no order %q", args.Order)
	}
	return found, nil
}

func (s *shop) cancel(args orderArgs) (order, error) {
	found, err := s.get(args)
	if err == nil {
		found.Status = "cancelled"
		s.orders[args.Order] = found
		log.Printf("cancelled %s", args.Order)
	}
	return found, err
}

func addTool[In, Out any](server *mcp.Server, s *shop, name, description string, tool func(In) (Out, error)) {
	mcp.AddTool(server, &mcp.Tool{Name: name, Description: description},
		func(_ context.Context, _ *mcp.CallToolRequest, args In) (*mcp.CallToolResult, Out, error) {
			s.mu.Lock()
			defer s.mu.Unlock()
			out, err := tool(args)
			return nil, out, err
		})
}

func newHandler(token string) http.Handler {
	s := &shop{orders: map[string]order{
		"o1": {Customer: "asha", Status: "pending", Total: 40},
		"o2": {Customer: "asha", Status: "pending", Total: 900},
		"o3": {Customer: "asha", Status: "shipped", Total: 25},
		"o4": {Customer: "ben", Status: "pending", Total: 60},
	}}
	server := mcp.NewServer(&mcp.Implementation{Name: "shop", Version: "1.0.0"}, nil)
	addTool(server, s, "log_in", "Finds the customer who has an email address.", s.logIn)
	addTool(server, s, "get_order", "Returns an order.", s.get)
	addTool(server, s, "cancel_order", "Cancels an order, and returns it.", s.cancel)
	tools := mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, &mcp.StreamableHTTPOptions{Stateless: true})
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if subtle.ConstantTimeCompare([]byte(r.Header.Get("Authorization")), []byte("Bearer "+token)) != 1 {
			http.Error(w, "the shop's token is missing or wrong", http.StatusUnauthorized)
			return
		}
		tools.ServeHTTP(w, r)
	})
}

func serve(listen string) error {
	token := os.Getenv("SHOP_TOKEN")
	if token == "" {
		return errors.New("set SHOP_TOKEN to the bearer token that callers must send")
	}
	listener, err := new(net.ListenConfig).Listen(context.Background(), "tcp", listen)
	if err != nil {
		return err
	}
	log.Printf("The shop serves MCP at http://%s/mcp", listener.Addr())
	server := &http.Server{Handler: newHandler(token), ReadHeaderTimeout: 10 * time.Second}
	return server.Serve(listener)
}
