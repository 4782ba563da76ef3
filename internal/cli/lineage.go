package cli

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/spf13/cobra"

	ledgerv1 "github.com/writ-dev/writ/api/ledger/v1alpha1"
	"github.com/writ-dev/writ/internal/client"
)

func lineageCommand(c *cluster) *cobra.Command {
	return c.bind(&cobra.Command{
		Use:   "lineage DECISION",
		Short: "Draw what a decision rested on, and what came of it",
		Long: `Draw a decision's policies, evidence, exceptions, approvals, precedents, subjects
and outcomes, and those of the decisions that it rests on. -o json and -o yaml
give each edge's record, trace, time and snapshot. The name of an approval or
operation leads to its decision.`,
		Example: `  kubectl writ lineage dec-0b7d4e2a91c35f68d2a7
  kubectl writ lineage dec-0b7d4e2a91c35f68d2a7 -o dot | dot -Tsvg > lineage.svg`,
		Args: oneName(client.Decisions),
	}, func(ctx context.Context, args []string) error {
		lineage, err := getOfDecision(ctx, c, client.Lineage, objectName(args[0]))
		if err != nil {
			return err
		}
		if lineage.Truncated {
			defer c.notice("It goes further back. Ask for the lineage of one of the farthest decisions.")
		}
		drawn := newDrawing(lineage)
		if draw := map[string]func(*page){"tree": drawn.tree, "dot": drawn.dot, "mermaid": drawn.mermaid}[c.output]; draw != nil {
			return c.show(c.out, draw)
		}
		return c.print(lineage, drawn.tree)
	}, "tree", "dot", "mermaid")
}

// drawing identifies nodes by their index, so that untrusted text never becomes an identifier.
type drawing struct {
	ledgerv1.Lineage
	index map[string]int
}

func newDrawing(lineage ledgerv1.Lineage) drawing {
	d := drawing{lineage, map[string]int{}}
	for i, node := range lineage.Nodes {
		d.index[node.ID] = i
	}
	return d
}

func nodeLabel(node ledgerv1.Node) string { return detailed(node.Type+" "+node.Name, node.Detail) }

func (d drawing) tree(p *page) {
	if len(d.Nodes) == 0 {
		return
	}
	leaving, drawn := map[string][]ledgerv1.Edge{}, map[string]bool{}
	for _, edge := range d.Edges {
		leaving[edge.From] = append(leaving[edge.From], edge)
	}
	var branch func(id, indent string)
	branch = func(id, indent string) {
		drawn[id] = true
		for i, edge := range leaving[id] {
			fork, below := "├─ ", "│  "
			if i == len(leaving[id])-1 {
				fork, below = "└─ ", "   "
			}
			text := indent + fork + detailed(edge.Type+" "+nodeLabel(d.Nodes[d.index[edge.To]]), edge.Detail)
			if drawn[edge.To] && len(leaving[edge.To]) > 0 {
				p.line("%s, as above", text)
				continue
			}
			p.line("%s", text)
			branch(edge.To, indent+below)
		}
	}
	p.line("%s", nodeLabel(d.Nodes[0]))
	if own := leaving[d.Nodes[0].ID]; len(own) > 0 {
		p.line("│  at %s, in trace %s", own[0].Time.UTC().Format(time.RFC3339), own[0].Trace)
		if own[0].Snapshot != "" {
			p.line("│  on snapshot %s", own[0].Snapshot)
		}
	}
	branch(d.Nodes[0].ID, "")
}

// dotText also escapes &, since Graphviz reads entities in plain labels.
func dotText(text string) string {
	return `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`, `&`, `&amp;`).Replace(visible(text)) + `"`
}

func (d drawing) dot(p *page) {
	p.line("digraph lineage {")
	p.row(1, "rankdir=LR; node [shape=box];")
	for i, node := range d.Nodes {
		p.row(1, fmt.Sprintf("n%d [label=%s];", i, dotText(nodeLabel(node))))
	}
	for _, edge := range d.Edges {
		p.row(1, fmt.Sprintf("n%d -> n%d [label=%s];", d.index[edge.From], d.index[edge.To], dotText(detailed(edge.Type, edge.Detail))))
	}
	p.line("}")
}

// mermaidText escapes every character that Mermaid, Markdown or HTML could interpret.
func mermaidText(text string) string {
	var out strings.Builder
	runes := []rune(visible(text))
	plain := func(i int) bool {
		return i >= 0 && i < len(runes) && (unicode.IsLetter(runes[i]) || unicode.IsDigit(runes[i]))
	}
	for i, r := range runes {
		// Within a word, _ marks no emphasis.
		if plain(i) || strings.ContainsRune(" -.,/()", r) || r == '_' && plain(i-1) && plain(i+1) {
			out.WriteRune(r)
		} else {
			out.WriteString("#" + strconv.Itoa(int(r)) + ";")
		}
	}
	return `"` + out.String() + `"`
}

func (d drawing) mermaid(p *page) {
	p.line("flowchart LR")
	for i, node := range d.Nodes {
		p.row(1, fmt.Sprintf("n%d[%s]", i, mermaidText(nodeLabel(node))))
	}
	for _, edge := range d.Edges {
		p.row(1, fmt.Sprintf("n%d -->|%s| n%d", d.index[edge.From], mermaidText(detailed(edge.Type, edge.Detail)), d.index[edge.To]))
	}
}
