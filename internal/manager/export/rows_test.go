package export_test

import (
	"bytes"
	"encoding/csv"
	"encoding/json"
	"maps"
	"slices"
	"testing"

	"github.com/writ-dev/writ/internal/audit"
	"github.com/writ-dev/writ/internal/core/contract"
	"github.com/writ-dev/writ/internal/manager/export"
	"github.com/writ-dev/writ/internal/manager/services/servicestest"
	"github.com/writ-dev/writ/internal/store"
)

func TestJSONLinesAreTheRecordsThatTheLedgerLists(t *testing.T) {
	desk := servicestest.New(t)
	work(desk, "o1")
	var out bytes.Buffer
	must(0, reader(must(exportPack(t, desk, export.Records, audit.Filter{})), desk.Keys.Public()).WriteJSONLines(&out))
	listed, lines := must(desk.Graph.Decisions(t.Context(), store.Query{})).Items, slices.Collect(bytes.Lines(out.Bytes()))
	if len(lines) != len(listed) {
		t.Fatalf("got %d lines for %d decisions", len(lines), len(listed))
	}
	for i, line := range lines {
		var got contract.DecisionRecord
		must(0, json.Unmarshal(line, &got))
		if want := must(json.Marshal(listed[i].Record())); !bytes.Equal(must(json.Marshal(got)), want) {
			t.Errorf("got %s, want %s", line, want)
		}
	}
}

func TestCSVHoldsNoFormula(t *testing.T) {
	desk := servicestest.New(t)
	want := map[string]bool{}
	for user, cell := range map[string]string{"=1+1": "'=1+1", "@SUM(A1)": "'@SUM(A1)", "a;-2": "a;'-2", `b,"c"`: `b,"c"`, "u-1": "u-1"} {
		desk.Open(user).Look("o1")
		want[cell] = true
	}
	var out bytes.Buffer
	must(0, reader(must(exportPack(t, desk, export.Records, audit.Filter{})), desk.Keys.Public()).WriteCSV(&out))
	rows, got := must(csv.NewReader(&out).ReadAll()), map[string]bool{}
	for _, row := range rows[1:] {
		got[row[slices.Index(rows[0], "user")]] = true
	}
	if len(rows) != len(want)+1 || !maps.Equal(got, want) {
		t.Errorf("got %d rows with the users %v, want %v", len(rows), got, want)
	}
}
