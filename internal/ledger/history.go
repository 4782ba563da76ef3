package ledger

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/writ-dev/writ/internal/core/model"
	"github.com/writ-dev/writ/internal/core/promotion"
	"github.com/writ-dev/writ/internal/core/record"
)

// history is the part of a Release's chain that has been verified.
type history struct {
	events []promotion.Event
	head   record.Head
}

func historyChain(release string) string { return "release/" + release }

// History returns a Release's events, oldest first. They decide what serves,
// so their signatures are checked. The caller must not change them.
func (l *Ledger) History(ctx context.Context, tenant, release string) ([]promotion.Event, error) {
	key := cacheKey{tenant, release}
	known, _ := l.caches.histories.Get(key)
	var head record.Head
	err := l.Peek(ctx, func(r Reader) { r.one(selectHead, args{tenant, historyChain(release)}, &head.Seq, &head.Hash) })
	if err != nil || head == known.head {
		return known.events, err
	}
	// A restored database may have another history than the one that was read.
	continues, err := view(ctx, l, func(tx *Tx) (bool, error) { return tx.has(Anchor{tenant, historyChain(release), known.head}) })
	if err != nil {
		return nil, err
	}
	if !continues {
		known = history{}
	}
	keys, err := l.PublicKeys(ctx)
	if err != nil {
		return nil, err
	}
	verifier := record.Verifier{Keys: keys, Tenant: tenant, Chain: historyChain(release), Head: known.head}
	events := known.events
	for entry, err := range l.chain(ctx, tenant, verifier.Chain, known.head.Seq, head.Seq) {
		event := promotion.Event{Time: entry.Time}
		if err == nil {
			err = errors.Join(verifier.Next(entry), json.Unmarshal(entry.Body, &event))
		}
		if err != nil {
			return nil, fmt.Errorf("the history of Release %s: %w", release, err)
		}
		events = append(events, event)
	}
	// Clipped, so that whoever appends to the events gets a copy.
	events = slices.Clip(events)
	l.caches.histories.Add(key, history{events: events, head: verifier.Head})
	return events, nil
}

// AppendHistory adds events to a history that has exactly after events, or returns ErrConflict.
func (tx *Tx) AppendHistory(tenant, release string, after int, events []promotion.Event) error {
	head, err := tx.head(tenant, historyChain(release))
	if err != nil {
		return err
	}
	if head.Seq != int64(after) {
		return ErrConflict
	}
	for _, event := range events {
		err := tx.appendTo(tenant, historyChain(release), record.KindRelease, event)
		if err == nil {
			err = tx.follow(tenant, release, event)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// follow makes the changes that come with an event, so that they hold from the same instant.
func (tx *Tx) follow(tenant, release string, event promotion.Event) error {
	if event.Kind == promotion.Proposed || event.Kind == promotion.Served {
		if err := tx.exec(`INSERT INTO pins (tenant, digest, data) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING`,
			tenant, event.Digest, asJSON{event.Pin}); err != nil {
			return err
		}
	}
	if err := tx.followTrial(tenant, release, event); err != nil {
		return err
	}
	isSignOff := func(approval model.Approval) bool { return approval.Promotes != "" }
	switch event.Kind {
	case promotion.Withdrawn:
		if err := tx.addStop(tenant, model.Stop{Key: model.PinStop(release, event.Digest), By: event.By, Reason: event.Reason, At: tx.Now}); err != nil {
			return err
		}
		return tx.closeApprovals(tenant, release, model.ApprovalVoid, func(approval model.Approval) bool { return approval.Pin == event.Digest })
	case promotion.Corrected, promotion.Dismissed:
		if err := tx.followCorrection(tenant, release, event); err != nil || !event.Correction.Loosens() {
			return err
		}
		return tx.closeApprovals(tenant, release, model.ApprovalVoid, isSignOff)
	case promotion.Reinstated:
		return tx.liftStop(tenant, model.PinStop(release, event.Digest))
	case promotion.Proposed, promotion.Dropped, promotion.Overridden, promotion.Asked:
		return tx.closeApprovals(tenant, release, model.ApprovalVoid, isSignOff)
	case promotion.Passed:
		return tx.closeApprovals(tenant, release, model.ApprovalRedeemed, isSignOff)
	}
	return nil
}

// closeApprovals ends those of a Release's live requests that match.
func (tx *Tx) closeApprovals(tenant, release string, state model.ApprovalState, matches func(model.Approval) bool) error {
	live, err := all(tx, `SELECT data FROM approvals WHERE tenant = $1 AND state IN ($2, $3) AND expires_at > $4 AND release_name = $5`,
		args{tenant, string(model.ApprovalPending), string(model.ApprovalApproved), tx.Now.UnixMicro(), release}, dataColumn[model.Approval])
	for _, approval := range live {
		if err == nil && matches(approval) {
			approval.State = state
			err = tx.SaveApproval(tenant, approval)
		}
	}
	return err
}
