package ledger

import (
	"encoding/json"
	"maps"
	"reflect"
	"slices"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/authorize"
	"github.com/writ-dev/writ/internal/core/model"
	"github.com/writ-dev/writ/internal/core/record"
)

// Calls are decided from the rows of operations, holds, usage, approvals and mandates, which are
// not signed. Losing one would lift a control, so they are compared with the chains.

// signedControls is what one page of entries says about those rows.
type signedControls struct {
	// operations has each claimed operation's effect, by the place of the record that states it.
	operations map[string]map[entryPlace]spec.Outcome
	// requests says of each request for approval whether it was denied.
	requests map[string]bool
	mandates []model.Mandate
}

func controlsIn(entries []record.Stored) signedControls {
	signed := signedControls{operations: map[string]map[entryPlace]spec.Outcome{}, requests: map[string]bool{}}
	for _, e := range entries {
		var body struct {
			Outputs   authorize.Outputs   `json:"outputs"`
			Rationale authorize.Rationale `json:"rationale"`
			Approval  string              `json:"approval"`
			State     model.ApprovalState `json:"state"`
			mandateEntry
		}
		bears := e.Kind.IsRecord() || e.Kind == record.KindVote || e.Kind == record.KindMandate
		if !bears || json.Unmarshal(e.Body, &body) != nil {
			continue
		}
		if id := body.Outputs.Operation; id != "" && (e.Kind == record.KindClaim || e.Kind == record.KindSettle) {
			if signed.operations[id] == nil {
				signed.operations[id] = map[entryPlace]spec.Outcome{}
			}
			signed.operations[id][entryPlace{e.Chain, e.Seq}] = body.Outputs.Effect
		}
		for _, id := range body.Rationale.Requests {
			if _, seen := signed.requests[id]; !seen {
				signed.requests[id] = false
			}
		}
		if e.Kind == record.KindVote && body.State == model.ApprovalDenied {
			signed.requests[body.Approval] = true
		}
		if body.Granted != nil {
			signed.mandates = append(signed.mandates, *body.Granted)
		}
	}
	return signed
}

func (s *scanned) checkControls(tx *Tx) error {
	signed, tenant := controlsIn(s.entries), s.from.Tenant
	if err := signed.checkOperations(tx, tenant); err != nil {
		return err
	}
	if err := signed.checkRequests(tx, tenant); err != nil {
		return err
	}
	return signed.checkMandates(tx, tenant)
}

type operationRow struct {
	model.Operation
	foundBy      string
	holds, usage int
	tallied      bool
}

func (c signedControls) checkOperations(tx *Tx, tenant string) error {
	if len(c.operations) == 0 {
		return nil
	}
	ids, arguments := slices.Sorted(maps.Keys(c.operations)), args{tenant}
	query := `SELECT data, found_by,
		(SELECT count(*) FROM holds h WHERE h.tenant = o.tenant AND h.operation_id = o.id),
		(SELECT count(*) FROM usage u WHERE u.tenant = o.tenant AND u.operation_id = o.id),
		EXISTS (SELECT 1 FROM tallied t WHERE t.tenant = o.tenant AND t.complete = 1)
		FROM operations o WHERE tenant = $1 AND id IN ` + arguments.list(ids)
	rows, err := all(tx, query, arguments, func(r *operationRow) []any {
		return []any{asJSON{&r.Operation}, &r.foundBy, &r.holds, &r.usage, &r.tallied}
	})
	if err != nil {
		return err
	}
	for _, id := range ids {
		i := slices.IndexFunc(rows, func(r operationRow) bool { return r.ID == id })
		if i < 0 || rows[i].foundBy != rows[i].Key {
			return misindexed("operations", id, "lacks")
		}
		if err := rows[i].check(tx, tenant, c.operations[id]); err != nil {
			return err
		}
	}
	return nil
}

func (r operationRow) check(tx *Tx, tenant string, effects map[entryPlace]spec.Outcome) error {
	distinct := func(list []string) int { return len(slices.Compact(slices.Sorted(slices.Values(list)))) }
	switch {
	case r.holds < distinct(r.Holds()):
		return misindexed("holds", r.ID, "lacks those of")
	case r.Outcome != spec.NotApplied && r.tallied && r.usage < distinct(r.Scopes):
		return misindexed("usage", r.ID, "lacks that of")
	case r.Outcome != spec.NotApplied:
		return nil
	}
	// Only this outcome lets the write be sent again.
	var last int64
	if err := tx.get(`SELECT last_seq FROM decisions WHERE tenant = $1 AND id = $2`, args{tenant, r.Decision}, &last); ignoreNotFound(err) != nil {
		return err
	}
	if effect, inPage := effects[entryPlace{r.Run, last}]; last == 0 || (inPage && effect != spec.NotApplied) {
		return misindexed("operations", r.ID, "differs from the signed outcome of")
	}
	return nil
}

func (c signedControls) checkRequests(tx *Tx, tenant string) error {
	open := []model.ApprovalState{model.ApprovalPending, model.ApprovalApproved, model.ApprovalRedeemed}
	for _, id := range slices.Sorted(maps.Keys(c.requests)) {
		approval, err := tx.Approval(tenant, id)
		switch {
		case ignoreNotFound(err) != nil:
			return err
		case err != nil:
			return misindexed("approvals", id, "lacks")
		case c.requests[id] && slices.Contains(open, approval.State):
			return misindexed("approvals", id, "lacks the signed denial of")
		}
	}
	return nil
}

func (c signedControls) checkMandates(tx *Tx, tenant string) error {
	for _, granted := range c.mandates {
		var listed model.Mandate
		err := tx.get(`SELECT data FROM mandates WHERE tenant = $1 AND id = $2 AND release_name = $3 AND cron_job = $4`,
			args{tenant, granted.ID, granted.Release, granted.CronJob}, asJSON{&listed})
		if ignoreNotFound(err) != nil {
			return err
		}
		if listed.Wakes = granted.Wakes; !reflect.DeepEqual(listed, granted) {
			return misindexed("mandates", granted.ID, "differs from the signed grant of")
		}
	}
	return nil
}
