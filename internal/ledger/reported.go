package ledger

import (
	"context"
	"math"
	"time"

	"github.com/writ-dev/writ/internal/core/graph"
)

// Reported counts the claims that their gateway's own report settled, of those that are settled or overdue.
// They were made from one time until another, either of which may be zero.
func (l *Ledger) Reported(ctx context.Context, tenant string, from, until time.Time) (graph.Ratio, error) {
	end := int64(math.MaxInt64)
	if !until.IsZero() {
		end = until.UnixMicro()
	}
	return view(ctx, l, func(tx *Tx) (reported graph.Ratio, err error) {
		err = tx.get(`SELECT count(*) FILTER (WHERE report_seq <> 0), count(*) FROM decisions
			WHERE tenant = $1 AND created_at >= $2 AND created_at < $3 AND attempt <> '' AND due_at < $4`,
			args{tenant, from.UnixMicro(), end, tx.Now.UnixMicro()}, &reported.Count, &reported.Total)
		return reported, err
	})
}
