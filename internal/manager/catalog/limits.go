package catalog

import (
	"context"
	"errors"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/authorize"
	"github.com/writ-dev/writ/internal/core/record"
	"github.com/writ-dev/writ/internal/store"
)

// CountWrites returns a tenant's windows, once all its writes are counted towards their limits.
// It covers every version that the tenant has published, since a rollback can bring any of them back.
func (s *Service) CountWrites(ctx context.Context, tenant string) (authorize.Windows, error) {
	windows, err := store.Get(ctx, s.db, func(tx *store.Tx) (authorize.Windows, error) { return readWindows(tx.Versions(tenant)) })
	if err != nil {
		return windows, err
	}
	return windows, s.db.KeepCounters(ctx, tenant, windows.Counters()...)
}

func readWindows(versions store.Versions) (authorize.Windows, error) {
	var limits []spec.Limit
	ofPacks := store.EachVersion(versions, record.DocumentPack, func(p struct{ Limits []spec.Limit }) {
		limits = append(limits, p.Limits...)
	})
	var capabilities []spec.Definition
	ofCapabilities := store.EachVersion(versions, record.DocumentCapability, func(d spec.Definition) {
		// The schemas are most of a definition, and are not needed.
		d.InputSchema, d.OutputSchema = nil, nil
		capabilities = append(capabilities, d)
	})
	return authorize.NewWindows(capabilities, limits), errors.Join(ofPacks, ofCapabilities)
}
