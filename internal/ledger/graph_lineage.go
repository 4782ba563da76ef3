package ledger

import (
	"context"

	"github.com/writ-dev/writ/internal/core/authorize"
	"github.com/writ-dev/writ/internal/core/graph"
	"github.com/writ-dev/writ/internal/core/record"
)

// A lineage goes this far back, and holds at most this many decisions.
const lineageDepth, lineageSize = 4, 100

func (r *graphReader) decision(id string) (*graph.Summary, error) {
	found, err := r.named(id)
	if err != nil {
		return nil, err
	}
	if len(found) == 0 {
		return nil, ErrNotFound
	}
	return found[0], nil
}

// Projected returns what the graph knows of a decision, or ErrNotFound.
func (l *Ledger) Projected(ctx context.Context, tenant, id string) (*graph.Summary, error) {
	return viewGraph(ctx, l, tenant, func(r *graphReader) (*graph.Summary, error) { return r.decision(id) })
}

// Lineage returns a decision with those that it rests on, or ErrNotFound.
func (l *Ledger) Lineage(ctx context.Context, tenant, id string) (graph.Lineage, error) {
	return viewGraph(ctx, l, tenant, func(r *graphReader) (lineage graph.Lineage, err error) {
		seen, wanted := map[string]bool{id: true}, []string{id}
		for depth := 0; len(wanted) > 0; depth++ {
			found, err := r.named(wanted...)
			if err != nil {
				return lineage, err
			}
			graph.SortByTime(found)
			lineage.Decisions, wanted = append(lineage.Decisions, found...), nil
			for _, source := range graph.Sources(found) {
				if !seen[source] && (depth == lineageDepth || len(seen) == lineageSize) {
					lineage.Truncated = true
				} else if !seen[source] {
					seen[source], wanted = true, append(wanted, source)
				}
			}
		}
		if len(lineage.Decisions) == 0 {
			return lineage, ErrNotFound
		}
		return lineage, nil
	})
}

// AddLink appends a link to the chain of its decision's run, open or not. note may be empty.
func (tx *Tx) AddLink(tenant string, link record.Link, note string) error {
	var payload any
	if note != "" {
		payload = record.Note{Text: note}
	}
	content, err := NewContent(record.KindLink, link, payload)
	if err != nil {
		return err
	}
	call, err := tx.Call(tenant, link.Decision)
	if err != nil {
		return err
	}
	run, err := tx.Run(tenant, call.Run)
	if err != nil {
		return err
	}
	return tx.Append(run, content, authorize.Changes{Progress: run.Progress})
}
