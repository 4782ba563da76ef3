package ledger

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"
)

// Predecessor is a deleted namespace whose records are in the ledger.
type Predecessor struct {
	Tenant    string
	FirstSeen time.Time
	Runs      int64
	// Used says that it has runs, stops or approvals, which bear on what a namespace of its name may do.
	Used bool
}

// Predecessors are the deleted namespaces of one name, the latest first.
type Predecessors []Predecessor

// PreferUsed leaves out those that were never used, unless none was.
func (p Predecessors) PreferUsed() Predecessors {
	if used := p.Used(); len(used) > 0 {
		return used
	}
	return p
}

// Used returns those that were used.
func (p Predecessors) Used() Predecessors {
	return slices.DeleteFunc(slices.Clone(p), func(one Predecessor) bool { return !one.Used })
}

func (p Predecessors) String() string {
	described := make([]string, len(p))
	for i, one := range p {
		described[i] = fmt.Sprintf("%s (from %s, %d runs)", one.Tenant, one.FirstSeen.UTC().Format(time.RFC3339), one.Runs)
	}
	return strings.Join(described, ", ")
}

// Predecessors returns the tenants, other than this one, that had a namespace's name and recorded something.
func (tx *Tx) Predecessors(tenant, name string) (Predecessors, error) {
	return all(tx, `SELECT n.tenant, min(n.created_at), (SELECT count(*) FROM runs r WHERE r.tenant = n.tenant),
			EXISTS (SELECT 1 FROM runs r WHERE r.tenant = n.tenant) OR EXISTS (SELECT 1 FROM stops s WHERE s.tenant = n.tenant)
			OR EXISTS (SELECT 1 FROM approvals a WHERE a.tenant = n.tenant)
		FROM namespaces n WHERE n.name = $1 AND n.tenant <> $2 AND EXISTS (SELECT 1 FROM entries e WHERE e.tenant = n.tenant)
		GROUP BY n.tenant ORDER BY 2 DESC`,
		args{name, tenant}, func(p *Predecessor) []any { return []any{&p.Tenant, asTime{&p.FirstSeen}, &p.Runs, &p.Used} })
}

// Predecessors is Tx.Predecessors in a transaction of its own.
func (l *Ledger) Predecessors(ctx context.Context, tenant, name string) (Predecessors, error) {
	return view(ctx, l, func(tx *Tx) (Predecessors, error) { return tx.Predecessors(tenant, name) })
}

// TenantOfUID returns whose records the namespace with this UID used, or ErrNotFound.
func (l *Ledger) TenantOfUID(ctx context.Context, uid string) (string, error) {
	name, err := view(ctx, l, func(tx *Tx) (name string, err error) {
		err = tx.get(`SELECT name FROM namespaces WHERE uid = $1`, args{uid}, &name)
		return name, err
	})
	if err != nil {
		return "", err
	}
	return l.Tenant(ctx, uid, name)
}

// AwaitsAdoption reports whether a namespace has the name of a deleted one that was used, and no admin has
// yet said whether it takes over those records. Until then it could repeat their writes, and escape their
// stops, rollbacks, limits, denials and gates.
func (tx *Tx) AwaitsAdoption(tenant, name string) (bool, error) {
	// A held namespace opens no run. So one that has runs was released, or was at work before Writ held any.
	if working, err := tx.HasRuns(tenant); working || err != nil {
		return false, err
	}
	if decided, err := tx.head(tenant, adoptionChain); decided.Seq > 0 || err != nil {
		return false, err
	}
	earlier, err := tx.Predecessors(tenant, name)
	return len(earlier.Used()) > 0, err
}

// AwaitsAdoption is Tx.AwaitsAdoption, with no query for each call of a namespace that is not held.
func (l *Ledger) AwaitsAdoption(ctx context.Context, tenant, name string) (bool, error) {
	key := cacheKey{tenant, name}
	if _, released := l.caches.released.Get(key); released {
		return false, nil
	}
	awaits, err := view(ctx, l, func(tx *Tx) (bool, error) { return tx.AwaitsAdoption(tenant, name) })
	if err == nil && !awaits {
		l.caches.released.Add(key, struct{}{})
	}
	return awaits, err
}
