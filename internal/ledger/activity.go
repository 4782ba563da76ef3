package ledger

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/model"
)

// Activity is what a tenant decided over time, and how long its approvals took.
type Activity struct {
	// Verdicts are in order of time, and then of verdict.
	Verdicts []VerdictCount
	// Waits has the time from each approved action's request to its quorum, the shortest first.
	Waits []time.Duration
}

// VerdictCount counts the decisions of one verdict in the interval that begins at Start.
type VerdictCount struct {
	Start     time.Time
	Verdict   spec.Verdict
	Decisions int64
}

// Activity counts all of a tenant's decisions and approvals from one time until another.
func (l *Ledger) Activity(ctx context.Context, tenant string, from, until time.Time, interval time.Duration) (Activity, error) {
	return viewGraph(ctx, l, tenant, func(r *graphReader) (activity Activity, err error) {
		if activity.Verdicts, err = r.countVerdicts(from, until, interval); err != nil {
			return activity, err
		}
		activity.Waits, err = r.approvalWaits(tenant, from, until)
		return activity, err
	})
}

func (r *graphReader) countVerdicts(from, until time.Time, interval time.Duration) ([]VerdictCount, error) {
	type counted struct{ interval, shape, decisions int64 }
	rows, err := all(r.Tx, `SELECT (created_at - $2) / $4, shape, count(*) FROM graph_decisions
		WHERE tenant = $1 AND created_at >= $2 AND created_at < $3 GROUP BY 1, 2`,
		args{r.tenant, from.UnixMicro(), until.UnixMicro(), interval.Microseconds()},
		func(c *counted) []any { return []any{&c.interval, &c.shape, &c.decisions} })
	if err != nil {
		return nil, err
	}
	sums := map[VerdictCount]int64{}
	for _, row := range rows {
		if err := r.loadShapes([]int64{row.shape}); err != nil {
			return nil, err
		}
		sums[VerdictCount{Start: from.Add(time.Duration(row.interval) * interval), Verdict: r.shapes[row.shape].Verdict}] += row.decisions
	}
	counts := slices.SortedFunc(maps.Keys(sums), func(a, b VerdictCount) int {
		return cmp.Or(a.Start.Compare(b.Start), cmp.Compare(a.Verdict, b.Verdict))
	})
	for i := range counts {
		counts[i].Decisions = sums[counts[i]]
	}
	return counts, nil
}

func (tx *Tx) approvalWaits(tenant string, from, until time.Time) (waits []time.Duration, err error) {
	for after := (spot{micros: from.UnixMicro()}); ; {
		page, err := all(tx, `SELECT data FROM approvals WHERE tenant = $1 AND (created_at, id) > ($2, $3) AND created_at < $4
			ORDER BY created_at, id LIMIT $5`, args{tenant, after.micros, after.id, until.UnixMicro(), MaxPage}, dataColumn[model.Approval])
		for _, request := range page {
			after = spot{request.RequestedAt.UnixMicro(), request.ID}
			if wait, approved := waitForQuorum(request); approved {
				waits = append(waits, wait)
			}
		}
		if err != nil || len(page) < MaxPage {
			slices.Sort(waits)
			return waits, err
		}
	}
}

// waitForQuorum returns how long a request waited, if it is for an action that was approved and never denied.
func waitForQuorum(a model.Approval) (time.Duration, bool) {
	quorum, denied := max(a.Quorum, 1), slices.ContainsFunc(a.Votes, func(vote model.Vote) bool { return !vote.Approve })
	if a.Kind != "" || a.Promotes != "" || denied || len(a.Votes) < quorum {
		return 0, false
	}
	return a.Votes[quorum-1].At.Sub(a.RequestedAt), true
}
