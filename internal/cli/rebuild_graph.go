package cli

import (
	"context"
	"encoding/json"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/runtime"

	ledgerv1 "github.com/writ-dev/writ/api/ledger/v1alpha1"
)

func rebuildGraphCommand(c *cluster) *cobra.Command {
	return c.bind(&cobra.Command{
		Use:   "rebuild-graph",
		Short: "Make the context graph of every namespace again from the signed records",
		Long: `Delete the context graph, and have the manager make it again from the signed
records. No record changes. Until it is done, queries of the graph say to try again.`,
		Args: cobra.NoArgs,
	}, func(ctx context.Context, _ []string) error {
		var rebuild ledgerv1.GraphRebuild
		rebuild.SetGroupVersionKind(ledgerv1.GroupVersion.WithKind("GraphRebuild"))
		body, err := json.Marshal(rebuild)
		if err != nil {
			return err
		}
		t := target{GroupVersionResource: ledgerv1.GroupVersion.WithResource("graphrebuilds")}
		request := c.client.Post().AbsPath("/apis", t.Group, t.Version).Resource(t.Resource).SetHeader("Content-Type", runtime.ContentTypeJSON).Body(body)
		if err := c.send(ctx, request, t, &rebuild); err != nil {
			return err
		}
		return c.print(rebuild, func(p *page) { p.line("The manager is making the graph again. Queries work once it has caught up.") })
	})
}
