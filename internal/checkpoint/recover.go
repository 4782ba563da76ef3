package checkpoint

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/authorize"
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
}

func gapOf(stored Checkpoint) Recovery {
	return Recovery{Gap: stored.Gap, Ledger: stored.Ledger, Head: stored.Head, Time: stored.Time}
}

// Inspect returns the gap, if there is one now.
func (g *Guard) Inspect(ctx context.Context) (Recovery, error) {
	if err := g.Publish(ctx); err != nil {
		return Recovery{}, err
	}
	return gapOf(*g.known.Load()), nil
}

// Recover accepts a gap, and lets calls go on. Open runs and approvals are voided, since
// their budgets may have been spent and they may have been redeemed in what was lost.
func (g *Guard) Recover(ctx context.Context, by, reason string) (recovery Recovery, err error) {
	err = g.update(ctx, func(stored Checkpoint) (Checkpoint, error) {
		if stored.Gap == "" {
			return stored, nil
		}
		recovery = gapOf(stored)
		recovery.By, recovery.Reason = by, reason
		var err error
		if recovery.Runs, recovery.Approvals, err = g.void(ctx, ""); err != nil {
			return stored, err
		}
		for _, stop := range slices.Concat(stored.Stops, withdrawals(stored.Trials, by)) {
			restored, err := g.restore(ctx, stop)
			if err != nil {
				return stored, err
			}
			if restored {
				recovery.Stops++
			}
		}
		if err := g.ledger.Update(ctx, func(tx *ledger.Tx) error { return tx.RecordRecovery(recovery) }); err != nil {
			return stored, err
		}
		if err := g.ledger.Anchor(ctx); err != nil {
			return stored, err
		}
		return g.current(ctx)
	})
	return recovery, err
}

// withdrawals keep pins that had not passed from passing now, as first pins or for want of recorded calls.
func withdrawals(trials []ledger.Trial, by string) (stops []Stop) {
	for _, trial := range trials {
		stop := authorize.Stop{Key: authorize.PinStop(trial.Release, trial.Digest), By: by, Reason: "it had not passed its gates when records were lost"}
		stops = append(stops, Stop{Stop: ledger.Stop{Tenant: trial.Tenant, Stop: stop}, Pin: spec.Pin{Pack: trial.Pack}})
	}
	return stops
}

func (g *Guard) void(ctx context.Context, tenant string) (runs, approvals int, err error) {
	const batch = 200
	for more := true; more && err == nil; {
		var closed, voided int
		err = g.ledger.Update(ctx, func(tx *ledger.Tx) (err error) {
			closed, voided, err = tx.Void(tenant, batch)
			return err
		})
		runs, approvals, more = runs+closed, approvals+voided, closed == batch || voided == batch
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

// Adoption says which namespace takes over the records of an earlier one of its name.
type Adoption struct {
	Tenant, Namespace, Predecessor string
	By, Reason                     string
}

// ErrAdoption is wrapped by the refusal of an adoption.
var ErrAdoption = errors.New("nothing was adopted")

// Adopt gives a recreated namespace the records, versions, history and stops of
// its predecessor. The predecessor's open runs and approvals are voided.
func (g *Guard) Adopt(ctx context.Context, adoption Adoption) (runs, approvals int, err error) {
	check := func(tx *ledger.Tx) error {
		earlier, err := tx.Predecessors(adoption.Tenant, adoption.Namespace)
		if err != nil {
			return err
		}
		if adoption.Predecessor, err = adoption.choose(earlier); err != nil {
			return err
		}
		used, err := tx.HasRuns(adoption.Tenant)
		if used {
			return fmt.Errorf("%w: %s has runs of its own, whose operations would be forgotten; "+
				"make the namespace again, and adopt before its agents start", ErrAdoption, adoption.Namespace)
		}
		return err
	}
	if err := g.ledger.View(ctx, check); err != nil {
		return 0, 0, err
	}
	if err := g.handOver(ctx, adoption); err != nil {
		return 0, 0, err
	}
	if runs, approvals, err = g.void(ctx, adoption.Predecessor); err != nil {
		return runs, approvals, err
	}
	return runs, approvals, g.ledger.Update(ctx, func(tx *ledger.Tx) error {
		if err := check(tx); err != nil {
			return err
		}
		return tx.Adopt(adoption.Tenant, adoption.Predecessor, adoption.By, adoption.Reason)
	})
}

// handOver keeps the heir's own stops in force, since it is about to use its predecessor's.
func (g *Guard) handOver(ctx context.Context, adoption Adoption) error {
	current, err := g.current(ctx)
	for _, stop := range current.Stops {
		if err == nil && stop.Tenant == adoption.Tenant {
			stop.Tenant = adoption.Predecessor
			_, err = g.restore(ctx, stop)
		}
	}
	return err
}

// choose returns the predecessor that was asked for, or the only one that there is.
func (a Adoption) choose(earlier []ledger.Predecessor) (string, error) {
	var choices []string
	for _, p := range earlier {
		if p.Tenant == a.Predecessor || (a.Predecessor == "" && len(earlier) == 1) {
			return p.Tenant, nil
		}
		choices = append(choices, fmt.Sprintf("%s (from %s, %d runs)", p.Tenant, p.FirstSeen.UTC().Format(time.RFC3339), p.Runs))
	}
	if len(choices) == 0 {
		return "", fmt.Errorf("%w: the ledger knows no earlier namespace named %s", ErrAdoption, a.Namespace)
	}
	return "", fmt.Errorf("%w: give as the predecessor one of the earlier namespaces named %s: %s", ErrAdoption, a.Namespace, strings.Join(choices, ", "))
}
