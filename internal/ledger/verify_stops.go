package ledger

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"math"

	"github.com/writ-dev/writ/internal/core/model"
	"github.com/writ-dev/writ/internal/core/promotion"
	"github.com/writ-dev/writ/internal/core/record"
)

// The rows of stops are not signed, so deleting one would lift it. Only a signed entry may do that.

// StopState is what has become of a stop that was once in force.
type StopState int

// The states of a stop.
const (
	// StopMissing means that it has no row, and that no signed entry lifted it.
	StopMissing StopState = iota
	StopInForce
	StopLifted
)

// MissingStop returns the error for a stop that is StopMissing.
func MissingStop(key string) *record.TamperError {
	return &record.TamperError{Problem: fmt.Sprintf("the table of stops lacks %q, which nobody lifted", key)}
}

// StopState says what has become of a stop since stop.At.
func (l *Ledger) StopState(ctx context.Context, stop Stop) (StopState, error) {
	chain := stopsChain
	if release, _, isWithdrawal := stop.Withdrawn(); isWithdrawal {
		chain = historyChain(release)
	}
	var last *stopChange
	present, err := view(ctx, l, func(tx *Tx) (bool, error) {
		if present, err := tx.hasStop(stop.Tenant, stop.Key); present || err != nil {
			return present, err
		}
		for change, err := range tx.lastStopChanges(stop.Tenant, chain) {
			if err != nil || change.Key == stop.Key {
				last = &change
				return false, err
			}
		}
		return false, nil
	})
	switch {
	case err != nil:
		return StopMissing, err
	case present:
		return StopInForce, nil
	case last == nil || !last.Resumed || last.entry.Time.Before(stop.At):
		return StopMissing, nil
	}
	keys, err := l.PublicKeys(ctx)
	if err != nil || !last.isGenuine(keys) {
		return StopMissing, err
	}
	return StopLifted, nil
}

// CheckStops returns a *record.TamperError if a stop that the signed chains leave in force has no row.
// It checks one tenant or, with none, all.
func (l *Ledger) CheckStops(ctx context.Context, tenant string) error {
	missing, err := l.missingStops(ctx, tenant)
	if err == nil && len(missing) > 0 {
		return MissingStop(missing[0].Key)
	}
	return err
}

// RepairStops puts back the rows that CheckStops misses, and counts them.
func (l *Ledger) RepairStops(ctx context.Context) (int, error) {
	missing, err := l.missingStops(ctx, noTenant)
	for _, stop := range missing {
		if err == nil {
			err = l.Update(ctx, func(tx *Tx) error { return tx.addStop(stop.Tenant, stop.Stop) })
		}
	}
	return len(missing), err
}

func (l *Ledger) missingStops(ctx context.Context, only string) (missing []Stop, err error) {
	tenants := []string{only}
	if only == noTenant {
		if tenants, err = view(ctx, l, (*Tx).Tenants); err != nil {
			return nil, err
		}
	}
	for _, tenant := range tenants {
		changes, err := view(ctx, l, func(tx *Tx) ([]stopChange, error) { return tx.stopsWithoutRows(tenant) })
		if err != nil {
			return nil, err
		}
		if len(changes) == 0 {
			continue
		}
		keys, err := l.PublicKeys(ctx)
		if err != nil {
			return nil, err
		}
		for _, change := range changes {
			// A forged entry is for Verify to report. It must not make a stop that no recovery could clear.
			if change.isGenuine(keys) {
				missing = append(missing, Stop{Tenant: tenant, Stop: change.Stop})
			}
		}
	}
	return missing, nil
}

// Tenants returns every tenant that has an entry.
func (tx *Tx) Tenants() (tenants []string, err error) {
	for tenant := noTenant; ; tenants = append(tenants, tenant) {
		if err := tx.get(`SELECT tenant FROM entries WHERE tenant > $1 ORDER BY tenant LIMIT 1`, args{tenant}, &tenant); err != nil {
			return tenants, ignoreNotFound(err)
		}
	}
}

func (tx *Tx) stopsWithoutRows(tenant string) (found []stopChange, err error) {
	// The range lets the index serve the pattern, under any collation.
	chains, err := all(tx, `SELECT DISTINCT chain FROM entries WHERE tenant = $1 AND chain > 'release' AND chain < 'relf' AND chain LIKE $2`,
		args{tenant, historyChain("%")}, func(chain *string) []any { return []any{chain} })
	if err != nil {
		return nil, err
	}
	for _, chain := range append(chains, stopsChain) {
		for change, err := range tx.lastStopChanges(tenant, chain) {
			if err != nil {
				return nil, err
			}
			if change.Resumed {
				continue
			}
			if present, err := tx.hasStop(tenant, change.Key); err != nil {
				return nil, err
			} else if !present {
				found = append(found, change)
			}
		}
	}
	return found, nil
}

func (tx *Tx) hasStop(tenant, key string) (bool, error) {
	err := tx.get(`SELECT covers FROM stops WHERE tenant = $1 AND covers = $2`, args{tenant, key}, new(string))
	if errors.Is(err, ErrNotFound) {
		return false, nil
	}
	return err == nil, err
}

// stopChange is an entry that makes or lifts a stop. Its signature has not been checked.
type stopChange struct {
	stopEntry
	entry record.Entry
}

// isGenuine checks the entry alone, so that stops can be checked in a chain that was damaged and recovered.
func (c stopChange) isGenuine(keys record.PublicKeys) bool {
	e := c.entry
	verifier := record.Verifier{Keys: keys, Tenant: e.Tenant, Chain: e.Chain, Head: record.Head{Seq: e.Seq - 1, Hash: e.Prev}}
	return verifier.Next(e) == nil
}

// lastStopChanges yields the last change to each stop in a chain, newest first.
func (tx *Tx) lastStopChanges(tenant, chain string) iter.Seq2[stopChange, error] {
	return func(yield func(stopChange, error) bool) {
		seen := map[string]bool{}
		for before := int64(math.MaxInt64); ; {
			page, err := all(tx, `SELECT `+entryColumns+` FROM entries WHERE tenant = $1 AND chain = $2 AND seq < $3 ORDER BY seq DESC LIMIT $4`,
				args{tenant, chain, before, entriesPerPage}, entryFields)
			if err != nil {
				yield(stopChange{}, err)
			}
			if len(page) == 0 {
				return
			}
			for _, entry := range page {
				change, isChange := stopChangeIn(entry)
				if isChange && !seen[change.Key] && !yield(change, nil) {
					return
				}
				seen[change.Key], before = true, entry.Seq
			}
		}
	}
}

func stopChangeIn(entry record.Entry) (stopChange, bool) {
	change := stopChange{entry: entry}
	if entry.Chain == stopsChain {
		err := json.Unmarshal(entry.Body, &change.stopEntry)
		return change, err == nil && entry.Kind == record.KindStop
	}
	var event promotion.Event
	if json.Unmarshal(entry.Body, &event) != nil || (event.Kind != promotion.Withdrawn && event.Kind != promotion.Reinstated) {
		return change, false
	}
	release := entry.Chain[len(historyChain("")):]
	change.Stop = model.Stop{Key: model.PinStop(release, event.Digest), By: event.By, Reason: event.Reason, At: entry.Time}
	change.Resumed = event.Kind == promotion.Reinstated
	return change, true
}
