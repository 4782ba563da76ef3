// Package anchors keeps the anchor chain, whose head is a digest of every other chain in the ledger.
//
// Each of its entries lists the ends of the chains that have grown since the entry before. It is written in the
// background, so calls never queue for it.
package anchors

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"time"

	"github.com/writ-dev/writ/internal/core/record"
	"github.com/writ-dev/writ/internal/manager/chain/keyring"
	"github.com/writ-dev/writ/internal/store"
)

// Service is safe for concurrent use.
type Service struct {
	DB   *store.Store
	Keys *keyring.Ring
}

// Head returns the end of the anchor chain.
func Head(tx *store.Tx) (record.Head, error) {
	return tx.Entries().Head(store.NoTenant, store.AnchorChain)
}

// At names an entry of the anchor chain.
func At(head record.Head) record.Anchor { return record.Anchor{Chain: store.AnchorChain, Head: head} }

// Extend anchors all that has been appended to the other chains.
func (s *Service) Extend(ctx context.Context) error {
	const perEntry = 500
	for {
		ends, err := store.Get(ctx, s.DB, func(tx *store.Tx) ([]record.Entry, error) { return tx.Anchors().Due(perEntry) })
		if err != nil || len(ends) == 0 {
			return err
		}
		anchors := make([]record.Anchor, len(ends))
		for i, end := range ends {
			anchors[i] = record.Anchor{Tenant: end.Tenant, Chain: end.Chain, Head: end.Head()}
		}
		err = s.DB.Update(ctx, func(tx *store.Tx) error {
			if err := tx.Entries().CheckSurvived(ends); err != nil {
				return err
			}
			return tx.Entries().Append(store.NoTenant, store.AnchorChain, record.KindAnchor, record.AnchorBody{Anchors: anchors})
		})
		if err != nil {
			return err
		}
		if err := s.DB.MarkAnchored(ctx, anchors); err != nil || len(anchors) < perEntry {
			return err
		}
	}
}

// RecordRecovery records what an admin did about lost records. Checks start at that entry, so every chain is anchored again.
func (s *Service) RecordRecovery(ctx context.Context, body any) error {
	err := s.DB.Update(ctx, func(tx *store.Tx) error {
		if err := tx.Entries().Append(store.NoTenant, store.AnchorChain, record.KindRecovery, body); err != nil {
			return err
		}
		return tx.Anchors().RequeueAll()
	})
	if err != nil {
		return err
	}
	return s.Extend(ctx)
}

// Check is the progress of a walk along the anchor chain, which checks that each chain still reaches its anchors.
// It can be stored as JSON and resumed.
type Check struct {
	// Tenant and Chain, if they are set, limit what is checked.
	Tenant string `json:"tenant,omitempty"`
	Chain  string `json:"chain,omitempty"`
	// At is the last entry verified, and End the one at which the check stops.
	At  record.Head `json:"at"`
	End record.Head `json:"end"`
	// Recovered is the time of the last recovery.
	Recovered time.Time `json:"recovered,omitzero"`
}

// Done reports whether the check has reached its end.
func (c *Check) Done() bool { return c.At == c.End }

// errTampered names no entry, since their number would reveal the activity of other tenants.
var errTampered = &record.TamperError{Problem: "the ledger's chain of anchors is not as it was signed"}

// CheckAll runs a whole Check. A deleted or truncated chain is a *record.TamperError.
func (s *Service) CheckAll(ctx context.Context) error {
	head, err := store.Get(ctx, s.DB, Head)
	check := &Check{End: head}
	if err == nil {
		err = s.Start(ctx, check, time.Time{})
	}
	for err == nil && !check.Done() {
		err = s.Continue(ctx, check)
	}
	return err
}

// Start skips what was anchored before the last recovery, and before since, which may be zero.
func (s *Service) Start(ctx context.Context, c *Check, since time.Time) error {
	// A clock can be set back.
	const margin = time.Hour
	recovery, err := s.find(ctx, func(tx *store.Tx) (record.Entry, error) { return tx.Anchors().LastRecovery(c.End.Seq) })
	c.At, c.Recovered = recovery.Head(), recovery.Time
	if err != nil || since.IsZero() {
		return err
	}
	earlier, err := s.find(ctx, func(tx *store.Tx) (record.Entry, error) {
		return tx.Anchors().LastBefore(c.End.Seq, since.Add(-margin))
	})
	if earlier.Seq > c.At.Seq {
		c.At = earlier.Head()
	}
	return err
}

// find verifies the entry that a search returns. It returns the zero entry if there is none.
func (s *Service) find(ctx context.Context, search func(*store.Tx) (record.Entry, error)) (record.Entry, error) {
	entry, err := store.Get(ctx, s.DB, search)
	if err != nil {
		return entry, store.IgnoreNotFound(err)
	}
	return entry, s.verify(ctx, record.Head{Seq: entry.Seq - 1, Hash: entry.Prev}, entry)
}

func (s *Service) verify(ctx context.Context, previous record.Head, entries ...record.Entry) error {
	stored := make([]record.Stored, len(entries))
	for i, entry := range entries {
		stored[i].Entry = entry
	}
	err := s.Keys.Verify(ctx, &record.Walk{Tenant: store.NoTenant, Chain: store.AnchorChain, Head: previous}, stored...)
	if _, tampered := errors.AsType[*record.TamperError](err); tampered {
		return errTampered
	}
	return err
}

// Continue checks the next few entries of the anchor chain.
func (s *Service) Continue(ctx context.Context, c *Check) error {
	// Each may hold hundreds of anchors.
	const perStep = 16
	page, err := store.Get(ctx, s.DB, func(tx *store.Tx) ([]record.Entry, error) {
		return tx.Entries().Range(store.NoTenant, store.AnchorChain, c.At.Seq, c.End.Seq, perStep)
	})
	if len(page) == 0 {
		return cmp.Or[error](err, errTampered)
	}
	if err := s.verify(ctx, c.At, page...); err != nil {
		return err
	}
	for _, entry := range page {
		if err := s.DB.View(ctx, func(tx *store.Tx) error { return c.checkAnchors(tx, entry) }); err != nil {
			return err
		}
		c.At = entry.Head()
	}
	return err
}

func (c *Check) checkAnchors(tx *store.Tx, entry record.Entry) error {
	var body record.AnchorBody
	if err := json.Unmarshal(entry.Body, &body); err != nil {
		return err
	}
	for _, anchor := range body.Anchors {
		if (c.Tenant != "" && anchor.Tenant != c.Tenant) || (c.Chain != "" && anchor.Chain != c.Chain) {
			continue
		}
		if present, err := tx.Entries().Contains(anchor); err != nil {
			return err
		} else if !present {
			const problem = "was covered by a checkpoint, and is gone or replaced"
			return &record.TamperError{Chain: anchor.Chain, Seq: anchor.Seq, Problem: problem}
		}
	}
	return nil
}
