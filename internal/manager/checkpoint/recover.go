package checkpoint

import (
	"context"
	"errors"
	"time"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/model"
	"github.com/writ-dev/writ/internal/core/promotion"
	"github.com/writ-dev/writ/internal/core/record"
	"github.com/writ-dev/writ/internal/ledger"
)

// Recovery is a gap, and what was done about it. It is recorded in the ledger.
type Recovery struct {
	// Gap is empty if the ledger is not behind, and then nothing is done.
	Gap string `json:"gap"`
	// Ledger, Head and Time are those of the last checkpoint: how far the lost records went at least.
	Ledger string      `json:"checkpoint_ledger"`
	Head   record.Head `json:"checkpoint_head"`
	Time   time.Time   `json:"checkpoint_time"`

	By     string `json:"by"`
	Reason string `json:"reason"`
	// These count the runs closed, the approvals voided, and the stops and withdrawals put back.
	Runs      int `json:"runs"`
	Approvals int `json:"approvals"`
	Stops     int `json:"stops"`
	// Erasures counts those that were repeated, and EraseAgain describes each that is left for people to repeat.
	Erasures   int      `json:"erasures,omitempty"`
	EraseAgain []string `json:"erase_again,omitempty"`
}

func gapOf(stored Checkpoint) Recovery {
	return Recovery{Gap: stored.gap(), Ledger: stored.Ledger, Head: stored.Head, Time: stored.Time}
}

// Inspect returns the gap, if there is one now, and counts the stops in the checkpoint that the ledger lacks.
func (g *Guard) Inspect(ctx context.Context) (Recovery, error) {
	if err := g.Publish(ctx); err != nil {
		return Recovery{}, err
	}
	known := g.known.Load()
	found := gapOf(*known)
	if found.Gap == "" {
		return found, nil
	}
	for _, stop := range known.Stops {
		state, err := g.ledger.StopState(ctx, stop.Stop)
		if err != nil {
			return found, err
		}
		if state == ledger.StopMissing {
			found.Stops++
		}
	}
	return found, nil
}

// Recover accepts a gap, and lets calls go on. Open runs and approvals are voided, since
// their budgets may have been spent and they may have been redeemed in what was lost.
func (g *Guard) Recover(ctx context.Context, eraser Eraser, by, reason string) (recovery Recovery, err error) {
	err = g.update(ctx, func(stored Checkpoint) (Checkpoint, error) {
		if stored.gap() == "" {
			return stored, nil
		}
		recovery = gapOf(stored)
		recovery.By, recovery.Reason = by, reason
		var err error
		if recovery.Runs, recovery.Approvals, err = g.void(ctx, ""); err != nil {
			return stored, err
		}
		if recovery.Stops, err = g.restoreAll(ctx, stored, by); err != nil {
			return stored, err
		}
		if err := g.restoreErasures(ctx, eraser, stored, &recovery); err != nil {
			return stored, err
		}
		if err := g.ledger.Update(ctx, func(tx *ledger.Tx) error { return tx.RecordRecovery(recovery) }); err != nil {
			return stored, err
		}
		if err := g.ledger.Anchor(ctx); err != nil {
			return stored, err
		}
		current, err := g.current(ctx)
		if err == nil {
			current.Erasures, err = g.listErasures(ctx, nil)
		}
		if err == nil {
			g.inForce.Store(new(setOf(current.Stops)))
		}
		return current.bounded(), err
	})
	return recovery, err
}

// restoreAll puts in force all that may have been before the gap, and counts what the ledger lacked.
func (g *Guard) restoreAll(ctx context.Context, stored Checkpoint, by string) (int, error) {
	repaired, err := g.ledger.RepairStops(ctx)
	if err != nil {
		return 0, err
	}
	restored, err := g.restoreMissing(ctx, stored.Stops)
	if err != nil {
		return 0, err
	}
	precautions, err := g.namespaceStops(ctx, stored, by)
	if err != nil {
		return 0, err
	}
	for _, stop := range append(precautions, withdrawals(stored.Trials, by)...) {
		if lacked, err := g.restore(ctx, stop); err != nil {
			return 0, err
		} else if lacked {
			restored++
		}
	}
	return repaired + restored, nil
}

// namespaceStops take the place of lost stops that did not fit in the checkpoint.
func (g *Guard) namespaceStops(ctx context.Context, stored Checkpoint, by string) (stops []Stop, err error) {
	if stored.isConfined() {
		return nil, nil
	}
	now, err := g.ledger.Now(ctx)
	if err != nil {
		return nil, err
	}
	tenants, err := g.incomplete(ctx, stored)
	for _, tenant := range tenants {
		stops = append(stops, Stop{Stop: ledger.Stop{Tenant: tenant, Stop: model.Stop{
			Key: model.StopKey(model.StopNamespace, ""), By: by, At: now,
			Reason: "records were lost, and the checkpoint had no room for all of this namespace's stops, rollbacks and candidates; check them, then resume",
		}}})
	}
	return stops, err
}

// withdrawals keep pins that had not passed from passing now, as first pins or for want of recorded calls.
func withdrawals(trials []ledger.Trial, by string) (stops []Stop) {
	for _, trial := range trials {
		stop := model.Stop{Key: model.PinStop(trial.Release, trial.Digest), By: by, Reason: "it had not passed its gates when records were lost"}
		stops = append(stops, Stop{Stop: ledger.Stop{Tenant: trial.Tenant, Stop: stop}, Pin: spec.Pin{Pack: trial.Pack}})
	}
	return stops
}

func (g *Guard) void(ctx context.Context, tenant string) (runs, approvals int, err error) {
	const batch = 200
	for more := true; more && err == nil; {
		var closed, voided int
		err = g.ledger.Update(ctx, func(tx *ledger.Tx) (err error) {
			closed, voided, more, err = tx.Void(tenant, batch)
			return err
		})
		runs, approvals = runs+closed, approvals+voided
	}
	return runs, approvals, err
}

// restore puts a stop back in force, and reports whether the ledger lacked it.
func (g *Guard) restore(ctx context.Context, stop Stop) (lacked bool, err error) {
	release, digest, isWithdrawal := stop.Withdrawn()
	var history []promotion.Event
	if isWithdrawal {
		if history, err = g.ledger.History(ctx, stop.Tenant, release); err != nil {
			return false, err
		}
	}
	err = g.ledger.Update(ctx, func(tx *ledger.Tx) error {
		present, err := tx.Stops(stop.Tenant, []string{stop.Key})
		switch lacked = len(present) == 0; {
		case err != nil || !lacked:
			return err
		case isWithdrawal:
			return tx.AppendHistory(stop.Tenant, release, len(history),
				[]promotion.Event{{Kind: promotion.Withdrawn, Pin: stop.Pin, Digest: digest, By: stop.By, Reason: stop.Reason}})
		}
		return tx.Stop(stop.Tenant, stop.Stop.Stop)
	})
	if errors.Is(err, ledger.ErrConflict) {
		return g.restore(ctx, stop)
	}
	return lacked, err
}
