package checkpoint

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"time"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/record"
	"github.com/writ-dev/writ/internal/ledger"
	"github.com/writ-dev/writ/internal/uplink"
)

// Erasure is what is needed to repeat an erasure, or the deletion of a memory. Its fields are those of
// the receipt, under short names because room is scarce.
type Erasure struct {
	Receipt   string   `json:"r"`
	Subject   string   `json:"s"`
	Users     []string `json:"u,omitempty"`
	Alias     string   `json:"a,omitempty"`
	Predicate string   `json:"p,omitempty"`
	Release   string   `json:"l,omitempty"`
	Workflow  string   `json:"w,omitempty"`
	UnixTime  int64    `json:"t"`
}

// Eraser repeats an erasure that a restored ledger lacks, and signs a receipt of the same name.
type Eraser interface {
	EraseAgain(ctx context.Context, tenant string, erasure Erasure, by string) (ledger.Receipt, error)
}

// Erasures are those of one tenant.
type Erasures struct {
	// Tenant is everyTenant for those beyond maxErasingTenants.
	Tenant string `json:"tenant"`
	// Count is how many receipts the tenant has.
	Count int64 `json:"count"`
	// Latest are as many as fit, the newest first. Each is an Erasure, encrypted with the ledger's key.
	Latest [][]byte `json:"latest,omitempty"`
}

func erasureUse(tenant string) string { return "checkpoint erasure " + tenant }

// listErasures returns the ledger's erasures, bounded. It reads only the receipts that were signed since earlier was listed.
func (g *Guard) listErasures(ctx context.Context, earlier []Erasures) (listed []Erasures, err error) {
	known := make(map[string]Erasures, len(earlier))
	for _, list := range earlier {
		known[list.Tenant] = list
	}
	err = g.ledger.View(ctx, func(tx *ledger.Tx) error {
		counts, err := tx.ReceiptCounts()
		listed = nil
		for _, tenant := range slices.Sorted(maps.Keys(counts)) {
			if len(listed) == maxErasingTenants {
				listed = append(listed, Erasures{Tenant: everyTenant})
				break
			}
			list := known[tenant]
			if list.Tenant = tenant; err == nil && list.Count < counts[tenant] {
				list, err = g.extend(tx, list, counts[tenant])
			}
			listed = append(listed, list)
		}
		return err
	})
	return boundErasures(listed), err
}

// extend adds a tenant's receipts to its list, up to the one numbered count.
func (g *Guard) extend(tx *ledger.Tx, list Erasures, count int64) (Erasures, error) {
	if count-list.Count > maxListedErasures {
		list.Count, list.Latest = count-maxListedErasures, nil
	}
	receipts, err := tx.ReceiptsAfter(list.Tenant, list.Count)
	var added [][]byte
	for _, r := range receipts {
		plain, _ := json.Marshal(Erasure{ // Strings always encode.
			Receipt: r.Receipt.Receipt, Subject: r.Subject, Users: r.Users, Alias: r.Alias,
			Predicate: r.Predicate, Release: r.Release, Workflow: r.Workflow, UnixTime: r.Time.Unix(),
		})
		added = append(added, g.ledger.Keys().Conceal(plain, erasureUse(list.Tenant)))
	}
	return Erasures{Tenant: list.Tenant, Count: count, Latest: append(added, list.Latest...)}, err
}

// boundErasures drops the oldest erasures of the tenants that have the most, until the rest fit.
func boundErasures(lists []Erasures) []Erasures {
	sizes, order, room := make([]int, len(lists)), make([]int, len(lists)), maxErasureBytes
	for i, list := range lists {
		header := sizeOf(Erasures{Tenant: list.Tenant, Count: list.Count}) + len(`,"latest":[]`)
		sizes[i], order[i], room = sizeOf(list.Latest), i, room-header
	}
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(sizes[a], sizes[b]) })
	for served, i := range order {
		allowed := room / (len(order) - served)
		latest, left := fit(lists[i].Latest, allowed)
		// An empty list is nil, as it is once stored, so that an unchanged checkpoint compares equal.
		lists[i].Latest, room = append([][]byte(nil), latest...), room-allowed+left
	}
	return lists
}

// HoldPayloads returns an error while the ledger lacks erasures of a tenant, since it may hold what they erased.
func (g *Guard) HoldPayloads(ctx context.Context, tenant string) error {
	if g.Hold() == nil {
		return nil
	}
	known := g.known.Load()
	i := slices.IndexFunc(known.Erasures, func(list Erasures) bool { return list.Tenant == tenant })
	if i < 0 || known.isConfined() {
		return nil
	}
	return g.ledger.View(ctx, func(tx *ledger.Tx) error {
		counts, err := tx.ReceiptCounts()
		if err != nil || counts[tenant] >= known.Erasures[i].Count {
			return err
		}
		return &uplink.Error{Status: http.StatusServiceUnavailable, Reason: spec.Reason{
			Code: CodeBehind, Message: "Writ's ledger has lost erasures of this namespace, so its payloads are not shown.",
			Fix: "An admin must put the intact ledger back, or run: kubectl writ recover",
		}}
	})
}

// restoreErasures repeats the erasures that the ledger lacks, and notes in recovery what is left for people to do.
func (g *Guard) restoreErasures(ctx context.Context, eraser Eraser, stored Checkpoint, recovery *Recovery) error {
	if stored.isConfined() {
		return nil // The ledger is no old copy, so nothing has come back.
	}
	if stored.Gap != "" && !stored.Confined {
		recovery.EraseAgain = append(recovery.EraseAgain,
			"In every namespace, each erasure and deletion of a memory since the backup, if one was restored: the checkpoint that listed them is lost.")
	}
	for _, list := range stored.Erasures {
		if list.Tenant == everyTenant {
			recovery.EraseAgain = append(recovery.EraseAgain, fmt.Sprintf("In all but the first %d namespaces by UID, "+
				"each erasure and deletion of a memory since the backup: the checkpoint had no room for them.", maxErasingTenants))
			continue
		}
		if err := g.restoreTenantErasures(ctx, eraser, list, stored.Time, recovery); err != nil {
			return fmt.Errorf("erasing again what was erased after the backup (run recover again to go on): %w", err)
		}
	}
	return nil
}

func (g *Guard) restoreTenantErasures(ctx context.Context, eraser Eraser, list Erasures, until time.Time, recovery *Recovery) error {
	var namespace string
	var hasRuns bool
	var receipts []ledger.SignedReceipt
	err := g.ledger.View(ctx, func(tx *ledger.Tx) (err error) {
		if namespace, err = tx.DescribeTenant(list.Tenant); err != nil {
			return err
		}
		if hasRuns, err = tx.HasRuns(list.Tenant); err == nil {
			receipts, err = tx.ReceiptsAfter(list.Tenant, 0)
		}
		return err
	})
	if err != nil {
		return err
	}
	signed := make(map[string]ledger.Receipt, len(receipts))
	for _, r := range receipts {
		signed[r.Receipt.Receipt] = r.Receipt
	}
	erasures, unfinished := g.reveal(list), map[string]string{}
	lost := list.Count - int64(len(receipts))
	for _, erasure := range erasures {
		receipt, present := signed[erasure.Receipt]
		if !present {
			receipt, err = eraser.EraseAgain(ctx, list.Tenant, erasure, recovery.By)
			if _, damaged := errors.AsType[*record.TamperError](err); damaged {
				// One damaged run must not hold every call for ever.
				unfinished[erasure.describe()], lost = err.Error(), lost-1
				continue
			} else if err != nil {
				return err
			}
			recovery.Erasures, lost = recovery.Erasures+1, lost-1
		}
		if delete(unfinished, erasure.describe()); len(receipt.Pending) > 0 {
			unfinished[erasure.describe()] = fmt.Sprintf("first resolve the call that is in flight or unknown in %s", receipt.Pending[0])
		}
	}
	for _, what := range slices.Sorted(maps.Keys(unfinished)) {
		recovery.EraseAgain = append(recovery.EraseAgain, fmt.Sprintf("In %s, %s: %s.", namespace, what, unfinished[what]))
	}
	if len(erasures) > 0 {
		until = time.Unix(erasures[0].UnixTime+1, 0)
	}
	if lost > 0 && hasRuns {
		recovery.EraseAgain = append(recovery.EraseAgain, fmt.Sprintf("In %s, the erasures and deletions of memories between the backup and %s: "+
			"the checkpoint had no room for the first %d of them.", namespace, until.UTC().Format(time.RFC3339), lost))
	}
	return nil
}

// reveal returns those of a list's erasures that are genuine, the oldest first.
func (g *Guard) reveal(list Erasures) (erasures []Erasure) {
	for _, sealed := range slices.Backward(list.Latest) {
		var erasure Erasure
		if plain, genuine := g.ledger.Keys().Reveal(sealed, erasureUse(list.Tenant)); genuine && json.Unmarshal(plain, &erasure) == nil {
			erasures = append(erasures, erasure)
		}
	}
	return erasures
}

func (e Erasure) describe() string {
	if e.Predicate != "" {
		return "the remembered " + e.Predicate + " of " + e.Subject
	}
	return e.Subject
}
