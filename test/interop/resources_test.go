package interop

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	ledgerv1 "github.com/writ-dev/writ/api/ledger/v1alpha1"
	writv1 "github.com/writ-dev/writ/api/v1alpha1"
	"github.com/writ-dev/writ/internal/gateway/mcpwire"
	"github.com/writ-dev/writ/test/harness"
)

func TestAClientFollowsLinksAndHearsOfUpdatesFromServerEverything(t *testing.T) {
	t.Parallel()
	ctx, node := t.Context(), needNode(t)
	url := printedURL(t, node.command(t, "--import", testdata("loopback.mjs"), node.program("mcp-server-everything"), "streamableHttp"))
	g := govern(t, url, []string{"--read", "get-resource-links,toggle-subscriber-updates"}, func(c *writv1.Capability) {
		if c.Spec.MCP.Prompt == "args-prompt" {
			c.Spec.InputSchema = []byte(`{"type":"object","properties":{"city":{"enum":["Pune","Paris","Oslo"]}}}`)
		}
	})
	updated := make(chan string, 64)
	client, err := mcp.NewClient(&mcp.Implementation{Name: "agent", Version: "1"}, &mcp.ClientOptions{
		ResourceUpdatedHandler: func(_ context.Context, n *mcp.ResourceUpdatedNotificationRequest) { updated <- n.Params.URI },
	}).Connect(ctx, &mcp.StreamableClientTransport{Endpoint: g.Gateway.MCPURL}, &mcp.ClientSessionOptions{ProtocolVersion: mcpwire.Legacy})
	must(t, err)
	defer client.Close()

	links, err := client.CallTool(ctx, &mcp.CallToolParams{Name: "get-resource-links", Arguments: map[string]int{"count": 2}})
	must(t, err)
	var uri string
	for _, block := range links.Content[1:] {
		uri = block.(*mcp.ResourceLink).URI
		read, err := client.ReadResource(ctx, &mcp.ReadResourceParams{URI: uri})
		must(t, err)
		if contents := read.Contents[0]; !strings.HasPrefix(contents.Text+string(contents.Blob), "Resource ") {
			t.Errorf("%s holds %+v", uri, contents)
		}
		decision := fmt.Sprint(object(read.Meta["writ.dev/call"])["decision"])
		var replay ledgerv1.Replay
		explained, err := g.admin.Kubectl(ctx, "writ", "explain", decision)
		must(t, errors.Join(err, g.admin.JSON(ctx, &replay, "writ", "replay", decision)))
		if replay.Result != ledgerv1.ReplayEqual || !strings.Contains(explained, uri) {
			t.Errorf("the read of %s replays as %s, and is explained as:\n%s", uri, replay.Result, explained)
		}
	}

	completed, err := client.Complete(ctx, &mcp.CompleteParams{
		Ref:      &mcp.CompleteReference{Type: "ref/prompt", Name: "args-prompt"},
		Argument: mcp.CompleteParamsArgument{Name: "city", Value: "p"},
	})
	if must(t, err); fmt.Sprint(completed.Completion.Values) != "[Pune Paris]" {
		t.Errorf("completed as %v", completed.Completion.Values)
	}

	must(t, client.Subscribe(ctx, &mcp.SubscribeParams{URI: uri}))
	_, err = client.CallTool(ctx, &mcp.CallToolParams{Name: "toggle-subscriber-updates"})
	must(t, err)
	must(t, harness.Eventually(ctx, "an update of "+uri, func(context.Context) error {
		if len(updated) == 0 || <-updated != uri {
			return errors.New("there was none")
		}
		return nil
	}))
}
