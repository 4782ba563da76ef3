package ledger

import (
	"time"

	"github.com/writ-dev/writ/internal/core/model"
)

// OpenClaims returns the tenant's calls that were claimed and have not settled.
func (tx *Tx) OpenClaims(tenant string) ([]Call, error) {
	return all(tx, `SELECT `+callColumns+` FROM decisions d WHERE d.due_at <> 0 AND d.tenant = $1`, args{tenant}, callFields)
}

// Overdue returns claims of any tenant that should have settled by now, the oldest first.
func (tx *Tx) Overdue(limit int) ([]Call, error) {
	return all(tx, `SELECT `+callColumns+` FROM decisions d WHERE d.due_at <> 0 AND d.due_at < $1 ORDER BY d.due_at LIMIT $2`,
		args{tx.Now.UnixMicro(), limit}, callFields)
}

// Unsettled returns the tenant's operations that are in flight or unknown.
func (tx *Tx) Unsettled(tenant string) ([]model.Operation, error) {
	return all(tx, `SELECT data FROM operations WHERE tenant = $1 AND id IN (SELECT operation_id FROM holds WHERE tenant = $1) ORDER BY created_at, id`,
		args{tenant}, dataColumn[model.Operation])
}

// NextInquiry asks for the Release's unknown operation that has waited longest to be asked about, if there is one.
func (r Reader) NextInquiry(tenant, release string, now time.Time, operation **model.Operation) {
	r.one(`SELECT data FROM operations WHERE tenant = $1 AND release_name = $2 AND inquire_at <> 0 AND inquire_at <= $3 ORDER BY inquire_at LIMIT 1`,
		args{tenant, release, now.UnixMicro()}, asJSON{operation})
}

func microsOrZero(t time.Time) int64 {
	if t.IsZero() {
		return 0
	}
	return t.UnixMicro()
}
