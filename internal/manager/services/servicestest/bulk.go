package servicestest

import (
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/writ-dev/writ/internal/core/authorize"
	"github.com/writ-dev/writ/internal/core/model"
	"github.com/writ-dev/writ/internal/core/record"
	"github.com/writ-dev/writ/internal/manager/services"
	"github.com/writ-dev/writ/internal/store"
)

// Bulk is a long history, which is made of copies of real runs. A copy has its own times, names and digests: each text
// of at least 16 hexadecimal digits is replaced, unless two of the runs share it. So name an order with RandomName for
// each copy to have its own.
//
// The copies are signed, encrypted and indexed as real calls are. They verify, and a candidate pack can be compared with
// them. Their new digests are random, so replaying one takes the usual time and finds a mismatch.
type Bulk struct {
	Tenant string
	// Runs are what is copied: at least two, whose calls have all settled. Each copy is of one at random, so
	// list a run several times to make it more common.
	Runs []string
	// Decisions is how many to write, at least.
	Decisions int
	// The copies open at even intervals in this period.
	From, Until time.Time
}

// RandomName returns a name that differs in each copy of a run.
func RandomName(prefix string) string { return fmt.Sprintf("%s%016x", prefix, rand.Uint64()) }

// Write stores and anchors the copies. It leaves the graph to be projected.
func (b Bulk) Write(ctx context.Context, l *services.Ledger) error {
	// Runs share commits, and are anchored as they go.
	const atOnce, perAnchoring = 256, 8192
	templates, err := store.Get(ctx, l.DB, func(tx *store.Tx) ([]*template, error) { return readTemplates(tx, b.Tenant, b.Runs) })
	if err != nil {
		return err
	}
	var chosen []*template
	for random, decisions := rand.New(rand.NewPCG(1, 2)), 0; decisions < b.Decisions; {
		next := templates[random.IntN(len(templates))]
		chosen, decisions = append(chosen, next), decisions+next.decisions
	}
	interval := b.Until.Sub(b.From) / time.Duration(len(chosen))
	for first := 0; first < len(chosen); first += perAnchoring {
		var group errgroup.Group
		group.SetLimit(2 * atOnce)
		for n := first; n < min(first+perAnchoring, len(chosen)); n++ {
			group.Go(func() error {
				copied, err := chosen[n].copyAt(b.From.Add(time.Duration(n) * interval))
				if err != nil {
					return err
				}
				return l.DB.Commit(ctx, copied)
			})
		}
		if err := group.Wait(); err != nil {
			return err
		}
		if err := l.Anchors.Extend(ctx); err != nil {
			return err
		}
	}
	return nil
}

// runRows are what is stored of a run, apart from its entries.
type runRows struct {
	Run        store.Run
	Operations []model.Operation
	Approvals  []model.Approval
	Evidence   []authorize.Evidence
	Subjects   map[string]model.SubjectState
}

// runCopy is the store.Step that writes one copy.
type runCopy struct {
	runRows
	template *template
	shift    time.Duration
	contents []store.Content
}

// copyAt makes a copy that opens within a second of a time.
func (t *template) copyAt(at time.Time) (*runCopy, error) {
	c := &runCopy{template: t, shift: at.Sub(t.entries[0].at).Truncate(time.Second)}
	values := t.newValues(c.shift)
	for _, e := range t.entries {
		var base store.Base
		if e.base > 0 {
			base = c.contents[e.base-1].AsBase(e.base)
		}
		if e.kind == record.KindSettle {
			base = base.WithoutPayload()
		}
		c.contents = append(c.contents, store.EncodedContent(base, e.kind, e.body.fill(values), e.salted.fill(values)))
	}
	return c, json.Unmarshal(t.rows.fill(values), &c.runRows)
}

func (c *runCopy) Read(r store.Reader) { r.Counters(c.Run.Tenant) }
func (*runCopy) Durable() bool         { return false }

func (c *runCopy) Write(tx *store.Tx) (err error) {
	run, calls := c.Run, map[int64]store.Call{}
	for i, e := range c.template.entries {
		tx.Now = e.at.Add(c.shift)
		changes := authorize.Changes{Progress: run.Progress}
		switch i {
		case 0:
			// The next entry stores the progress that the run ends with.
			run.Progress = model.Progress{}
			err = tx.Runs().Create(&run, "", c.contents[i])
		case 1:
			changes = authorize.Changes{Progress: c.Run.Progress, Approvals: c.Approvals, Evidence: c.Evidence, Subjects: c.Subjects}
			fallthrough
		default:
			err = tx.Runs().Append(&run, c.contents[i], changes)
		}
		if err == nil && e.kind.IsRecord() {
			err = indexCall(tx, &run, e, calls)
		}
		if err != nil {
			return err
		}
	}
	for _, operation := range c.Operations {
		if err := tx.Operations().Save(run.Tenant, operation, nil); err != nil {
			return err
		}
	}
	return nil
}

// indexCall notes the DecisionRecord that ends a run. calls holds the run's earlier ones, by their first entries.
func indexCall(tx *store.Tx, run *store.Run, e templateEntry, calls map[int64]store.Call) (err error) {
	if e.kind == record.KindSettle {
		return tx.Calls().Settle(run, calls[e.base], true)
	}
	id := authorize.DecisionID(run.ID, run.Head.Seq)
	var claim *store.Claim
	if e.kind == record.KindClaim {
		// An attempt's id starts with its time.
		claim = &store.Claim{Attempt: fmt.Sprintf("%06x%s", tx.Now.Unix()>>8, id)}
	}
	calls[run.Head.Seq], err = tx.Calls().Add(run, id, claim)
	return err
}
