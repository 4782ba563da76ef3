package ledger

import (
	"context"

	"github.com/writ-dev/writ/api/spec"
)

// CapabilityNames returns every version of a capability that a tenant has published, with only the fields that name it.
func (l *Ledger) CapabilityNames(ctx context.Context, tenant string) ([]spec.Definition, error) {
	return view(ctx, l, func(tx *Tx) (named []spec.Definition, err error) {
		err = tx.Read(func(r Reader) {
			each(r, `SELECT data FROM versions WHERE tenant = $1 AND kind = $2`, args{tenant, string(KindCapability)},
				dataColumn[spec.Definition], func(d spec.Definition) {
					named = append(named, spec.Definition{ID: d.ID, Version: d.Version, Tool: d.Tool, MCP: d.MCP})
				})
		})
		return named, err
	})
}
