package ledger

import (
	"context"
	"fmt"
	"time"

	"github.com/writ-dev/writ/internal/core/graph"
	"github.com/writ-dev/writ/internal/core/promotion"
	"github.com/writ-dev/writ/internal/core/record"
	"github.com/writ-dev/writ/internal/core/replay"
)

// correctedOutcome is the later outcome that a correction links to its decision.
const correctedOutcome = "corrected"

// Proposal is a correction in the history of a Release.
type Proposal struct {
	Tenant, ID, Release string
	CreatedAt           time.Time
	*promotion.Proposal
}

// Proposals lists proposals, in whatever state.
func (l *Ledger) Proposals(ctx context.Context, q Query) (Page[Proposal], error) {
	page, err := list(ctx, l, q, listing[Proposal]{
		query: `SELECT tenant, id, release_name, created_at FROM proposals d`, runColumn: "run_id",
		fields:   func(p *Proposal) []any { return []any{&p.Tenant, &p.ID, &p.Release, asTime{&p.CreatedAt}} },
		position: func(p Proposal) (time.Time, string) { return p.CreatedAt, p.ID },
	})
	for i, row := range page.Items {
		history, err := l.History(ctx, row.Tenant, row.Release)
		if err != nil {
			return page, err
		}
		if page.Items[i].Proposal = promotion.FindProposal(history, row.ID); page.Items[i].Proposal == nil {
			return page, fmt.Errorf("the history of Release %s lacks the proposal %s; run: kubectl writ verify", row.Release, row.ID)
		}
	}
	return page, err
}

// Regression makes a case of a decision from its run's payloads. Nothing is copied, so there is nothing more to erase.
func (l *Ledger) Regression(ctx context.Context, tenant, decision string) (*replay.Regression, error) {
	var call Call
	run, err := view(ctx, l, func(tx *Tx) (_ *Run, err error) {
		if call, err = tx.Call(tenant, decision); err != nil {
			return nil, err
		}
		return tx.Run(tenant, call.Run)
	})
	if err != nil {
		return nil, err
	}
	recorded, err := l.Pin(ctx, tenant, run.Pin)
	if err != nil {
		return nil, err
	}
	return replay.NewRegression(ctx, run.Run, recorded, call.First, &source{ledger: l, run: run})
}

// followCorrection lists a new proposal, and tells its decision of it or of its dismissal.
func (tx *Tx) followCorrection(tenant, release string, event promotion.Event) error {
	correction := event.Correction
	link := record.Link{Type: record.LinkOutcome, Decision: correction.Decision, Target: correctedOutcome, Assessment: graph.Neutral, By: event.By}
	if event.Kind == promotion.Corrected {
		link.Assessment = graph.Negative
		if err := tx.exec(`INSERT INTO proposals (tenant, id, release_name, run_id, created_at) VALUES ($1, $2, $3, $4, $5)`,
			tenant, correction.Proposal, release, correction.Run, tx.Now.UnixMicro()); err != nil {
			return err
		}
	}
	return tx.AddLink(tenant, link, "")
}
