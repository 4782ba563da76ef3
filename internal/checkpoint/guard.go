// Package checkpoint keeps a signed digest of the ledger outside the database,
// and holds every call while the ledger is behind it: after a lost volume, a
// restored backup, a deleted chain or a cut tail.
package checkpoint

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/promotion"
	"github.com/writ-dev/writ/internal/core/record"
	"github.com/writ-dev/writ/internal/ledger"
	"github.com/writ-dev/writ/internal/uplink"
)

// CodeBehind is the code of a call that is held because the ledger is behind its checkpoint.
const CodeBehind = "ledger_behind"

// ErrStale is what a Store returns for a save over a revision that is no longer the latest.
var ErrStale = errors.New("the checkpoint has changed since it was read")

// Store is a place outside the database.
type Store interface {
	// Load returns no data, and no revision, if nothing has been saved.
	Load(ctx context.Context) (data []byte, revision string, err error)
	Save(ctx context.Context, data []byte, revision string) error
}

// Checkpoint is what the ledger had come to.
type Checkpoint struct {
	Ledger string `json:"ledger"`
	// Head is the end of the ledger's anchor chain, which digests every other.
	Head record.Head `json:"head"`
	Time time.Time   `json:"time"`
	// Stops are all that are in force, withdrawals included.
	Stops []Stop `json:"stops,omitempty"`
	// Trials are withdrawn by a recovery, since the records that told against them may be lost.
	Trials []ledger.Trial `json:"trials,omitempty"`
	// Gap is set once a manager has found the ledger wanting, so that every other holds its calls too.
	Gap string `json:"gap,omitempty"`
	// Confined says that the gap lies in chains that the anchors name: the checkpoint is genuine, and the ledger reaches it.
	Confined bool `json:"confined,omitempty"`
}

// Stop is a stop with, for a withdrawal, the pin that it is of.
type Stop struct {
	ledger.Stop
	Pin spec.Pin `json:"pin,omitzero"`
}

// Guard is safe for concurrent use, and each manager has one. A nil Guard keeps no checkpoint.
type Guard struct {
	ledger *ledger.Ledger
	store  Store
	// syncing orders this manager's reads and writes of the store.
	syncing sync.Mutex
	// known is nil until the checkpoint has been read.
	known atomic.Pointer[Checkpoint]
}

// NewGuard returns a Guard that holds every call until its first Publish.
func NewGuard(l *ledger.Ledger, store Store) *Guard { return &Guard{ledger: l, store: store} }

// Gap says how the ledger is behind its checkpoint, or returns "".
func (g *Guard) Gap() string {
	if known := g.known.Load(); known != nil {
		return known.Gap
	}
	return ""
}

// Hold returns the error of Watch if a gap is known already, and does not look for one.
func (g *Guard) Hold() error {
	if g == nil || g.Gap() == "" {
		return nil
	}
	return errBehind()
}

func errBehind() error {
	return &uplink.Error{Status: http.StatusServiceUnavailable, Reason: spec.Reason{
		Code: CodeBehind, Message: "Writ's ledger has lost some of its records, so every call is held.",
		Fix: "This is not a denial, and nothing was sent. An admin must run: kubectl writ recover",
	}}
}

// Publish compares the ledger with the checkpoint, and brings the checkpoint up to date.
// While there is a gap, it only adds stops.
func (g *Guard) Publish(ctx context.Context) error {
	if g == nil {
		return nil
	}
	return g.update(ctx, func(stored Checkpoint) (Checkpoint, error) { return g.advance(ctx, stored) })
}

// Cover brings the checkpoint up to date, and returns the end of the anchor chain that it
// vouches for. A confined gap is left to the caller's survey, which finds whose it is. Any
// other is a *record.TamperError that names nothing, since it may be any tenant's.
func (g *Guard) Cover(ctx context.Context) (record.Head, error) {
	if err := g.Publish(ctx); err != nil {
		return record.Head{}, err
	}
	known := g.known.Load()
	if known.Gap != "" && !known.Confined {
		return record.Head{}, &record.TamperError{Problem: "the ledger is behind its checkpoint, so records have been lost or removed (an admin sees how with kubectl writ recover)"}
	}
	return known.Head, nil
}

// Audit looks for chains that were deleted or cut, which takes as long as the ledger is large.
func (g *Guard) Audit(ctx context.Context) error {
	err := g.ledger.CheckAnchors(ctx)
	if _, tampered := errors.AsType[*record.TamperError](err); !tampered {
		return err
	}
	return g.update(ctx, func(stored Checkpoint) (Checkpoint, error) {
		if stored.Gap == "" {
			stored.Gap, stored.Confined = err.Error(), true
		}
		return stored, nil
	})
}

// update saves what change makes of the stored checkpoint, whose Gap says if the ledger is behind it.
func (g *Guard) update(ctx context.Context, change func(Checkpoint) (Checkpoint, error)) error {
	g.syncing.Lock()
	defer g.syncing.Unlock()
	for {
		data, revision, err := g.store.Load(ctx)
		if err != nil {
			return fmt.Errorf("reading the checkpoint: %w", err)
		}
		stored, judged, err := g.judge(ctx, data)
		if errors.Is(err, ErrStale) {
			continue
		}
		if err != nil {
			return err
		}
		if judged.Gap != "" {
			g.known.Store(&judged)
		}
		next, err := change(judged)
		if err == nil && (data == nil || !reflect.DeepEqual(next, stored)) {
			err = g.save(ctx, next, revision)
		}
		if err == nil {
			g.known.Store(&next)
		}
		if !errors.Is(err, ErrStale) {
			return err
		}
	}
}

func (g *Guard) save(ctx context.Context, checkpoint Checkpoint, revision string) error {
	signed, err := g.ledger.Keys().Sign(record.ForCheckpoint, checkpoint)
	if err != nil {
		return err
	}
	data, err := json.Marshal(signed)
	if err == nil {
		err = g.store.Save(ctx, data, revision)
	}
	if err != nil {
		return fmt.Errorf("writing the checkpoint: %w", err)
	}
	return nil
}

// judge returns the checkpoint in data, and a copy with any gap that it shows.
func (g *Guard) judge(ctx context.Context, data []byte) (stored, judged Checkpoint, err error) {
	var signed record.Signed
	readable := json.Unmarshal(data, &signed) == nil && json.Unmarshal(signed.Document, &stored) == nil
	var head record.Head
	var reaches bool
	err = g.ledger.View(ctx, func(tx *ledger.Tx) (err error) {
		if head, err = tx.AnchorHead(); err == nil {
			reaches, err = tx.Reaches(stored.Head)
		}
		return err
	})
	var keys record.PublicKeys
	if err == nil {
		keys, err = g.ledger.PublicKeys(ctx)
	}
	switch judged = stored; {
	case err != nil, stored.Gap != "" && !stored.Confined:
		return stored, judged, err
	case data == nil && head.Seq == 0:
		// Nothing is anchored before the first checkpoint is stored, so this ledger is new.
	case data == nil:
		// Another manager may have stored the first one just now.
		if again, _, _ := g.store.Load(ctx); again != nil {
			return stored, judged, ErrStale
		}
		judged.Gap = "the ledger has had a checkpoint, which is gone, so it may be an old copy"
	case !readable || !signed.Genuine(record.ForCheckpoint, keys):
		judged.Gap = "the checkpoint is not signed with this ledger's key"
	case stored.Ledger != g.ledger.ID():
		judged.Gap = "the checkpoint is that of another ledger, whose records are not here"
	case !reaches:
		judged.Gap = "the ledger ends before its checkpoint, as an old backup would"
	default:
		return stored, judged, nil
	}
	judged.Confined = false
	return stored, judged, nil
}

func (g *Guard) advance(ctx context.Context, stored Checkpoint) (Checkpoint, error) {
	if stored.Gap == "" && stored.Ledger != "" {
		if err := g.ledger.Anchor(ctx); err != nil {
			return stored, err
		}
	}
	current, err := g.current(ctx)
	switch {
	case err != nil:
	case stored.Gap != "":
		for _, stop := range current.Stops {
			if !slices.ContainsFunc(stored.Stops, func(kept Stop) bool { return kept.Tenant == stop.Tenant && kept.Key == stop.Key }) {
				stored.Stops = append(slices.Clip(stored.Stops), stop)
			}
		}
	case current.Ledger != stored.Ledger || current.Head != stored.Head ||
		!reflect.DeepEqual(current.Stops, stored.Stops) || !slices.Equal(current.Trials, stored.Trials):
		return current, nil
	}
	return stored, err
}

// current returns the checkpoint of the ledger as it is.
func (g *Guard) current(ctx context.Context) (Checkpoint, error) {
	checkpoint := Checkpoint{Ledger: g.ledger.ID()}
	var stops []ledger.Stop
	err := g.ledger.View(ctx, func(tx *ledger.Tx) (err error) {
		if checkpoint.Head, err = tx.AnchorHead(); err == nil {
			stops, err = tx.AllStops("")
		}
		if err == nil {
			checkpoint.Trials, err = tx.Trials()
		}
		checkpoint.Time = tx.Now
		return err
	})
	for _, stop := range stops {
		kept := Stop{Stop: stop}
		if release, digest, isWithdrawal := stop.Withdrawn(); isWithdrawal && err == nil {
			var history []promotion.Event
			history, err = g.ledger.History(ctx, stop.Tenant, release)
			if withdrawal := promotion.Withdrawal(history, digest); withdrawal != nil {
				// The pack names the pin to people. The whole list could outgrow a Kubernetes object.
				kept.Pin.Pack = withdrawal.Pin.Pack
			}
		}
		checkpoint.Stops = append(checkpoint.Stops, kept)
	}
	return checkpoint, err
}
