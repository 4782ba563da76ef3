package verify

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/writ-dev/writ/internal/core/model"
	"github.com/writ-dev/writ/internal/core/promotion"
	"github.com/writ-dev/writ/internal/core/record"
	"github.com/writ-dev/writ/internal/store"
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
func (s *Service) StopState(ctx context.Context, stop store.Stop) (StopState, error) {
	chain := store.StopChain
	if release, _, isWithdrawal := stop.Withdrawn(); isWithdrawal {
		chain = store.HistoryPrefix + release
	}
	var last stopChange
	rows, err := store.Get(ctx, s.DB, func(tx *store.Tx) ([]model.Stop, error) {
		rows, err := tx.Stops().Find(stop.Tenant, stop.Key)
		if len(rows) > 0 || err != nil {
			return rows, err
		}
		for entry, err := range tx.Entries().Backward(stop.Tenant, chain, "") {
			if change, isChange := stopChangeIn(entry); err != nil || (isChange && change.Key == stop.Key) {
				last = change
				return nil, err
			}
		}
		return nil, nil
	})
	switch {
	case err != nil:
		return StopMissing, err
	case len(rows) > 0:
		return StopInForce, nil
	case !last.Resumed || last.entry.Time.Before(stop.At):
		return StopMissing, nil
	}
	if genuine, err := s.isGenuine(ctx, last.entry); !genuine {
		return StopMissing, err
	}
	return StopLifted, nil
}

// CheckStops fails if a stop that the signed chains leave in force has no row. tenant may be store.NoTenant.
func (s *Service) CheckStops(ctx context.Context, tenant string) error {
	missing, err := s.missingStops(ctx, tenant)
	if err == nil && len(missing) > 0 {
		return MissingStop(missing[0].Key)
	}
	return err
}

// RepairStops puts back the rows that CheckStops finds missing, and counts them.
func (s *Service) RepairStops(ctx context.Context) (int, error) {
	missing, err := s.missingStops(ctx, store.NoTenant)
	for _, stop := range missing {
		if err := s.DB.Update(ctx, func(tx *store.Tx) error { return tx.Stops().Save(stop.Tenant, stop.Stop) }); err != nil {
			return 0, err
		}
	}
	return len(missing), err
}

func (s *Service) missingStops(ctx context.Context, only string) (missing []store.Stop, err error) {
	tenants := []string{only}
	if only == store.NoTenant {
		if tenants, err = s.Tenants(ctx); err != nil {
			return nil, err
		}
	}
	for _, tenant := range tenants {
		changes, err := store.Get(ctx, s.DB, func(tx *store.Tx) ([]stopChange, error) { return stopsWithoutRows(tx, tenant) })
		if err != nil {
			return nil, err
		}
		for _, change := range changes {
			// Scan reports a forged entry. Here it must not make a stop that no recovery could clear.
			if genuine, err := s.isGenuine(ctx, change.entry); err != nil {
				return nil, err
			} else if genuine {
				missing = append(missing, store.Stop{Tenant: tenant, Stop: change.Stop})
			}
		}
	}
	return missing, nil
}

func stopsWithoutRows(tx *store.Tx, tenant string) (found []stopChange, err error) {
	chains, err := tx.Releases().Names(tenant)
	if err != nil {
		return nil, err
	}
	for i, release := range chains {
		chains[i] = store.HistoryPrefix + release
	}
	seen := map[string]bool{}
	for _, chain := range append(chains, store.StopChain) {
		for entry, err := range tx.Entries().Backward(tenant, chain, "") {
			if err != nil {
				return nil, err
			}
			change, isChange := stopChangeIn(entry)
			if isChange && !seen[change.Key] && !change.Resumed {
				if rows, err := tx.Stops().Find(tenant, change.Key); err != nil {
					return nil, err
				} else if len(rows) == 0 {
					found = append(found, change)
				}
			}
			seen[change.Key] = true
		}
	}
	return found, nil
}

// isGenuine checks one entry by itself, so that stops can be checked in a chain that was damaged and recovered.
func (s *Service) isGenuine(ctx context.Context, e record.Entry) (bool, error) {
	keys, err := s.Keys.PublicKeys(ctx)
	verifier := record.Verifier{Keys: keys, Tenant: e.Tenant, Chain: e.Chain, Head: record.Head{Seq: e.Seq - 1, Hash: e.Prev}}
	return err == nil && verifier.Next(e) == nil, err
}

// stopChange is an entry that makes or lifts a stop. Its signature has not been checked.
type stopChange struct {
	record.StopBody
	entry record.Entry
}

func stopChangeIn(entry record.Entry) (stopChange, bool) {
	change := stopChange{entry: entry}
	if entry.Chain == store.StopChain {
		err := json.Unmarshal(entry.Body, &change.StopBody)
		return change, err == nil && entry.Kind == record.KindStop
	}
	var event promotion.Event
	if json.Unmarshal(entry.Body, &event) != nil || (event.Kind != promotion.Withdrawn && event.Kind != promotion.Reinstated) {
		return change, false
	}
	release := strings.TrimPrefix(entry.Chain, store.HistoryPrefix)
	change.Stop = model.Stop{Key: model.PinStop(release, event.Digest), By: event.By, Reason: event.Reason, At: entry.Time}
	change.Resumed = event.Kind == promotion.Reinstated
	return change, true
}
