package ledger

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	"github.com/writ-dev/writ/internal/core/record"
)

// AnchorCheck goes along the anchor chain, and checks that chains still reach as far as it says.
// It can be stored as JSON, and taken up again.
type AnchorCheck struct {
	// Tenant and Chain, if they are set, confine it.
	Tenant string `json:"tenant,omitempty"`
	Chain  string `json:"chain,omitempty"`
	// At is the last entry verified, and End the one that it must come to.
	At  record.Head `json:"at"`
	End record.Head `json:"end"`
	// Recovered is when a gap was last acknowledged. The chains that were left then are anchored again after it.
	Recovered time.Time `json:"recovered,omitzero"`
}

// Done reports whether the survey has come to its end.
func (s *AnchorCheck) Done() bool { return s.At == s.End }

// errAnchors names no entry, since their number tells of other tenants.
var errAnchors = &record.TamperError{Problem: "the ledger's chain of anchors is not as it was signed"}

// CheckAnchors verifies the anchor chain, and that every chain still reaches as
// far as it says: a deleted chain or a cut tail is a *record.TamperError.
func (l *Ledger) CheckAnchors(ctx context.Context) error {
	head, err := view(ctx, l, (*Tx).AnchorHead)
	survey := &AnchorCheck{End: head}
	if err == nil {
		err = l.StartSurvey(ctx, survey, time.Time{})
	}
	for err == nil && !survey.Done() {
		err = l.ContinueSurvey(ctx, survey)
	}
	return err
}

// StartSurvey skips what was anchored before the last acknowledged gap, and before chains that began at since.
func (l *Ledger) StartSurvey(ctx context.Context, s *AnchorCheck, since time.Time) error {
	// A clock can be set back.
	const margin = time.Hour
	recovery, err := l.lastAnchor(ctx, s.End.Seq, `kind = $4`, string(record.KindRecovery))
	s.At, s.Recovered = recovery.Head(), recovery.Time
	if err != nil || since.IsZero() {
		return err
	}
	earlier, err := l.lastAnchor(ctx, s.End.Seq, `created_at < $4`, since.Add(-margin).UnixMicro())
	if earlier.Seq > s.At.Seq {
		s.At = earlier.Head()
	}
	return err
}

// lastAnchor returns the last entry of the anchor chain that meets a condition, once it has found it genuine.
func (l *Ledger) lastAnchor(ctx context.Context, end int64, condition string, value any) (entry record.Entry, err error) {
	err = l.View(ctx, func(tx *Tx) error {
		return tx.get(`SELECT `+entryColumns+` FROM entries WHERE tenant = $1 AND chain = $2 AND seq <= $3 AND `+condition+` ORDER BY seq DESC LIMIT 1`,
			args{noTenant, anchorChain, end, value}, entryFields(&entry)...)
	})
	if errors.Is(err, ErrNotFound) {
		return entry, nil
	}
	if err != nil {
		return entry, err
	}
	return entry, l.followAnchors(ctx, record.Head{Seq: entry.Seq - 1, Hash: entry.Prev}, []record.Stored{{Entry: entry}})
}

func (l *Ledger) followAnchors(ctx context.Context, from record.Head, entries []record.Stored) error {
	err := l.verifyNext(ctx, &record.Walk{Tenant: noTenant, Chain: anchorChain, Head: from}, entries)
	if _, tampered := errors.AsType[*record.TamperError](err); tampered {
		return errAnchors
	}
	return err
}

// ContinueSurvey checks the next few entries of the anchor chain.
func (l *Ledger) ContinueSurvey(ctx context.Context, s *AnchorCheck) error {
	// Each may hold hundreds of anchors.
	const perStep = 16
	page, err := view(ctx, l, func(tx *Tx) ([]record.Stored, error) {
		return all(tx, `SELECT `+entryColumns+` FROM entries WHERE tenant = $1 AND chain = $2 AND seq > $3 AND seq <= $4 ORDER BY seq LIMIT $5`,
			args{noTenant, anchorChain, s.At.Seq, s.End.Seq, perStep}, func(e *record.Stored) []any { return entryFields(&e.Entry) })
	})
	if err != nil {
		return err
	}
	if len(page) == 0 {
		return errAnchors
	}
	if err := l.followAnchors(ctx, s.At, page); err != nil {
		return err
	}
	for _, entry := range page {
		if err := l.View(ctx, func(tx *Tx) error { return s.check(tx, entry.Entry) }); err != nil {
			return err
		}
		s.At = entry.Head()
	}
	return nil
}

func (s *AnchorCheck) check(tx *Tx, entry record.Entry) error {
	var body anchorEntry
	if err := json.Unmarshal(entry.Body, &body); err != nil {
		return err
	}
	for _, anchor := range body.Anchors {
		if (s.Tenant != "" && anchor.Tenant != s.Tenant) || (s.Chain != "" && anchor.Chain != s.Chain) {
			continue
		}
		if present, err := tx.has(anchor); err != nil {
			return err
		} else if !present {
			return &record.TamperError{Chain: anchor.Chain, Seq: anchor.Seq, Problem: "was covered by a checkpoint, and is gone or replaced"}
		}
	}
	return nil
}
