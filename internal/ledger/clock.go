package ledger

import (
	"context"
	"time"
)

// Clock tells the time by which things expire.
type Clock interface{ Now() time.Time }

// clockReading is the database's time, and a moment by this process's clock that came after it.
type clockReading struct{ database, local time.Time }

// observe takes the time that the database gave, and returns the ledger's.
func (l *Ledger) observe(now time.Time) time.Time {
	if l.clock != nil {
		now = l.clock.Now()
	} else if l.db.clockQuery != "" {
		l.lastClock.Store(&clockReading{now, time.Now()})
	}
	return now.UTC().Truncate(time.Microsecond)
}

// Now returns the database's time.
func (l *Ledger) Now(ctx context.Context) (time.Time, error) {
	return view(ctx, l, func(tx *Tx) (time.Time, error) { return tx.Now, nil })
}

// GuessNow returns the database's time without asking for it. It errs early, unless a clock has jumped.
func (l *Ledger) GuessNow() time.Time {
	if last := l.lastClock.Load(); last != nil {
		return last.database.Add(time.Since(last.local)).UTC().Truncate(time.Microsecond)
	}
	return l.observe(time.Now())
}
