package console

import (
	"fmt"
	"time"

	ledgerv1 "github.com/writ-dev/writ/api/ledger/v1alpha1"
)

// percent is a length in a chart. Lengths are relative, so that a chart fills any width and its text keeps its size.
type percent float64

func (p percent) String() string { return fmt.Sprintf("%.2f%%", float64(p)) }

func share(part, whole int64) percent { return percent(100 * float64(part) / float64(max(whole, 1))) }

// bar is a row of a bar chart.
type bar struct {
	Label, Tone, Link string
	Count             int64
	Width             percent
}

func scaled(bars []bar) []bar {
	var most int64
	for _, b := range bars {
		most = max(most, b.Count)
	}
	for i, b := range bars {
		bars[i].Width = share(b.Count, most)
	}
	return bars
}

// timeline is a chart of stacked columns.
type timeline struct {
	Blocks []block
	// Most is the height of the tallest column.
	Most   int64
	Labels []string
}

type block struct {
	X, Y, Width, Height percent
	Tone, Title         string
}

func drawTimeline(w window, start time.Time, intervals []ledgerv1.VerdictCount) (t timeline) {
	type cell struct {
		column  int
		verdict string
	}
	counts, totals := map[cell]int64{}, make([]int64, w.columns)
	for _, count := range intervals {
		// The ledger's clock may be ahead of this one.
		column := max(0, min(int(count.Start.Sub(start)/w.step), w.columns-1))
		counts[cell{column, count.Verdict}] += count.Decisions
		totals[column] += count.Decisions
		t.Most = max(t.Most, totals[column])
	}
	at := func(column int) time.Time { return start.Add(time.Duration(column) * w.step) }
	pitch := share(1, int64(w.columns))
	for column := range w.columns {
		top := percent(100)
		for _, verdict := range verdicts {
			n, b := counts[cell{column, verdict}], badgeOf(verdict)
			if n == 0 {
				continue
			}
			top -= share(n, t.Most)
			t.Blocks = append(t.Blocks, block{
				X: pitch * (percent(column) + 0.14), Y: max(top, 0), Width: pitch * 0.72, Height: share(n, t.Most),
				Tone: b.Tone, Title: fmt.Sprintf("%s: %d, from %s", b.Text, n, at(column).Format("2 Jan 15:04 UTC")),
			})
		}
	}
	t.Labels = []string{at(0).Format(w.layout) + " UTC", at(w.columns / 2).Format(w.layout), "now"}
	return t
}
