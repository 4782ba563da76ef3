package ledger

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"time"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/authorize"
	"github.com/writ-dev/writ/internal/core/model"
)

// SaveApproval stores a request for approval, or replaces the one with its ID.
func (tx *Tx) SaveApproval(tenant string, a model.Approval) error {
	tx.changes(tenant, a.Scope, a.Action, anyApproval)
	if err := cmp.Or(tx.announce(tenant, a), tx.scheduleExecution(tenant, a)); err != nil {
		return err
	}
	return tx.exec(`INSERT INTO approvals (tenant, id, release_name, run_id, created_at, expires_at, scope, action_key, state, data)
		VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10)
		ON CONFLICT (tenant, id) DO UPDATE SET expires_at = excluded.expires_at, action_key = excluded.action_key,
			state = excluded.state, data = excluded.data`,
		tenant, a.ID, a.Release, a.Run, a.RequestedAt.UnixMicro(), a.MattersUntil().UnixMicro(), a.Scope, a.Action, string(a.State), asJSON{a})
}

// approvals asks for the requests with a scope or an action that still matter, oldest first.
func (r Reader) approvals(tenant, scope, action string, now time.Time, found *[]model.Approval) {
	r.tx.reads(tenant, scope, action)
	// One statement, in which each half has an index of its own.
	const query = `SELECT data FROM approvals WHERE tenant = $1 AND scope = $2 AND expires_at > $4
		UNION ALL SELECT data FROM approvals WHERE tenant = $1 AND action_key = $3 AND expires_at > $4 AND scope <> $2 AND action_key <> ''`
	each(r, query, args{tenant, scope, action, now.UnixMicro()}, dataColumn[model.Approval], func(a model.Approval) {
		i, _ := slices.BinarySearchFunc(*found, a, func(a, b model.Approval) int {
			return cmp.Or(a.RequestedAt.Compare(b.RequestedAt), cmp.Compare(a.ID, b.ID))
		})
		*found = slices.Insert(*found, i, a)
	})
}

// RelatedApprovals returns the requests that share a request's scope or action, and still matter.
func (tx *Tx) RelatedApprovals(tenant string, a model.Approval) (related []model.Approval, err error) {
	err = tx.Read(func(r Reader) { r.approvals(tenant, a.Scope, a.Action, tx.Now, &related) })
	return related, err
}

// RelatedDenials returns the latest other requests that were denied, lifted or not, and share a subject with a
// request. For one with no subjects, they are those of its owner and capability.
func (tx *Tx) RelatedDenials(tenant string, a model.Approval, limit int) ([]model.Approval, error) {
	arguments := args{tenant, string(model.ApprovalDenied), string(model.ApprovalLifted), a.ID, limit, a.Scope}
	related := `scope = $6`
	for kind, id := range a.Subjects {
		pair, _ := json.Marshal(model.Subjects{kind: id}) // Strings always encode.
		related += ` OR replace(data, ` + arguments.add(string(pair[1:len(pair)-1])) + `, '') <> data`
	}
	// Without the expression, the index by time would be used to visit every request of the tenant.
	found, err := all(tx, `SELECT data FROM approvals WHERE tenant = $1 AND state IN ($2, $3) AND id <> $4 AND (`+related+`)
		ORDER BY created_at + 0 DESC, id LIMIT $5`, arguments, dataColumn[model.Approval])
	// The text may have matched another field than the subjects.
	return slices.DeleteFunc(found, func(denied model.Approval) bool {
		return denied.Scope != a.Scope && !slices.ContainsFunc(denied.Subjects.IDs(), func(id string) bool { return slices.Contains(a.Subjects.IDs(), id) })
	}), err
}

// ApplyGateTTL brings forward the expiry of the requests that a gate's ttl now cuts short, so that a longer ttl cannot revive them.
// Sign-offs are left to their Release's history.
func (l *Ledger) ApplyGateTTL(ctx context.Context, tenant string, gate spec.Gate) error {
	ttl := gate.TTL.Or(0)
	if ttl == 0 {
		return nil
	}
	return l.Update(ctx, func(tx *Tx) error {
		found, err := all(tx, `SELECT data FROM approvals WHERE tenant = $1 AND state IN ($2, $3, $4) AND expires_at > $5 AND expires_at - created_at > $6`,
			args{
				tenant, string(model.ApprovalPending), string(model.ApprovalApproved), string(model.ApprovalRedeemed),
				tx.Now.UnixMicro(), ttl.Microseconds(),
			}, dataColumn[model.Approval])
		for _, approval := range found {
			if err == nil && approval.Gate == gate.ID && approval.Promotes == "" {
				err = tx.SaveApproval(tenant, approval.Under(gate))
			}
		}
		return err
	})
}

// upgradeApprovals gives an Action to the requests that an earlier release stored, and whose denial could still matter.
// A migration cannot, because the arguments are in encrypted payloads.
func (l *Ledger) upgradeApprovals(ctx context.Context) error {
	stored, err := view(ctx, l, func(tx *Tx) ([]Approval, error) {
		return all(tx, `SELECT tenant, id FROM approvals WHERE action_key = '' AND expires_at > $1 AND (state = $2 OR expires_at > $3)`,
			args{tx.Now.Add(-model.DefaultDenialTTL).UnixMicro(), string(model.ApprovalDenied), tx.Now.UnixMicro()},
			func(a *Approval) []any { return []any{&a.Tenant, &a.ID} })
	})
	for _, approval := range stored {
		if err == nil {
			err = l.upgradeApproval(ctx, approval.Tenant, approval.ID)
		}
	}
	return err
}

func (l *Ledger) upgradeApproval(ctx context.Context, tenant, id string) error {
	var request model.Approval
	var asked authorize.DecisionPayload
	unreadable := l.View(ctx, func(tx *Tx) (err error) {
		if request, err = tx.Approval(tenant, id); err != nil || request.Call == "" {
			return err
		}
		call, err := tx.Call(tenant, request.Decision)
		if err != nil {
			return err
		}
		return tx.Payload(tenant, request.Run, call.First, &asked)
	})
	// One erased or damaged record must not keep the ledger from opening. Its denial still refuses the identical call.
	if request.Call == "" {
		return nil
	}
	if pin, err := l.Pin(ctx, tenant, request.Pin); err == nil && unreadable == nil {
		request.Action = authorize.RecordedAction(pin, request, asked.Request.Call.Args)
	}
	return l.Update(ctx, func(tx *Tx) error {
		current, err := tx.Approval(tenant, id)
		if err != nil {
			return err
		}
		current.Action = cmp.Or(current.Action, request.Action)
		return tx.SaveApproval(tenant, current)
	})
}
