package main

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/writ-dev/writ/internal/core/contract"
	"github.com/writ-dev/writ/test/harness"
)

func refundOverMCP(s *story) {
	const order = "ord_lamp"
	s.Scene("The same refund, from an unmodified MCP client")
	s.Say("The official Go SDK's client gets WRIT_MCP_URL and the user's token, and knows nothing of Writ.")
	var session *mcp.ClientSession
	s.Do(func() (err error) {
		session, err = s.Agent(harness.SupportRep()).ConnectMCP(s.Ctx)
		return err
	})
	if s.Err != nil {
		return
	}
	defer session.Close()

	var names []string
	s.Do(func() error {
		for tool, err := range session.Tools(s.Ctx, nil) {
			if err != nil {
				return err
			}
			names = append(names, tool.Name)
		}
		return nil
	})
	slices.Sort(names)
	s.Observe("its tools are "+strings.Join(names, ", "),
		slices.Equal(names, []string{"check_eligibility", "issue_refund", "lookup_order", "writ_repeat"}))

	refund := harness.RefundCall(order, 4200).Args
	s.callTool(session, "lookup_order", harness.OrderArgs(order), allowed)
	s.callTool(session, "check_eligibility", harness.OrderArgs(order), allowed)
	request := s.request(s.callTool(session, "issue_refund", refund, pending))
	s.paid(order)
	s.approve(request)
	s.callTool(session, "issue_refund", refund, allowed)
	s.callTool(session, "issue_refund", refund, repeated)
	s.paid(order, 4200)
}

func (s *story) callTool(session *mcp.ClientSession, name string, args any, want outcome) (metadata contract.ToolMetadata) {
	shown, _ := json.Marshal(args)
	s.Print("   ", "agent> "+name+" "+string(shown))
	var texts []string
	s.Do(func() error {
		result, err := session.CallTool(s.Ctx, &mcp.CallToolParams{Name: name, Arguments: args})
		if err != nil {
			return err
		}
		for _, block := range result.Content {
			if text, ok := block.(*mcp.TextContent); ok {
				texts = append(texts, strings.TrimSpace(text.Text))
			}
		}
		metadata, err = harness.CallMetadata(result)
		return err
	})
	s.answer(metadata, strings.Join(texts, " "), want)
	return metadata
}
