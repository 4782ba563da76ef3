package console

import (
	"regexp"
	"strconv"
	"testing"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/test/harness"
)

func TestTheOverviewCountsOlderDecisionsOnABusyDay(t *testing.T) {
	const reads, refusals = 2, 2100
	f := newFixture(t, "busy", 1)
	run := f.newRun("ord_chair")
	for range refusals {
		f.call(run, harness.Call{Capability: "no.such", Args: struct{}{}}, spec.Refuse)
	}
	b := newBrowser(t).signIn("auditor", f.url("overview"))
	b.await(f.url("overview"), strconv.Itoa(reads+refusals))
	if page := b.text(); !regexp.MustCompile(`Allowed\s+2\s`).MatchString(page) {
		t.Errorf("the day's two oldest decisions are missing:\n%s", page)
	}
}
