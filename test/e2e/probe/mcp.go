package main

import (
	"context"
	"fmt"
	"os"
	"sync/atomic"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

var implementation = &mcp.Implementation{Name: "probe", Version: "1"}

// serveStdio has a tool that shows the state of its process, and one that ends it.
func serveStdio() error {
	var calls atomic.Int64
	server := mcp.NewServer(implementation, nil)
	mcp.AddTool(server, &mcp.Tool{Name: "count"}, func(context.Context, *mcp.CallToolRequest, struct{}) (*mcp.CallToolResult, any, error) {
		text := fmt.Sprintf("call %d, with %s and %s", calls.Add(1), os.Getenv("GREETING"), os.Getenv("NOTES_KEY"))
		return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: text}}}, nil, nil
	})
	mcp.AddTool(server, &mcp.Tool{Name: "crash"}, func(context.Context, *mcp.CallToolRequest, struct{}) (*mcp.CallToolResult, any, error) {
		panic("the server was asked to crash")
	})
	return server.Run(context.Background(), &mcp.StdioTransport{})
}

func callTool(name string) error {
	ctx := context.Background()
	transport := &mcp.StreamableClientTransport{Endpoint: os.Getenv("WRIT_MCP_URL")}
	session, err := mcp.NewClient(implementation, nil).Connect(ctx, transport, nil)
	if err != nil {
		return err
	}
	defer session.Close()
	result, err := session.CallTool(ctx, &mcp.CallToolParams{Name: name, Arguments: struct{}{}})
	if err != nil {
		return err
	}
	for _, block := range result.Content {
		if text, ok := block.(*mcp.TextContent); ok {
			fmt.Println(text.Text)
		}
	}
	return nil
}
