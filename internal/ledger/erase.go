package ledger

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/writ-dev/writ/internal/core/authorize"
	"github.com/writ-dev/writ/internal/core/memory"
	"github.com/writ-dev/writ/internal/core/model"
	"github.com/writ-dev/writ/internal/core/record"
	"github.com/writ-dev/writ/internal/core/replay"
)

// ErrUnsettled means that a run's payloads are needed to settle one of its calls.
var ErrUnsettled = errors.New("a call of the run is in flight, or its outcome is unknown")

// Erased counts what went from one run.
type Erased struct {
	Decisions, Payloads int
	// Memories are those that the run had proposed. Their copies in other runs are left for EraseCopies.
	Memories []string
}

// Erase closes a run and deletes those of its payloads that bear on erasure.Subject, or all if there is none.
// Its chain records which. Records and operations stay, so it still verifies and its idempotency keys hold.
func (tx *Tx) Erase(run *Run, erasure record.Erasure) (Erased, error) {
	if err := tx.checkSettled(run); err != nil {
		return Erased{}, err
	}
	held, err := tx.heldPayloads(run)
	if err != nil {
		return Erased{}, err
	}
	whole := erasure.Subject == "" || run.isAllAbout(erasure.Subject)
	decisions := bearingOn(held, erasure.Subject, whole)
	var memories []string
	keepOpening, err := tx.opensBare(run)
	for _, entry := range held {
		isCall := entry.record.RecordID != ""
		// What a run recalls is about the subjects that it is tied to.
		unrelated := entry.kind == record.KindRecall || (entry.seq == 1 && keepOpening)
		if err != nil || (isCall && !decisions[entry.record.RecordID]) || (unrelated && !whole) {
			continue
		}
		erasure.Entries = append(erasure.Entries, entry.seq)
		err = cmp.Or(tx.deletePayload(run, entry.seq), tx.unremember(run, entry, erasure.Receipt))
		if isCall {
			err = cmp.Or(err, tx.eraseRequests(run, entry.record))
		} else if entry.kind == record.KindMemory {
			memories = append(memories, memory.Name(run.ID, entry.seq))
		}
	}
	if err != nil || (len(erasure.Entries) == 0 && erasure.Subject == "") {
		return Erased{}, err
	}
	content, err := NewContent(record.KindErasure, erasure, nil)
	if err != nil {
		return Erased{}, err
	}
	progress := run.Progress.StopWaiting(tx.Now)
	progress.Closed = true
	return Erased{len(decisions), len(erasure.Entries), memories}, cmp.Or(
		tx.exec(`DELETE FROM evidence WHERE tenant = $1 AND run_id = $2`, run.Tenant, run.ID),
		tx.Append(run, content, authorize.Changes{Progress: progress}))
}

func (tx *Tx) checkSettled(run *Run) error {
	claims, err := tx.OpenClaims(run.Tenant)
	if err != nil {
		return err
	}
	operations, err := tx.Unsettled(run.Tenant)
	if slices.ContainsFunc(claims, func(call Call) bool { return call.Run == run.ID }) ||
		slices.ContainsFunc(operations, func(operation model.Operation) bool { return operation.Run == run.ID }) {
		return ErrUnsettled
	}
	return err
}

// heldPayload is an entry that still has its payload, with its record if it is a call's.
type heldPayload struct {
	seq    int64
	kind   record.Kind
	record erasedRecord
}

// erasedRecord is what an erasure needs of a DecisionRecord.
type erasedRecord struct {
	RecordID     string              `json:"record_id"`
	SubjectIDs   []string            `json:"subject_ids"`
	EvidenceRefs []string            `json:"evidence_refs"`
	Rationale    authorize.Rationale `json:"rationale"`
}

func (tx *Tx) heldPayloads(run *Run) ([]heldPayload, error) {
	return all(tx, `SELECT e.seq, e.kind, e.body FROM payloads p CROSS JOIN entries e
		WHERE p.tenant = $1 AND p.chain = $2 AND e.tenant = p.tenant AND e.chain = p.chain AND e.seq = p.seq ORDER BY p.seq`,
		args{run.Tenant, run.ID}, func(h *heldPayload) []any { return []any{&h.seq, &h.kind, asJSON{&h.record}} })
}

// bearingOn returns the decisions that are about a subject, or that rest on the result of one which is.
func bearingOn(held []heldPayload, subject string, whole bool) map[string]bool {
	found := map[string]bool{}
	for _, entry := range held {
		restsOnOne := slices.ContainsFunc(entry.record.EvidenceRefs, func(ref string) bool { return found[ref[strings.LastIndex(ref, ":")+1:]] })
		if id := entry.record.RecordID; id != "" && (whole || restsOnOne || slices.Contains(entry.record.SubjectIDs, subject)) {
			found[id] = true
		}
	}
	return found
}

// opensBare reports whether the agent said nothing as it opened the run. The run's other calls need its opening to replay.
func (tx *Tx) opensBare(run *Run) (bool, error) {
	var opening authorize.Opening
	err := tx.Payload(run.Tenant, run.ID, 1, &opening)
	if errors.Is(err, replay.ErrMissing) {
		return false, nil
	}
	return opening.Message == "" && len(opening.Stated) == 0 && len(opening.Calls) == 0, err
}

// eraseRequests voids the requests for approval that a call made, since nobody can be shown them, and clears their personal data.
func (tx *Tx) eraseRequests(run *Run, decided erasedRecord) error {
	requests := decided.Rationale.Requests
	if review := decided.Rationale.Review; review != nil {
		requests = append(requests, review.Request)
	}
	for _, id := range requests {
		approval, err := tx.Approval(run.Tenant, id)
		if err != nil || approval.Decision != decided.RecordID {
			if err = ignoreNotFound(err); err != nil {
				return err
			}
			continue
		}
		if err := tx.eraseRequest(run.Tenant, approval); err != nil {
			return err
		}
	}
	return nil
}

func (tx *Tx) eraseRequest(tenant string, approval model.Approval) error {
	approval = approval.WithoutPersonalData()
	if state := approval.StateAt(tx.Now); state == model.ApprovalPending || state == model.ApprovalApproved {
		approval.State = model.ApprovalVoid
	}
	return tx.SaveApproval(tenant, approval)
}

// Expire erases the payloads of a tenant's runs that have ended, and have recorded nothing but erasures for so long.
func (l *Ledger) Expire(ctx context.Context, tenant string, retention time.Duration) (erased Erased, err error) {
	for after := (spot{}); ; {
		due, err := view(ctx, l, func(tx *Tx) ([]spot, error) {
			return all(tx, `SELECT created_at, id FROM runs r WHERE tenant = $1 AND retained = 1 AND (created_at, id) > ($2, $3) AND created_at < $4
				AND expires_at < $5 AND (SELECT e.created_at FROM entries e WHERE e.tenant = r.tenant AND e.chain = r.id AND e.kind <> 'erasure'
					ORDER BY e.seq DESC LIMIT 1) < $4
				ORDER BY created_at, id LIMIT 100`, args{tenant, after.micros, after.id, tx.Now.Add(-retention).UnixMicro(), tx.Now.UnixMicro()}, spotFields)
		})
		if err == nil && len(due) == 0 && erased.Payloads > 0 {
			err = l.scrub(ctx)
		}
		if err != nil || len(due) == 0 {
			return erased, err
		}
		for _, after = range due {
			var one Erased
			err := l.Update(ctx, func(tx *Tx) error {
				run, err := tx.Run(tenant, after.id)
				if err == nil {
					one, err = tx.Erase(run, record.Erasure{Receipt: "retention"})
				}
				return cmp.Or(err, tx.retain(run, false))
			})
			if err != nil && !errors.Is(err, ErrUnsettled) {
				return erased, err
			}
			erased.Decisions, erased.Payloads = erased.Decisions+one.Decisions, erased.Payloads+one.Payloads
		}
	}
}

// retain notes whether a run has payloads for Expire to find.
func (tx *Tx) retain(run *Run, retained bool) error {
	return tx.exec(`UPDATE runs SET retained = $3 WHERE tenant = $1 AND id = $2`, run.Tenant, run.ID, map[bool]int64{true: 1}[retained])
}
