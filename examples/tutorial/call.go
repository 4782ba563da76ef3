package main

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"os"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// call prints what a model would read. A refusal is such an answer too, and not an error.
func call(ctx context.Context, tool, args string) error {
	if !json.Valid([]byte(args)) {
		return fmt.Errorf(`the arguments %q are not JSON; write them like '{"order_id": "o1"}'`, args)
	}
	endpoint := cmp.Or(os.Getenv("WRIT_MCP_URL"), "http://127.0.0.1:7411/mcp")
	client := mcp.NewClient(&mcp.Implementation{Name: "tutorial", Version: "1.0.0"}, nil)
	session, err := client.Connect(ctx, &mcp.StreamableClientTransport{Endpoint: endpoint}, nil)
	if err != nil {
		return fmt.Errorf("no gateway answers at %s; start kubectl writ dev, or set WRIT_MCP_URL: %w", endpoint, err)
	}
	defer func() { _ = session.Close() }()
	result, err := session.CallTool(ctx, &mcp.CallToolParams{
		// Each call is a process of its own, so an MCP session could not tie them together.
		Meta: mcp.Meta{"writ.dev/session": cmp.Or(os.Getenv("CONVERSATION"), "tutorial")},
		Name: tool, Arguments: json.RawMessage(args),
	})
	if err != nil {
		return err
	}
	for _, block := range result.Content {
		if text, isText := block.(*mcp.TextContent); isText {
			fmt.Println(text.Text)
		}
	}
	return nil
}
