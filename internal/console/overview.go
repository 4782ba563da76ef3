package console

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"time"

	ledgerv1 "github.com/writ-dev/writ/api/ledger/v1alpha1"
	"github.com/writ-dev/writ/internal/core/graph"
)

// window is a span of time up to now, in columns.
type window struct {
	Name, Label string
	step        time.Duration
	columns     int
	layout      string
}

var windows = []window{
	{"1h", "Hour", 2 * time.Minute, 30, "15:04"},
	{"24h", "Day", time.Hour, 24, "15:04"},
	{"7d", "Week", 6 * time.Hour, 28, "2 Jan"},
	{"30d", "30 days", 24 * time.Hour, 30, "2 Jan"},
}

func (w window) start(now time.Time) time.Time {
	return now.UTC().Truncate(w.step).Add(-time.Duration(w.columns-1) * w.step)
}

type overviewPage struct {
	Windows                     []window
	Window                      window
	Decisions, Answered         int64
	Median                      string
	Timeline                    timeline
	Verdicts, Waits, Exceptions []bar
	// Excepted is how many exceptions were made.
	Excepted int64
}

func (v *visit) overview() error {
	page := overviewPage{Windows: windows, Window: windows[1]}
	if i := slices.IndexFunc(windows, func(w window) bool { return w.Name == v.field("window") }); i >= 0 {
		page.Window = windows[i]
	}
	start := page.Window.start(time.Now())
	report := ledgerv1.AuditReport{Spec: ledgerv1.AuditReportSpec{Since: start.Format(time.RFC3339), Interval: page.Window.step.String()}}
	if err := v.post(v.ctx(), "AuditReport", &report, &report, "auditreports"); err != nil {
		return err
	}
	activity := report.Status.Activity
	if activity == nil {
		return errors.New("the manager is older than this console, and cannot count for the overview; upgrade it")
	}
	for _, count := range activity.Verdicts {
		page.Decisions += count.Decisions
	}
	page.Timeline, page.Verdicts = drawTimeline(page.Window, start, activity.Verdicts), verdictBars(activity.Verdicts)
	if bars, answered := waitBars(activity.Waits); answered > 0 {
		page.Waits, page.Answered, page.Median = bars, answered, span(time.Duration(activity.MedianWaitSeconds)*time.Second)
	}
	page.Exceptions, page.Excepted = exceptionBars(report.Status.Exceptions)
	v.show("overview", "Overview", page)
	return nil
}

func waitBars(buckets []ledgerv1.WaitCount) (bars []bar, total int64) {
	from := func(i int) string {
		minutes := buckets[i].FromSeconds / 60
		if minutes >= 60 && minutes%60 == 0 {
			return fmt.Sprintf("%d h", minutes/60)
		}
		return fmt.Sprintf("%d min", minutes)
	}
	for i, bucket := range buckets {
		var label string
		switch i {
		case len(buckets) - 1:
			label = from(i) + " or more"
		case 0:
			label = "Under " + from(i+1)
		default:
			label = from(i) + " to " + from(i+1)
		}
		bars, total = append(bars, bar{Label: label, Count: bucket.Approvals}), total+bucket.Approvals
	}
	return scaled(bars), total
}

func verdictBars(intervals []ledgerv1.VerdictCount) (bars []bar) {
	counts := map[string]int64{}
	for _, count := range intervals {
		counts[count.Verdict] += count.Decisions
	}
	for _, verdict := range verdicts {
		if b := badgeOf(verdict); counts[verdict] > 0 {
			bars = append(bars, bar{Label: b.Text, Tone: b.Tone, Count: counts[verdict], Link: "decisions?verdict=" + verdict})
		}
	}
	return scaled(bars)
}

func exceptionBars(rules []ledgerv1.ExceptionOutcomes) (bars []bar, total int64) {
	for _, rule := range rules {
		total += rule.Decisions
		bars = append(bars, bar{Label: rule.Rule, Count: rule.Decisions, Link: "decisions?" + url.Values{string(graph.ByException): {rule.Rule}}.Encode()})
	}
	slices.SortStableFunc(bars, func(a, b bar) int { return cmp.Compare(b.Count, a.Count) })
	return scaled(bars[:min(len(bars), fewListed)]), total
}
