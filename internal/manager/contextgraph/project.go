// Package contextgraph projects the ledger's entries into the context graph, and answers queries from it.
//
// The graph follows the anchor chain in the background. A query first catches up with its tenant's own entries.
package contextgraph

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"maps"
	"math"
	"slices"

	"github.com/writ-dev/writ/internal/core/graph"
	"github.com/writ-dev/writ/internal/core/record"
	"github.com/writ-dev/writ/internal/store"
)

// ErrBehind means that a query would have missed decisions.
var ErrBehind = errors.New("the context graph is still being built from the records; try again shortly")

const (
	// maxQueryBacklog is the most entries that a query projects before it gives up. That is a few seconds' work.
	maxQueryBacklog = 50_000
	// One update covers at most this much, so that its write delays calls by only a few milliseconds.
	maxUpdateEntries, maxUpdateChains = 512, 128
)

// Service is safe for concurrent use, also by several managers.
type Service struct{ DB *store.Store }

// Project brings the graph up to the end of the anchor chain.
func (s *Service) Project(ctx context.Context) error { return s.CatchUp(ctx, store.NoTenant) }

// CatchUp puts all that a tenant has recorded so far in the graph, however long that takes.
func (s *Service) CatchUp(ctx context.Context, tenant string) error {
	_, err := s.follow(ctx, tenant, math.MaxInt64)
	return err
}

// Rebuild deletes the graph. Project and queries then make it again.
func (s *Service) Rebuild(ctx context.Context) error {
	return s.DB.Update(ctx, func(tx *store.Tx) error { return tx.Projection().Reset() })
}

// query runs read on a graph that has all that a tenant had recorded when it was called, or returns ErrBehind.
func query[T any](ctx context.Context, s *Service, tenant string, read func(*store.Graph) (T, error)) (none T, _ error) {
	generation, err := s.follow(ctx, tenant, maxQueryBacklog)
	if err != nil {
		return none, err
	}
	return store.Get(ctx, s.DB, func(tx *store.Tx) (T, error) {
		if progress, err := tx.Projection().Progress(); err != nil || progress.Generation != generation {
			return none, cmp.Or(err, ErrBehind)
		}
		g, err := tx.Graph(tenant)
		if err != nil {
			return none, err
		}
		return read(g)
	})
}

// follow projects the anchored entries of every tenant, and then the unanchored entries of one.
// It returns the generation of the graph that has them all.
func (s *Service) follow(ctx context.Context, tenant string, budget int64) (generation int64, _ error) {
	for {
		next, err := store.Get(ctx, s.DB, func(tx *store.Tx) (backlog, error) { return readBacklog(tx, tenant) })
		if err != nil {
			return 0, err
		}
		for owner, ends := range next.byTenant() {
			if err := s.projectChains(ctx, owner, ends, &budget); err != nil {
				return 0, err
			}
		}
		if !next.anchored {
			return next.to.Generation, nil
		}
		if err := s.DB.Update(ctx, func(tx *store.Tx) error { return tx.Projection().Advance(next.to) }); err != nil {
			return 0, err
		}
	}
}

// backlog is the next chains to project, with where each ends.
type backlog struct {
	ends []record.Anchor
	// anchored is set if they come from the anchor chain. The graph will then have followed it as far as to.
	anchored bool
	to       store.GraphProgress
}

// readBacklog relies on a chain being anchored before it leaves the queue, so that one snapshot finds it in one of the two.
func readBacklog(tx *store.Tx, tenant string) (next backlog, err error) {
	const anchorEntries = 4
	if next.to, err = tx.Projection().Progress(); err != nil {
		return next, err
	}
	entries, err := tx.Entries().Range(store.NoTenant, store.AnchorChain, next.to.Anchor, math.MaxInt64, anchorEntries)
	for _, entry := range entries {
		// An unreadable entry has been tampered with. Verification reports that, and it must not stop every query.
		if body := (record.AnchorBody{}); entry.Kind == record.KindAnchor && json.Unmarshal(entry.Body, &body) == nil {
			next.ends = append(next.ends, body.Anchors...)
		}
		next.anchored, next.to.Anchor = true, entry.Seq
	}
	if err == nil && !next.anchored && tenant != store.NoTenant {
		next.ends, err = tx.Anchors().DueIn(tenant)
	}
	return next, err
}

// byTenant returns where each chain of each tenant ends.
func (b backlog) byTenant() map[string]map[string]int64 {
	ends := map[string]map[string]int64{}
	for _, end := range b.ends {
		if ends[end.Tenant] == nil {
			ends[end.Tenant] = map[string]int64{}
		}
		ends[end.Tenant][end.Chain] = max(end.Seq, ends[end.Tenant][end.Chain])
	}
	return ends
}

// projectChains projects chains up to their ends, and subtracts the entries that it reads from budget.
func (s *Service) projectChains(ctx context.Context, tenant string, ends map[string]int64, budget *int64) error {
	for chains := slices.Sorted(maps.Keys(ends)); len(chains) > 0; {
		u := &update{GraphUpdate: store.GraphUpdate{Tenant: tenant}}
		err := s.DB.View(ctx, func(tx *store.Tx) error {
			if err := u.plan(tx, chains[:min(len(chains), maxUpdateChains)], ends); err != nil {
				return err
			}
			if *budget -= u.entries; *budget < 0 {
				return ErrBehind
			}
			return u.fold(tx)
		})
		if err == nil && len(u.Ranges) > 0 {
			err = s.DB.Update(ctx, u.write)
		}
		if err == nil {
			chains = chains[u.finished:]
		} else if !errors.Is(err, store.ErrConflict) {
			return err
		}
	}
	return nil
}

// update is one step of the projection.
type update struct {
	store.GraphUpdate
	// entries counts those in its ranges, and finished the chains that it brings to their ends.
	entries  int64
	finished int
	// last has the last entry that was read of each chain.
	last []record.Entry
}

// plan chooses the ranges.
func (u *update) plan(tx *store.Tx, chains []string, ends map[string]int64) error {
	cursors, err := tx.Projection().Cursors(u.Tenant, chains)
	for _, chain := range chains {
		// A chain that is gone is for verification to report.
		if r, exists := cursors[chain]; exists {
			if r.Last = min(ends[chain], r.After+maxUpdateEntries-u.entries); r.Last > r.After {
				u.Ranges = append(u.Ranges, r)
				u.entries += r.Last - r.After
			}
			if r.Last < ends[chain] {
				break
			}
		}
		u.finished++
	}
	return err
}

// fold reads the ranges, and works out the rows that they change.
func (u *update) fold(tx *store.Tx) error {
	g, err := tx.Graph(u.Tenant)
	if err != nil {
		return err
	}
	entries, err := tx.Projection().Entries(u.Tenant, u.Ranges)
	if err != nil {
		return err
	}
	events := map[string][]graph.Event{}
	for chain, read := range entries {
		u.last, events[chain] = append(u.last, read[len(read)-1]), graph.ReadAll(read)
	}
	earlier, err := u.readEarlier(g, events)
	for _, r := range u.Ranges {
		if err == nil {
			changes, consultations := graph.Fold(earlier[r.Chain], events[r.Chain])
			err = u.Add(r, changes, consultations)
		}
	}
	return err
}

// readEarlier reads the projected decisions that events may change, by chain.
func (u *update) readEarlier(g *store.Graph, events map[string][]graph.Event) (byChain map[string][]*graph.Summary, err error) {
	byChain = map[string][]*graph.Summary{}
	var named []string
	for _, r := range u.Ranges {
		if r.After == 0 {
			continue
		}
		ids, wholeRun := graph.Needs(events[r.Chain])
		named = append(named, ids...)
		if wholeRun {
			if byChain[r.Chain], err = g.OfRun(r.Chain); err != nil {
				return nil, err
			}
		}
	}
	decisions, err := g.Get(named...)
	for _, d := range decisions {
		if !slices.ContainsFunc(byChain[d.Run], func(other *graph.Summary) bool { return other.ID == d.ID }) {
			byChain[d.Run] = append(byChain[d.Run], d)
		}
	}
	return byChain, err
}

func (u *update) write(tx *store.Tx) error {
	if err := tx.Entries().CheckSurvived(u.last); err != nil {
		return err
	}
	return tx.Projection().Write(&u.GraphUpdate)
}
