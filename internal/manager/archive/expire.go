package archive

import (
	"context"
	"errors"
	"time"

	"github.com/writ-dev/writ/internal/store"
)

// commandTime is the least time for which a repeat of a person's command is known.
const commandTime = 7 * 24 * time.Hour

// expire removes the rows that belong to no run, once they cannot matter. repeats is the longest window of any tenant.
func (s *Service) expire(ctx context.Context, age, repeats time.Duration) error {
	now := s.DB.EstimateNow()
	covered, err := s.Checkpoint.Cover(ctx)
	if err != nil {
		return err
	}
	sent, err := store.Get(ctx, s.DB, s.Feed.Taken)
	if err != nil {
		return err
	}
	return errors.Join(
		s.Anchors.Trim(ctx, covered, sent, now.Add(-age)),
		s.DB.ExpireSubjects(ctx, now.Add(-repeats)),
		s.DB.Update(ctx, func(tx *store.Tx) error { return tx.Commands().Expire(now.Add(-max(age, commandTime))) }))
}
