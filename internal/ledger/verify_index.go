package ledger

import (
	"bytes"
	"encoding/json"
	"fmt"
	"time"

	"github.com/writ-dev/writ/internal/core/model"
	"github.com/writ-dev/writ/internal/core/record"
)

// The rows of runs and decisions are not signed, yet they say what a list shows. So they are held against the chains.

func misindexed(what, id, problem string) error {
	return &record.TamperError{Problem: fmt.Sprintf("the index of %s %s %s", what, problem, id)}
}

type runRow struct {
	id, release, data string
	createdAt         time.Time
	head              record.Head
}

func (s *scanned) checkIndexes(tx *Tx) error {
	chains := map[string][]record.Stored{}
	for _, e := range s.entries {
		if e.Kind.InRun() {
			chains[e.Chain] = append(chains[e.Chain], e)
		}
	}
	releases, err := s.checkRuns(tx, chains)
	if err != nil {
		return err
	}
	if err := s.checkCalls(tx, chains, releases); err != nil {
		return err
	}
	return s.checkControls(tx)
}

// within is the condition that a column names a chain in the span of the page.
func (s *scanned) within(column string) (string, args) {
	arguments := args{s.from.Tenant, s.from.Chain}
	switch {
	case s.oneChain:
		return `tenant = $1 AND ` + column + ` = $2`, arguments
	case s.more:
		return `tenant = $1 AND ` + column + ` BETWEEN $2 AND $3`, append(arguments, s.last().Chain)
	}
	return `tenant = $1 AND ` + column + ` >= $2`, arguments
}

func (s *scanned) last() record.Stored { return s.entries[len(s.entries)-1] }

// ends reports whether the page holds the end of a chain of which it holds a part.
func (s *scanned) ends(chain string) bool { return !s.cut || chain != s.last().Chain }

// checkRuns returns the Release of each run in the page.
func (s *scanned) checkRuns(tx *Tx, chains map[string][]record.Stored) (map[string]string, error) {
	condition, arguments := s.within("id")
	rows, err := all(tx, `SELECT id, release_name, data, created_at, head_seq, head_hash FROM runs WHERE `+condition, arguments,
		func(r *runRow) []any {
			return []any{&r.id, &r.release, &r.data, asTime{&r.createdAt}, &r.head.Seq, &r.head.Hash}
		})
	if err != nil {
		return nil, err
	}
	releases := map[string]string{}
	for _, row := range rows {
		part := chains[row.id]
		switch releases[row.id] = row.release; {
		case len(part) == 0 && row.id == s.from.Chain && row.head == s.from.Head:
		case len(part) == 0:
			return nil, misindexed("runs", row.id, "has entries that are gone, of")
		case s.ends(row.id) && row.head != part[len(part)-1].Head():
			return nil, misindexed("runs", row.id, "has another end than the chain of")
		case part[0].Seq == 1 && !row.isOpenedBy(part[0].Entry):
			return nil, misindexed("runs", row.id, "differs from the signed opening of")
		}
	}
	for id := range chains {
		if _, listed := releases[id]; !listed {
			return nil, misindexed("runs", id, "lacks")
		}
	}
	return releases, nil
}

func (r runRow) isOpenedBy(opening record.Entry) bool {
	var listed, signed model.Run
	if json.Unmarshal([]byte(r.data), &listed) != nil || json.Unmarshal(opening.Body, &signed) != nil {
		return false
	}
	// Both were decoded from JSON, so both encode.
	left, _ := json.Marshal(listed)
	right, _ := json.Marshal(signed)
	return bytes.Equal(left, right) && r.release == signed.Owner.Release && r.createdAt.UnixMicro() == signed.OpenedAt.UnixMicro()
}

func (s *scanned) checkCalls(tx *Tx, chains map[string][]record.Stored, releases map[string]string) error {
	condition, arguments := s.within("run_id")
	condition += ` AND (run_id <> $2 OR last_seq > ` + arguments.add(s.from.Head.Seq) + `)`
	if s.cut {
		condition += ` AND (run_id <> ` + arguments.add(s.last().Chain) + ` OR first_seq <= ` + arguments.add(s.last().Seq) + `)`
	}
	rows, err := all(tx, `SELECT `+callColumns+` FROM decisions d WHERE `+condition, arguments, callFields)
	if err != nil {
		return err
	}
	calls := make(map[string]Call, len(rows))
	for _, call := range rows {
		calls[call.ID] = call
	}
	records, err := s.listedRecords(calls)
	if err != nil {
		return err
	}
	for _, call := range rows {
		part := chains[call.Run]
		holds := func(seq int64) bool {
			earlier, later := part[0].Seq > 1 && seq < part[0].Seq, !s.ends(call.Run) && seq > s.last().Seq
			return earlier || later || records[entryPlace{call.Run, seq}] == call.ID
		}
		if len(part) == 0 || call.Release != releases[call.Run] || !holds(call.First) || !holds(call.Last) {
			return misindexed("decisions", call.ID, "differs from the signed records of")
		}
	}
	return nil
}

type entryPlace struct {
	chain string
	seq   int64
}

// listedRecords returns the id of each record in the page, once it has found that its call accounts for it.
func (s *scanned) listedRecords(calls map[string]Call) (map[entryPlace]string, error) {
	records := map[entryPlace]string{}
	for _, e := range s.entries {
		if !e.Kind.IsRecord() {
			continue
		}
		id := e.RecordID()
		call := calls[id]
		begins := e.Seq == call.First && e.Time.Equal(call.CreatedAt)
		if call.Run != e.Chain || e.Seq > call.Last || (e.Kind != record.KindSettle && !begins) {
			return nil, misindexed("decisions", id, "lacks or misplaces")
		}
		records[entryPlace{e.Chain, e.Seq}] = id
	}
	return records, nil
}
