package ledger

import (
	"context"
	"errors"
	"time"

	"github.com/writ-dev/writ/internal/core/authorize"
	"github.com/writ-dev/writ/internal/core/record"
)

// Tenant returns whose records a namespace uses: its own UID's, unless it has adopted those of an earlier namespace.
func (l *Ledger) Tenant(ctx context.Context, uid, name string) (string, error) {
	return l.caches.tenants.get(cacheKey{uid, name}, func() (string, error) { return l.tenant(ctx, uid, name) })
}

func (l *Ledger) tenant(ctx context.Context, uid, name string) (string, error) {
	tenant, err := view(ctx, l, func(tx *Tx) (tenant string, err error) {
		err = tx.get(`SELECT tenant FROM namespaces WHERE uid = $1`, args{uid}, &tenant)
		return tenant, err
	})
	if !errors.Is(err, ErrNotFound) {
		return tenant, err
	}
	return uid, l.Update(ctx, func(tx *Tx) error {
		return tx.exec(`INSERT INTO namespaces (uid, name, tenant, created_at) VALUES ($1, $2, $1, $3) ON CONFLICT DO NOTHING`, uid, name, tx.Now.UnixMicro())
	})
}

// Predecessor is an earlier namespace of the same name.
type Predecessor struct {
	Tenant    string
	FirstSeen time.Time
	Runs      int64
}

// Predecessors returns the tenants that had a namespace's name and recorded something, the latest first.
func (tx *Tx) Predecessors(tenant, name string) ([]Predecessor, error) {
	return all(tx, `SELECT n.tenant, min(n.created_at), (SELECT count(*) FROM runs r WHERE r.tenant = n.tenant) FROM namespaces n
		WHERE n.name = $1 AND n.tenant <> $2 AND EXISTS (SELECT 1 FROM entries e WHERE e.tenant = n.tenant) GROUP BY n.tenant ORDER BY 2 DESC`,
		args{name, tenant}, func(p *Predecessor) []any { return []any{&p.Tenant, asTime{&p.FirstSeen}, &p.Runs} })
}

// HasRuns reports whether a tenant has ever had a run.
func (tx *Tx) HasRuns(tenant string) (bool, error) {
	err := tx.get(`SELECT id FROM runs WHERE tenant = $1 LIMIT 1`, args{tenant}, new(string))
	if errors.Is(err, ErrNotFound) {
		return false, nil
	}
	return err == nil, err
}

// Adopt has the namespace that uses one tenant's records use another's from now on, and records who said so.
func (tx *Tx) Adopt(tenant, predecessor, by, reason string) error {
	type adoption struct {
		Namespace string `json:"adopted_by_namespace"`
		By        string `json:"by"`
		Reason    string `json:"reason"`
	}
	if err := tx.appendTo(predecessor, "adoptions", record.KindRecovery, adoption{tenant, by, reason}); err != nil {
		return err
	}
	tx.adopts = true
	return tx.exec(`UPDATE namespaces SET tenant = $2 WHERE tenant = $1`, tenant, predecessor)
}

// Void closes up to limit open runs, and voids as many live approvals, of one
// tenant or, with none, of all. It returns how many of each it found.
func (tx *Tx) Void(tenant string, limit int) (runs, approvals int, err error) {
	open, err := all(tx, selectRuns+` WHERE $1 IN ('', tenant) AND expires_at > $2 LIMIT $3`, args{tenant, tx.Now.UnixMicro(), limit}, runFields)
	if err != nil {
		return 0, 0, err
	}
	for _, run := range open {
		progress := run.Progress.StopWaiting(tx.Now)
		progress.Closed = true
		content, err := NewContent(record.KindClose, progress, nil)
		if err == nil {
			err = tx.Append(&run, content, authorize.Changes{Progress: progress})
		}
		if err != nil {
			return 0, 0, err
		}
	}
	// A redeemed approval is good for another attempt at its operation, which may have been made in the gap.
	live, err := all(tx, `SELECT tenant, data FROM approvals WHERE $1 IN ('', tenant) AND state NOT IN ($2, $3) AND expires_at > $4 LIMIT $5`,
		args{tenant, string(authorize.ApprovalVoid), string(authorize.ApprovalDenied), tx.Now.UnixMicro(), limit},
		func(a *Approval) []any { return []any{&a.Tenant, asJSON{&a.Approval}} })
	for _, approval := range live {
		if approval.State == authorize.ApprovalRedeemed {
			approval.ExpiresAt = tx.Now
		} else {
			approval.State = authorize.ApprovalVoid
		}
		if err == nil {
			err = tx.SaveApproval(approval.Tenant, approval.Approval)
		}
	}
	return len(open), len(live), err
}
