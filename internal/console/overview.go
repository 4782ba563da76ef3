package console

import (
	"cmp"
	"net/url"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	ledgerv1 "github.com/writ-dev/writ/api/ledger/v1alpha1"
	"github.com/writ-dev/writ/internal/core/graph"
)

// maxCharted is how many of the newest decisions, and of the newest requests, the charts count.
const maxCharted = 2000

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

// tallied is what the charts read of a Decision.
type tallied struct {
	metav1.ObjectMeta `json:"metadata"`
	Status            ledgerv1.DecisionStatus `json:"status"`
}

type overviewPage struct {
	Windows []window
	Window  window
	// Decisions is all that were made, of which Charted are in the charts.
	Decisions, Charted, Answered int64
	Median                       string
	Timeline                     timeline
	Verdicts, Waits, Exceptions  []bar
	// Excepted is how many exceptions were made.
	Excepted       int64
	ExceptionsRead bool
}

func (v *visit) overview() error {
	page := overviewPage{Windows: windows, Window: windows[1]}
	if i := slices.IndexFunc(windows, func(w window) bool { return w.Name == v.field("window") }); i >= 0 {
		page.Window = windows[i]
	}
	start := page.Window.start(time.Now())
	search := newest()
	search[ledgerv1.FieldSince] = start.Format(time.RFC3339)
	decisions, more, err := list[tallied](v.ctx(), v.kube, "decisions", selection{fields: search, limit: maxCharted})
	if err != nil {
		return err
	}
	page.Decisions, page.Charted = int64(len(decisions)), int64(len(decisions))
	page.Timeline, page.Verdicts = drawTimeline(page.Window, start, decisions), verdictBars(decisions)
	if more != "" {
		v.Omitted = append(v.Omitted, "The charts of verdicts count only the newest "+count(maxCharted, "decision")+".")
	}

	approvals, more, err := list[ledgerv1.Approval](v.ctx(), v.kube, "approvals", selection{fields: newest(), limit: maxCharted})
	if v.has("requests for approval", err) && more != "" && approvals[len(approvals)-1].CreationTimestamp.After(start) {
		v.Omitted = append(v.Omitted, "Time to approval counts only the newest "+count(maxCharted, "request")+".")
	}
	if waits := waitsSince(start, approvals); len(waits) > 0 {
		page.Answered, page.Waits = int64(len(waits)), waitBars(waits)
		page.Median = span((waits[len(waits)/2] + waits[(len(waits)-1)/2]) / 2)
	}

	report := ledgerv1.AuditReport{Spec: ledgerv1.AuditReportSpec{Since: search[ledgerv1.FieldSince]}}
	if v.has("exceptions", v.post(v.ctx(), "AuditReport", &report, &report, "auditreports")) {
		page.Decisions, page.ExceptionsRead = report.Status.Decisions, true
		page.Exceptions, page.Excepted = exceptionBars(report.Status.Exceptions)
	}
	v.show("overview", "Overview", page)
	return nil
}

// waitsSince returns how long each approved action waited for its quorum, the shortest first.
func waitsSince(start time.Time, approvals []ledgerv1.Approval) (waits []time.Duration) {
	for _, a := range approvals {
		votes, quorum := a.Status.Votes, max(int(a.Status.Quorum), 1)
		denied := len(a.Status.Approvers()) < len(votes)
		if a.Spec.Kind == ledgerv1.KindAction && !denied && len(votes) >= quorum && !a.CreationTimestamp.Time.Before(start) {
			waits = append(waits, votes[quorum-1].Time.Sub(a.CreationTimestamp.Time))
		}
	}
	slices.Sort(waits)
	return waits
}

func waitBars(waits []time.Duration) []bar {
	limits := []time.Duration{time.Minute, 5 * time.Minute, 30 * time.Minute, 2 * time.Hour}
	bars := []bar{{Label: "Under 1 min"}, {Label: "1 to 5 min"}, {Label: "5 to 30 min"}, {Label: "30 min to 2 h"}, {Label: "2 h or more"}}
	for _, wait := range waits {
		i, _ := slices.BinarySearch(limits, wait+1)
		bars[i].Count++
	}
	return scaled(bars)
}

func verdictBars(decisions []tallied) (bars []bar) {
	counts := map[string]int64{}
	for _, decision := range decisions {
		counts[decision.Status.Verdict]++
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
