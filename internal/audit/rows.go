package audit

import (
	"encoding/csv"
	"encoding/json"
	"fmt"
	"io"
	"iter"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/writ-dev/writ/internal/core/authorize"
	"github.com/writ-dev/writ/internal/core/contract"
	"github.com/writ-dev/writ/internal/core/record"
)

// latest returns the last record of each decision in a run, in the order in which they were first made.
func latest(chain []record.Stored) []record.Entry {
	var records []record.Entry
	places := map[string]int{}
	for _, entry := range chain {
		id := entry.RecordID()
		if place, seen := places[id]; seen {
			records[place] = entry.Entry
		} else if id != "" {
			places[id], records = len(records), append(records, entry.Entry)
		}
	}
	return records
}

type decision struct {
	entry  record.Entry
	record contract.DecisionRecord
}

func (r *Reader) decisions() iter.Seq2[decision, error] {
	return func(yield func(decision, error) bool) {
		for chain, err := range r.runs() {
			if err != nil {
				yield(decision{}, err)
				return
			}
			for _, entry := range latest(chain) {
				d := decision{entry: entry}
				if err := json.Unmarshal(entry.Body, &d.record); !yield(d, err) {
					return
				}
			}
		}
	}
}

// WriteJSONLines writes the latest DecisionRecord of each decision, with its audit.
func (r *Reader) WriteJSONLines(to io.Writer) error {
	encoder := json.NewEncoder(to)
	encoder.SetEscapeHTML(false)
	for d, err := range r.decisions() {
		if err == nil {
			e := d.entry
			d.record.Audit, err = json.Marshal(record.Audit{
				PrevHash: e.Prev, RecordHash: e.Hash, SignedBy: e.KeyID, Signature: e.Signature, EmittedAt: e.Time,
			})
		}
		if err == nil {
			err = encoder.Encode(d.record)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// WriteCSV writes a row for each decision, from its latest record.
func (r *Reader) WriteCSV(to io.Writer) error {
	table := csv.NewWriter(to)
	err := table.Write([]string{
		"time", "decision", "run", "trace", "status", "verdict", "code", "rule", "capability", "effect", "currency", "minor_units",
		"subjects", "agent", "user", "approvers", "evidence", "pack", "snapshot", "record_hash",
	})
	if err != nil {
		return err
	}
	for d, err := range r.decisions() {
		var row []string
		if err == nil {
			row, err = d.row()
		}
		if err == nil {
			err = table.Write(row)
		}
		if err != nil {
			return err
		}
	}
	table.Flush()
	return table.Error()
}

func (d decision) row() ([]string, error) {
	r := d.record
	outputs, rationale, err := authorize.ReadRecord(r)
	if err != nil {
		return nil, fmt.Errorf("reading the record of %s: %w", r.RecordID, err)
	}
	var currency, units string
	if amount := outputs.Amount; amount != nil {
		currency, units = amount.Currency, strconv.FormatInt(amount.MinorUnits, 10)
	}
	var approvers []string
	for _, approval := range r.Approvals {
		if !slices.Contains(approvers, approval.Approver) {
			approvers = append(approvers, approval.Approver)
		}
	}
	row := []string{
		r.Timestamp.UTC().Format(time.RFC3339Nano), r.RecordID, d.entry.Chain, r.TraceID, string(r.Status), string(outputs.Verdict),
		rationale.Code, rationale.Rule, outputs.Capability, string(outputs.Effect), currency, units,
		strings.Join(r.SubjectIDs, " "), r.Actor.ID, r.InputsRefs["user"], strings.Join(approvers, " "), strings.Join(r.EvidenceRefs, " "),
		r.Lineage.PackVersion, r.Lineage.SnapshotVersion, d.entry.Hash,
	}
	for i, cell := range row {
		row[i] = escapeFormula(cell)
	}
	return row, nil
}

// escapeFormula keeps a spreadsheet from taking text for a formula, even one that splits cells at semicolons.
func escapeFormula(cell string) string {
	var text strings.Builder
	starts := true
	for _, r := range cell {
		if unicode.IsControl(r) {
			r = unicode.ReplacementChar
		}
		if starts && strings.ContainsRune("=+-@＝＋－＠", r) {
			text.WriteByte('\'')
		}
		starts = r == ';' || (starts && (unicode.IsSpace(r) || r == '"'))
		text.WriteRune(r)
	}
	return text.String()
}
