package main

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/writ-dev/writ/internal/testshared"
	"github.com/writ-dev/writ/test/airline/player"
	"github.com/writ-dev/writ/test/harness"
)

func TestEveryCallGetsTheExpectedVerdictAndReplaysEqual(t *testing.T) {
	recorded, err := player.Read(testshared.Path(t, "data/airline/conversations.jsonl"))
	if err != nil {
		t.Fatal(err)
	}
	// These are what the recordings lack: repeats, unseen reservations, and calls that are wrong in themselves.
	awkward, err := player.Read("testdata/awkward.jsonl")
	if err != nil {
		t.Fatal(err)
	}
	var lines []player.Line
	var records int
	err = withDesk(func(ctx context.Context, cluster *harness.Cluster, desk *player.Desk) (err error) {
		if lines, err = desk.Play(ctx, append(recorded, awkward...)); err != nil {
			return err
		}
		records, err = cluster.StopAndReplay(ctx, desk.Admin)
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	if records < len(lines) {
		t.Errorf("%d calls left only %d records", len(lines), records)
	}
	const calls = 572
	var said strings.Builder
	if err := report(&said, recorded, lines[:calls]); err != nil || !strings.Contains(said.String(), "572 of 572") {
		t.Errorf("%s%v", &said, err)
	}
	if err := report(&said, awkward, lines[calls:]); err != nil {
		t.Error(err)
	}
}

func TestTheCasesAreNeverOverwritten(t *testing.T) {
	const cases = "testdata/awkward.jsonl"
	if err := checkOutput(cases, "./"+cases); err == nil {
		t.Error("the file of cases was accepted as OUT")
	}
}

func TestOutputHasOneLineAStep(t *testing.T) {
	out := filepath.Join(t.TempDir(), "out.jsonl")
	if err := write(out, []player.Line{{Task: []byte("3"), Trial: []byte("1"), Verdict: player.Refuse, Rule: "PAYMENT_MIX"}}); err != nil {
		t.Fatal(err)
	}
	if got, _ := os.ReadFile(out); string(got) != `{"task":3,"trial":1,"step":0,"verdict":"refuse","rule":"PAYMENT_MIX"}`+"\n" {
		t.Errorf("got %s", got)
	}
}
