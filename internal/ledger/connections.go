package ledger

import (
	"context"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/pack"
)

// Connections returns those of a pin's capabilities, by id, as they were last seen.
func (l *Ledger) Connections(ctx context.Context, tenant string, pin *pack.Pin) (_ map[string]spec.Connection, err error) {
	connections := make(map[string]spec.Connection, len(pin.Capabilities))
	for _, capability := range pin.Capabilities {
		if connections[capability.Version.ID], err = l.Connection(ctx, tenant, capability.Version); err != nil {
			return nil, err
		}
	}
	return connections, nil
}
