package ledger

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"slices"
	"sync"
	"time"
)

// Step is one transition of a run. Steps that wait at the same time share a
// transaction, its round trips and its flush to disk, and each still takes
// effect as if it were alone. Both methods may be called more than once.
type Step interface {
	// Read asks for all that Write needs.
	Read(Reader)
	// Write makes changes, and reads nothing. If it returns an error, none is made.
	Write(*Tx) error
	// Durable is false for a step that a crash may undo even after it has returned.
	Durable() bool
}

const (
	mostSteps    = 256
	batchTimeout = 30 * time.Second
)

// queuedStep is a Step with its caller.
type queuedStep struct {
	Step
	ctx context.Context
	// woken gets false once the step has ended with err, or true if its caller is to commit the next batch.
	woken chan bool
	err   error
	// postponed is set if the last batch could not take the step.
	postponed bool
	// maxBatch bounds a batch that begins with the step. It shrinks when a batch fails as a whole.
	maxBatch int
}

// batcher has no goroutine: one of the callers that wait commits for them all.
type batcher struct {
	mutex   sync.Mutex
	waiting []*queuedStep
	busy    bool
}

// Commit carries out a step. If it returns nil, the step's changes are committed.
func (l *Ledger) Commit(ctx context.Context, step Step) error {
	mine, b := &queuedStep{Step: step, ctx: ctx, woken: make(chan bool, 1), maxBatch: mostSteps}, &l.batcher
	b.mutex.Lock()
	if b.waiting = append(b.waiting, mine); !b.busy {
		b.busy = true
		mine.woken <- true
	}
	b.mutex.Unlock()
	for <-mine.woken {
		l.commitNext()
	}
	return mine.err
}

var errAbandoned = errors.New("the transaction was abandoned")

func (l *Ledger) commitNext() {
	batch, err := l.batcher.take(), errAbandoned
	// A panic must not leave the others waiting.
	defer func() { l.batcher.finish(batch, err) }()
	err = retry(func() error { return l.commitBatch(batch) })
}

func (b *batcher) take() []*queuedStep {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	size := min(len(b.waiting), b.waiting[0].maxBatch)
	batch := b.waiting[:size:size]
	b.waiting = slices.Clone(b.waiting[size:])
	return batch
}

// finish answers the steps of a batch that are done, and passes on the turn.
func (b *batcher) finish(batch []*queuedStep, err error) {
	_, unreachable := errors.AsType[unreachableError](err)
	panicked := errors.Is(err, errAbandoned)
	var again, done []*queuedStep
	for i, step := range batch {
		switch {
		case panicked && i > 0:
			// A panic unwinds whoever commits, which is the first step's caller. Alone, no step can do that to another.
			step.maxBatch, again = 1, append(again, step)
		case err != nil && len(batch) > 1 && !unreachable && !panicked:
			// One step may have failed them all. Halving finds it, while the others still share their commits.
			step.maxBatch, again = (len(batch)+1)/2, append(again, step)
		case err == nil && step.postponed:
			again = append(again, step)
		case err != nil:
			step.err = err
			fallthrough
		default:
			done = append(done, step)
		}
	}
	b.mutex.Lock()
	b.waiting = append(again, b.waiting...)
	if b.busy = len(b.waiting) > 0; b.busy {
		// The scheduler runs first the goroutine that was woken last.
		defer func(next *queuedStep) { next.woken <- true }(b.waiting[0])
	}
	b.mutex.Unlock()
	for _, step := range done {
		step.woken <- false
	}
}

// unreachableError is a failure that none of a batch's steps caused.
type unreachableError struct{ error }

func (e unreachableError) Unwrap() error { return e.error }

func (l *Ledger) commitBatch(batch []*queuedStep) (err error) {
	ctx, cancel := context.WithTimeout(context.Background(), batchTimeout)
	defer cancel()
	conn, err := l.db.batches.Conn(ctx)
	if err != nil {
		return unreachableError{err}
	}
	defer conn.Close()
	now := time.Now()
	begin, commit, rollback := l.db.engine.frame(slices.ContainsFunc(batch, (*queuedStep).Durable), &now)
	committed := false
	defer func() {
		if !committed && l.db.engine.send(ctx, conn, rollback) != nil {
			_ = conn.Raw(func(any) error { return driver.ErrBadConn }) // It closes the connection.
		}
		if err != nil && ctx.Err() != nil {
			err = unreachableError{err}
		}
	}()
	txs, err := l.readBatch(ctx, conn, begin, batch)
	if err != nil {
		return err
	}
	err = l.db.engine.send(ctx, conn, append(writeBatch(batch, txs, l.observe(now)), commit...))
	committed = err == nil
	return err
}

func (l *Ledger) readBatch(ctx context.Context, conn *sql.Conn, statements []statement, batch []*queuedStep) ([]*Tx, error) {
	txs := make([]*Tx, len(batch))
	for i, step := range batch {
		txs[i] = &Tx{ledger: l}
		if step.postponed, step.err = false, step.ctx.Err(); step.err == nil {
			step.Read(Reader{txs[i]})
			statements, txs[i].queued = append(statements, txs[i].queued...), nil
		}
	}
	return txs, l.db.engine.send(ctx, conn, askOnce(statements))
}

// writeBatch returns the changes of the steps, in order. All have read the same
// state, so one that read what an earlier one changes is left for the next batch.
func writeBatch(batch []*queuedStep, txs []*Tx, now time.Time) (statements []statement) {
	changed := map[cacheKey]bool{}
	for i, step := range batch {
		tx := txs[i]
		if step.postponed = slices.ContainsFunc(tx.read, func(key cacheKey) bool { return changed[key] }); step.postponed || step.err != nil {
			continue
		}
		tx.Now = now
		if step.err = step.Write(tx); step.err != nil {
			continue
		}
		statements = append(statements, tx.queued...)
		for _, key := range tx.changed {
			changed[key] = true
		}
	}
	return statements
}

// reads and changes note the things, by any name that both use, through which steps can bear on each other.
func (tx *Tx) reads(tenant string, names ...string) { tx.read = appendKeys(tx.read, tenant, names) }

func (tx *Tx) changes(tenant string, names ...string) {
	tx.changed = appendKeys(tx.changed, tenant, names)
}

func appendKeys(keys []cacheKey, tenant string, names []string) []cacheKey {
	for _, name := range names {
		if name != "" {
			keys = append(keys, cacheKey{tenant, name})
		}
	}
	return keys
}
