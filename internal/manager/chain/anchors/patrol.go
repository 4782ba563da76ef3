package anchors

import (
	"context"
	"time"

	"github.com/writ-dev/writ/internal/core/record"
	"github.com/writ-dev/writ/internal/store"
)

// Patrol checks the anchors again and again, at a cost that does not grow with the ledger. It is for one goroutine.
type Patrol struct {
	Anchors *Service
	// Steps is how many calls of Continue each round spends on the anchors that earlier rounds have checked.
	Steps int

	// checked is where the last round ended, and old the walk that goes round.
	checked record.Head
	old     Check
}

// Round checks the anchors that were made since the last round, and the next part of the older ones.
// The first round checks them all.
func (p *Patrol) Round(ctx context.Context) error {
	head, err := store.Get(ctx, p.Anchors.DB, Head)
	if err != nil {
		return err
	}
	// A recovery or a restored database also breaks a walk, so only a whole check says what is wrong.
	if p.checked.Seq == 0 || p.advance(ctx, Check{At: p.checked, End: head}) != nil {
		p.checked, p.old = record.Head{}, Check{}
		if err := p.Anchors.CheckAll(ctx); err != nil {
			return err
		}
	}
	p.checked = head
	return nil
}

func (p *Patrol) advance(ctx context.Context, fresh Check) (err error) {
	if p.old.Done() {
		p.old = Check{End: fresh.At}
		err = p.Anchors.Start(ctx, &p.old, time.Time{})
	}
	for step := 0; err == nil && step < p.Steps && !p.old.Done(); step++ {
		err = p.Anchors.Continue(ctx, &p.old)
	}
	for err == nil && !fresh.Done() {
		err = p.Anchors.Continue(ctx, &fresh)
	}
	return err
}
