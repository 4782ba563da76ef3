package apiserver

import (
	"context"
	"fmt"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	ledgerv1 "github.com/writ-dev/writ/api/ledger/v1alpha1"
)

// maxIntervals bounds the size of a report's activity.
const maxIntervals = 1000

// waitBuckets are where the buckets of the histogram of waits begin.
var waitBuckets = []time.Duration{0, time.Minute, 5 * time.Minute, 30 * time.Minute, 2 * time.Hour}

// activity returns nil if the report asks for no interval.
func (h graphHandlers) activity(ctx context.Context, tenant tenant, since, until time.Time, asked string) (*ledgerv1.Activity, error) {
	if asked == "" {
		return nil, nil
	}
	if until.IsZero() {
		now, err := h.Ledger.Now(ctx)
		if err != nil {
			return nil, err
		}
		until = now.Add(time.Microsecond)
	}
	interval, err := time.ParseDuration(asked)
	if err != nil || interval < time.Second || since.IsZero() || until.Sub(since)/interval > maxIntervals {
		return nil, apierrors.NewBadRequest(fmt.Sprintf("spec.interval is %.32q; it needs spec.since, and must be a duration "+
			"of 1s or more, such as 1h, that cuts the span into at most %d parts", asked, maxIntervals))
	}
	found, err := h.Ledger.Activity(ctx, tenant.uid, since, until, interval)
	if err != nil {
		return nil, err
	}
	activity := &ledgerv1.Activity{Waits: countWaits(found.Waits)}
	for _, count := range found.Verdicts {
		activity.Verdicts = append(activity.Verdicts, ledgerv1.VerdictCount{
			Start: metav1.NewTime(count.Start), Verdict: string(count.Verdict), Decisions: count.Decisions,
		})
	}
	if n := len(found.Waits); n > 0 {
		activity.MedianWaitSeconds = int64((found.Waits[n/2] + found.Waits[(n-1)/2]).Seconds() / 2)
	}
	return activity, nil
}

func countWaits(waits []time.Duration) []ledgerv1.WaitCount {
	counts := make([]ledgerv1.WaitCount, len(waitBuckets))
	for i, from := range waitBuckets {
		counts[i].FromSeconds = int64(from.Seconds())
	}
	for _, wait := range waits {
		i, _ := slices.BinarySearch(waitBuckets[1:], wait+1)
		counts[i].Approvals++
	}
	return counts
}
