package ledger

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"math"
	"slices"

	"github.com/writ-dev/writ/internal/core/authorize"
	"github.com/writ-dev/writ/internal/core/model"
	"github.com/writ-dev/writ/internal/core/record"
)

// Tenant returns whose records a namespace uses: its own UID's, unless it has adopted those of an earlier namespace.
func (l *Ledger) Tenant(ctx context.Context, uid, name string) (string, error) {
	return l.caches.tenants.Get(ctx, cacheKey{uid, name}, func() (string, error) { return l.tenant(ctx, uid, name) })
}

func (l *Ledger) tenant(ctx context.Context, uid, name string) (string, error) {
	tenant, err := view(ctx, l, func(tx *Tx) (tenant string, err error) {
		err = tx.get(`SELECT tenant FROM namespaces WHERE uid = $1`, args{uid}, &tenant)
		return tenant, err
	})
	if err == nil && tenant != uid {
		err = l.checkAdopted(ctx, uid, name, tenant)
	}
	if err == nil {
		return tenant, nil
	}
	if !errors.Is(err, ErrNotFound) {
		return "", err
	}
	return uid, l.Update(ctx, func(tx *Tx) error {
		return tx.exec(`INSERT INTO namespaces (uid, name, tenant, created_at) VALUES ($1, $2, $1, $3) ON CONFLICT DO NOTHING`, uid, name, tx.Now.UnixMicro())
	})
}

// adoptionChain is where a tenant's records say who has taken them over.
const adoptionChain = "adoptions"

type adoption struct {
	// Heir is the tenant that the adopting namespace had until then.
	Heir   string `json:"adopted_by_namespace"`
	By     string `json:"by"`
	Reason string `json:"reason"`
}

// checkAdopted looks for signed adoptions that lead from a namespace to a tenant, since the row that joins them is not signed.
func (l *Ledger) checkAdopted(ctx context.Context, uid, name, tenant string) error {
	keys, err := l.PublicKeys(ctx)
	if err != nil {
		return err
	}
	for heirs, next := []string{tenant}, 0; next < len(heirs); next++ {
		verifier := record.Verifier{Keys: keys, Tenant: heirs[next], Chain: adoptionChain}
		for entry, err := range l.chain(ctx, verifier.Tenant, adoptionChain, 0, math.MaxInt64) {
			var adopted adoption
			if err == nil {
				err = cmp.Or(verifier.Next(entry), json.Unmarshal(entry.Body, &adopted))
			}
			if err != nil || adopted.Heir == uid {
				return err
			}
			if !slices.Contains(heirs, adopted.Heir) {
				heirs = append(heirs, adopted.Heir)
			}
		}
	}
	return &record.TamperError{Problem: "the table of namespaces gives " + name + " records that it never adopted; restore the ledger from a backup"}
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
	if err := tx.appendTo(predecessor, adoptionChain, record.KindRecovery, adoption{tenant, by, reason}); err != nil {
		return err
	}
	tx.adopts = true
	return tx.exec(`UPDATE namespaces SET tenant = $2 WHERE tenant = $1`, tenant, predecessor)
}

// DescribeTenant names a tenant to an admin: by its namespace's name, if that is known, and its UID.
func (tx *Tx) DescribeTenant(tenant string) (string, error) {
	var name string
	if err := tx.get(`SELECT name FROM namespaces WHERE uid = $1`, args{tenant}, &name); err != nil {
		return tenant, ignoreNotFound(err)
	}
	return name + " (" + tenant + ")", nil
}

// Void closes up to limit open runs, and ends as many live approvals, of one tenant or, with
// none, of all. It counts the runs and the approvals that became void, and says whether any may be left.
func (tx *Tx) Void(tenant string, limit int) (runs, voided int, more bool, err error) {
	open, err := all(tx, selectRuns+` WHERE $1 IN ('', tenant) AND expires_at > $2 LIMIT $3`, args{tenant, tx.Now.UnixMicro(), limit}, runFields)
	if err != nil {
		return 0, 0, false, err
	}
	for _, run := range open {
		progress := run.Progress.StopWaiting(tx.Now)
		progress.Closed = true
		content, err := NewContent(record.KindClose, progress, nil)
		if err == nil {
			err = tx.Append(&run, content, authorize.Changes{Progress: progress})
		}
		if err != nil {
			return 0, 0, false, err
		}
	}
	// A redeemed approval is good for another attempt at its operation, which may have been made in the gap.
	live, err := all(tx, `SELECT tenant, data FROM approvals WHERE $1 IN ('', tenant) AND state IN ($2, $3, $4) AND expires_at > $5 LIMIT $6`,
		args{tenant, string(model.ApprovalPending), string(model.ApprovalApproved), string(model.ApprovalRedeemed), tx.Now.UnixMicro(), limit},
		func(a *Approval) []any { return []any{&a.Tenant, asJSON{&a.Approval}} })
	for _, approval := range live {
		if approval.State == model.ApprovalRedeemed {
			approval.ExpiresAt = tx.Now
		} else {
			approval.State = model.ApprovalVoid
			voided++
		}
		if err == nil {
			err = tx.SaveApproval(approval.Tenant, approval.Approval)
		}
	}
	return len(open), voided, len(open) == limit || len(live) == limit, err
}
