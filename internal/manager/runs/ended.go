package runs

import (
	"context"
	"errors"

	"github.com/writ-dev/writ/internal/core/model"
	"github.com/writ-dev/writ/internal/manager/sessions"
	"github.com/writ-dev/writ/internal/store"
	"github.com/writ-dev/writ/internal/uplink"
)

// Ended returns those of some runs that the gateway can no longer use, so that it can end their MCP sessions.
func (s *Service) Ended(ctx context.Context, gateway sessions.Gateway, asked uplink.RunList) (uplink.RunList, error) {
	if len(asked.Runs) > uplink.MaxListedRuns {
		return uplink.RunList{}, model.Invalidf("A gateway may ask about at most %d runs at once.", uplink.MaxListedRuns)
	}
	return store.Get(ctx, s.DB, func(tx *store.Tx) (ended uplink.RunList, _ error) {
		for _, id := range asked.Runs {
			run, err := tx.Runs().Get(gateway.Tenant, id)
			if err != nil && !errors.Is(err, store.ErrNotFound) {
				return ended, err
			}
			if err != nil || run.Owner.Release != gateway.Release || run.State(run.Progress, tx.Now) != model.RunOpen {
				ended.Runs = append(ended.Runs, id)
			}
		}
		return ended, nil
	})
}
