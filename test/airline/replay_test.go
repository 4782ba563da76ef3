package main

import (
	"errors"
	"testing"

	"github.com/writ-dev/writ/internal/testshared"
	"github.com/writ-dev/writ/test/airline/player"
	"github.com/writ-dev/writ/test/harness"
)

func TestEveryRecordReplaysEqualFromAnAuditPack(t *testing.T) {
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	ctx := t.Context()
	recorded, err := player.Read(testshared.Path(t, "data/airline/conversations.jsonl"))
	check(err)
	awkward, err := player.Read("testdata/awkward.jsonl")
	check(err)
	programs, err := harness.Prepare(ctx, t.Output())
	check(err)
	cluster, err := harness.Start(ctx, programs)
	check(err)
	t.Cleanup(func() {
		var failure error
		if t.Failed() {
			failure = errors.New("the test failed")
		}
		check(cluster.Stop(failure))
	})
	desk, err := player.Open(ctx, cluster, "airline")
	check(err)
	lines, err := desk.Play(ctx, append(recorded, awkward...))
	check(err)
	records, err := cluster.StopAndReplay(ctx, desk.Admin)
	check(err)
	if records < len(lines) {
		t.Errorf("%d calls left only %d records", len(lines), records)
	}
	t.Logf("%d calls left %d records, and all replay equal", len(lines), records)
}
