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
	s.scene("The same refund, from an unmodified MCP client")
	s.say("The official Go SDK's client gets WRIT_MCP_URL and the user's token, and knows nothing of Writ.")
	var session *mcp.ClientSession
	s.do(func() (err error) {
		session, err = s.Agent(harness.SupportRep()).ConnectMCP(s.ctx)
		return err
	})
	if s.err != nil {
		return
	}
	defer session.Close()

	var names []string
	s.do(func() error {
		for tool, err := range session.Tools(s.ctx, nil) {
			if err != nil {
				return err
			}
			names = append(names, tool.Name)
		}
		return nil
	})
	slices.Sort(names)
	s.observe("its tools are "+strings.Join(names, ", "), slices.Equal(names, []string{"check_eligibility", "issue_refund", "lookup_order"}))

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
	s.print("   ", "agent> "+name+" "+string(shown))
	var texts []string
	s.do(func() error {
		result, err := session.CallTool(s.ctx, &mcp.CallToolParams{Name: name, Arguments: args})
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
