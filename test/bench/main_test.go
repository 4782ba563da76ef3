package main

import (
	"maps"
	"math"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

func TestMain(m *testing.M) {
	playRole()
	os.Exit(m.Run())
}

func TestARowHoldsTheMediansOfItsRounds(t *testing.T) {
	round := func(elapsed time.Duration, latencies ...time.Duration) sample {
		for i := range latencies {
			latencies[i] *= time.Millisecond
		}
		return sample{latencies: latencies, elapsed: elapsed, cpu: map[string]time.Duration{"manager": 3 * time.Millisecond}}
	}
	c := cell{target: &target{}, rounds: []sample{round(time.Second, 900, 700), round(time.Second/2, 9, 1, 2, 4), round(time.Second, 1, 2, 5)}}
	got := c.row()
	if want := (speed{P50: 3, P99: 9, Rate: 3}); got.speed != want || got.Calls != 9 || got.CPU["manager"] != 1000 {
		t.Errorf("got %+v, want %+v, 9 calls and 1000 µs of the manager's", got, want)
	}
}

func TestRatiosAreAgainstTheRightRival(t *testing.T) {
	rows := []row{
		{Target: writ, Kind: write, Clients: 1, speed: speed{P50: 2.25}},
		{Target: floor, Kind: write, Clients: 1, speed: speed{P50: 2}},
		{Target: writ, Kind: write, Clients: manyClients, speed: speed{Rate: 1600}},
		{Target: floor, Kind: write, Clients: manyClients, speed: speed{Rate: 3200}},
		{Target: diy, Kind: write, Clients: manyClients, speed: speed{Rate: 1000}},
	}
	for database, want := range map[string][]string{
		sqlite:   {"sqlite_write_p50 1.125 at most 1.2\tmet", "sqlite_write_rate 0.5 at least 1.5\tMISSED"},
		postgres: {"postgres_write_p50 1.125 at most 1.2\tmet", "postgres_write_rate 1.6 at least 1.5\tmet"},
	} {
		found := findings{Rows: rows}
		found.compareCalls(database)
		var got []string
		for _, ratio := range found.Ratios {
			got = append(got, ratio.Key+" "+string(encode(ratio.Value))+" "+ratio.verdict())
		}
		if !slices.Equal(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestAModeReplacesOnlyItsOwnRatios(t *testing.T) {
	r := report{Modes: map[string]section{}}
	for _, run := range [][2]string{{"calls", "old"}, {"flat", "other"}, {"calls", "new"}} {
		r.put(run[0], section{findings: findings{Ratios: []figure{{Key: run[1]}}}})
	}
	if got := slices.Sorted(maps.Keys(r.Ratios)); !slices.Equal(got, []string{"new", "other"}) {
		t.Errorf("the ratios are %v", got)
	}
}

func TestOnlyANewConfirmedRefundCounts(t *testing.T) {
	const paid = `{"output":{"order_id":"ord_1","amount_inr":1200},"metadata":{"verdict":"allow","decision":"d","outcome":"confirmed"}}`
	check := func(answer string) error {
		return verify(&writFront{}, call{kind: write, order: "ord_1", status: http.StatusOK, answer: []byte(answer)})
	}
	if err := check(paid); err != nil {
		t.Fatal(err)
	}
	for old, changed := range map[string]string{"allow": "refuse", "confirmed": "unknown", "ord_1": "ord_2", "1200": "1", `"d"`: `"d","repeat":true`} {
		if check(strings.Replace(paid, old, changed, 1)) == nil {
			t.Errorf("an answer with %s counted", changed)
		}
	}
}

// The target diy is left out, since it would fetch OPA.
func TestAShortRunGivesEveryLatencyRatio(t *testing.T) {
	file := filepath.Join(t.TempDir(), "bench.json")
	args := strings.Fields("-database sqlite -target direct,floor,writ,writ-mcp -clients 1,2 -rounds 1 -slices 1 -slice 20ms -out")
	if err := run(t.Context(), append(args, file), t.Output()); err != nil {
		t.Fatal(err)
	}
	written, err := readReport(file)
	if err != nil {
		t.Fatal(err)
	}
	for _, key := range []string{"sqlite_write_p50", "sqlite_read_p50", "sqlite_mcp_write_p50", "sqlite_mcp_read_p50"} {
		if ratio := written.Ratios[key]; ratio <= 0 || math.IsInf(ratio, 0) {
			t.Errorf("%s is %v", key, ratio)
		}
	}
	if rows := written.Modes[callsMode].Rows; len(rows) != 16 {
		t.Errorf("got %d rows, want one for each of 4 targets, 2 kinds and 2 numbers of clients", len(rows))
	}
}

func TestGrowthLeavesOutTheWarmUp(t *testing.T) {
	for want, readings := range map[float64][]float64{1: {5, 10, 20, 40, 40, 41, 40, 90, 39}, 1.6: {1, 2, 3, 4, 5, 6, 7, 8, 9}} {
		if got := (&gauge{readings: readings}).growth(); got != want {
			t.Errorf("%v grew by %v, want %v", readings, got, want)
		}
	}
}
