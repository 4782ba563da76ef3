package store

import (
	"context"
	"errors"
	"fmt"
)

// ErrNewerSchema means that a later release has migrated the ledger.
var ErrNewerSchema = errors.New("run a later release of Writ")

// CheckSchema returns ErrNewerSchema if the schema is newer than this release. From then on, so does every write.
func (s *Store) CheckSchema(ctx context.Context) error {
	var stored int64
	err := s.Peek(ctx, func(r Reader) { r.one(`SELECT max(version_id) FROM schema_versions`, nil, &stored) })
	if err != nil || stored <= s.schema {
		return err
	}
	s.outdated.Store(true)
	return fmt.Errorf("its schema is version %d, and this release knows only up to %d; %w", stored, s.schema, ErrNewerSchema)
}
