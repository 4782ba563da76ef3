package stops

import (
	"cmp"
	"context"

	"github.com/writ-dev/writ/internal/core/model"
	"github.com/writ-dev/writ/internal/manager/commands"
	"github.com/writ-dev/writ/internal/store"
)

// ResumeNamed is Resume for the stop with a given store.Stop.Name.
func (s *Service) ResumeNamed(ctx context.Context, tenant, name, by, reason string) (lifted store.Stop, _ error) {
	// A repeated command would find the stop gone, so it is answered before the name is looked up.
	err := commands.Once(ctx, s.DB, tenant, &lifted, func() error {
		found, err := store.List(ctx, s.DB, (*store.Tx).Stops, store.Query{Tenant: tenant, Name: name})
		if err != nil {
			return err
		}
		if len(found.Items) == 0 {
			return cmp.Or[error](commands.CheckVersion(ctx, "What is stopped", commands.VersionAbsent), model.NoSuch("stop", name))
		}
		scope, target := found.Items[0].Covers()
		lifted, err = s.Resume(ctx, Request{Tenant: tenant, Scope: scope, Name: target, By: by, Reason: reason})
		return err
	})
	return lifted, err
}
