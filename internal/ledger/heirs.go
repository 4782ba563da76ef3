package ledger

import (
	"errors"

	"github.com/writ-dev/writ/internal/core/authorize"
	"github.com/writ-dev/writ/internal/core/record"
	"github.com/writ-dev/writ/internal/core/replay"
)

// Heirs returns the descendants of a run whose openings still hold a copy of the context that it stated.
func (tx *Tx) Heirs(tenant, id string) (heirs []string, err error) {
	type delegation struct {
		Child string `json:"child"`
	}
	children, err := all(tx, `SELECT body FROM entries WHERE tenant = $1 AND chain = $2 AND kind = $3 ORDER BY seq`,
		args{tenant, id, string(record.KindDelegation)}, dataColumn[delegation])
	if err != nil {
		return nil, err
	}
	for _, made := range children {
		var opening authorize.Opening
		if err := tx.Payload(tenant, made.Child, 1, &opening); err != nil && !errors.Is(err, replay.ErrMissing) {
			return nil, err
		}
		if len(opening.Stated) > 0 {
			heirs = append(heirs, made.Child)
		}
		below, err := tx.Heirs(tenant, made.Child)
		if err != nil {
			return nil, err
		}
		heirs = append(heirs, below...)
	}
	return heirs, nil
}
