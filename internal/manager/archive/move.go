package archive

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/writ-dev/writ/internal/core/authorize"
	"github.com/writ-dev/writ/internal/core/canon"
	"github.com/writ-dev/writ/internal/core/record"
	"github.com/writ-dev/writ/internal/store"
)

// An object takes runs until it has this many, or a part has this many bytes. Removing them delays calls only briefly.
const objectRuns, partBytes = 128, 2 << 20

// Move archives the runs that ended more than age ago, and returns how many. With an age of 0 it only tidies up.
func (s *Service) Move(ctx context.Context, age time.Duration) (moved int, failures error) {
	if err := s.Checkpoint.Hold(); err != nil {
		return 0, err
	}
	tenants, err := s.Verifier.Tenants(ctx)
	if err == nil {
		err = s.mark(ctx, tenants)
	}
	if err != nil {
		return 0, err
	}
	longestRepeats := age
	for _, tenant := range tenants {
		m := &mover{Service: s, tenant: tenant, age: age}
		// What a write counts towards can be found only while it is in the database.
		if m.windows, err = s.Versions.CountWrites(ctx, tenant); err != nil {
			return moved, err
		}
		if err := errors.Join(m.run(ctx), m.damage, s.sweep(ctx, tenant, nil), s.DB.ExpireWrites(ctx, tenant, m.windows)); err != nil {
			failures = errors.Join(failures, fmt.Errorf("the namespace with the UID %s: %w", tenant, err))
		}
		moved, longestRepeats = moved+m.moved, max(longestRepeats, m.windows.Repeats)
	}
	if age == 0 {
		return 0, failures
	}
	return moved, errors.Join(failures, s.expire(ctx, age, longestRepeats))
}

// mover is one pass over a tenant's runs.
type mover struct {
	*Service
	tenant  string
	age     time.Duration
	windows authorize.Windows
	moved   int
	// damage is that of the first run that was left because it does not verify.
	damage error
}

// run stops early if it meets an export, an erasure or another manager. The next pass goes on.
func (m *mover) run(ctx context.Context) (err error) {
	for last := (&store.Run{}); m.age > 0 && err == nil && last != nil; {
		var due []store.EndedRun
		if due, last, err = m.nextDue(ctx, last); err == nil && len(due) > 0 {
			if last, err = m.store(ctx, due); err == nil {
				err = m.index(ctx, m.tenant)
			}
		}
	}
	if errors.Is(err, store.ErrConflict) {
		return nil
	}
	return err
}

// nextDue returns some runs to archive, and the last that it looked at, which is nil if no others are due.
func (m *mover) nextDue(ctx context.Context, after *store.Run) (due []store.EndedRun, last *store.Run, _ error) {
	// A run waits a little for others to fill its object.
	before, fillTime := m.DB.EstimateNow().Add(-m.age), min(m.age/4, 6*time.Hour)
	err := m.DB.View(ctx, func(tx *store.Tx) error {
		if paused, err := tx.Archive().Paused(m.tenant); paused || err != nil {
			return err
		}
		ended, err := tx.Archive().Ended(m.tenant, before, after, objectRuns)
		if err != nil || len(ended) == 0 {
			return err
		}
		needed, err := m.neededRuns(tx)
		due = slices.DeleteFunc(slices.Clone(ended), func(run store.EndedRun) bool { return needed[run.ID] })
		if len(ended) == objectRuns {
			last = &ended[objectRuns-1].Run
		} else if !slices.ContainsFunc(due, func(run store.EndedRun) bool { return run.Active.Before(before.Add(-fillTime)) }) {
			due = nil
		}
		return err
	})
	return due, last, err
}

// neededRuns returns those that the feed has yet to send, that have an unsettled write, or that an open run depends on.
// A run that has ended cannot become one of them without a new entry.
func (m *mover) neededRuns(tx *store.Tx) (map[string]bool, error) {
	needed, err := m.Feed.Unsent(tx, m.tenant)
	if err != nil {
		return nil, err
	}
	unsettled, err := tx.Operations().Unsettled(m.tenant)
	if err != nil {
		return nil, err
	}
	for _, operation := range unsettled {
		needed[operation.Run] = true
	}
	open, err := tx.Runs().Open(m.tenant, math.MaxInt32)
	for _, run := range open {
		for _, id := range append(run.AncestorIDs(), run.Continues) {
			needed[id] = true
		}
	}
	return needed, err
}

// batch is an object that is being made.
type batch struct {
	objectWriter
	// next is the part that is being filled, and bytes its size.
	next  part
	bytes int
	names []string
}

// errNoRoom means that a run needs an object of its own.
var errNoRoom = errors.New("the run does not fit in this object")

// store makes one object of the first of some runs, and returns the last that it dealt with.
func (m *mover) store(ctx context.Context, due []store.EndedRun) (last *store.Run, _ error) {
	// The graph finds its rows through the runs, so it must not be adding any as they leave.
	if err := m.Graph.Project(ctx); err != nil {
		return nil, err
	}
	b := &batch{objectWriter: objectWriter{Service: m.Service, tenant: m.tenant, object: object{Name: m.newName()}}}
	// It is noted before anything is read, so that an erasure finds every upload that may hold what it erased.
	err := m.writeLoose(ctx, m.tenant, store.Loose{Name: b.Name}, func() (err error) {
		if last, err = m.fill(ctx, b, due); err != nil {
			return err
		}
		return m.finish(ctx, b)
	})
	if isDamage(err) {
		m.damage, err = cmp.Or(m.damage, err), nil
	}
	return last, err
}

// fill leaves out a run that does not verify. That is an error only if it is the object's first.
func (m *mover) fill(ctx context.Context, b *batch, due []store.EndedRun) (last *store.Run, _ error) {
	if err := b.beginPack(ctx, due[0].Owner.Namespace); err != nil {
		return nil, err
	}
	for _, run := range due {
		before := len(b.next.entries)
		if err := m.add(ctx, b, run); b.Runs > 0 && (errors.Is(err, errNoRoom) || isDamage(err)) {
			b.next.entries = b.next.entries[:before]
			break
		} else if last = &run.Run; err != nil || b.bytes >= partBytes || len(b.Parts) > 0 {
			return last, err
		}
	}
	return last, nil
}

// add verifies a run's entries, payloads and rows, and adds them to an object.
func (m *mover) add(ctx context.Context, b *batch, run store.EndedRun) error {
	walk, found := &record.Walk{Tenant: m.tenant, Chain: run.ID}, &runIndex{}
	for more := true; more; {
		page, goesOn, err := m.Verifier.Scan(ctx, walk, true)
		if err != nil {
			return err
		}
		if err := found.add(page); err != nil {
			return err
		}
		for _, e := range page {
			b.bytes += len(e.Body) + len(e.Salted)
		}
		if b.next.entries, more = append(b.next.entries, page...), goesOn; !more || b.bytes < partBytes {
			continue
		} else if b.Runs > 0 {
			return errNoRoom
		}
		if err := b.writePart(ctx, b.next); err != nil {
			return err
		}
		b.next, b.bytes = part{}, 0
	}
	archived, err := store.Get(ctx, m.DB, func(tx *store.Tx) (store.ArchivedRun, error) {
		return tx.Archive().Collect(m.tenant, run.ID, found.operations)
	})
	// An entry that was added after the run was chosen may not be anchored yet, nor in the feed.
	if err = store.IgnoreNotFound(err); err != nil || archived.Head != walk.Head || archived.Head != run.Head {
		return cmp.Or(err, store.ErrConflict)
	}
	b.next.Runs, b.names = append(b.next.Runs, archived), append(b.names, found.namesOf(archived)...)
	b.Runs, b.First = b.Runs+1, earliest(cmp.Or(b.First, found.opened), found.opened)
	if found.opened.After(b.Last) {
		b.Last = found.opened
	}
	if found.hasPayloads {
		b.Idle = earliest(cmp.Or(b.Idle, run.Active), run.Active)
	}
	return nil
}

func earliest(times ...time.Time) time.Time { return slices.MinFunc(times, time.Time.Compare) }

// finish uploads the rest of an object, reads it all back, and only then removes its runs.
func (m *mover) finish(ctx context.Context, b *batch) error {
	b.next.ForEver = m.windows.ForEver
	if err := b.writePart(ctx, b.next); err != nil {
		return err
	}
	if err := b.finishPack(ctx); err != nil {
		return err
	}
	if _, err := m.readAll(ctx, m.tenant, &b.object, func(part) error { return b.renew(ctx) }); isDamage(err) {
		// The bucket is at fault, and not the runs.
		return fmt.Errorf("reading back what was written: %s", err.Error())
	} else if err != nil {
		return err
	}
	prints := m.fingerprints(m.tenant, b.names)
	b.Names = canon.DigestBytes(prints)
	err := m.DB.Relocate(ctx, func(tx *store.Tx) error {
		if err := tx.Archive().ExcludePause(m.tenant); err != nil {
			return err
		}
		if err := tx.Archive().Finish(m.tenant, b.Name); err != nil {
			return err
		}
		seq, err := appendChange(tx, m.tenant, change{Stored: &b.object})
		if err != nil {
			return err
		}
		if err := tx.Archive().AddNames(m.tenant, seq, prints); err != nil {
			return err
		}
		return tx.Archive().Remove(
			store.Move{Tenant: m.tenant, Object: seq, Runs: b.next.Runs, Windows: m.windows, Large: len(b.Parts) > 1})
	})
	if err == nil {
		m.moved += b.Runs
	}
	return err
}
