package audit

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/writ-dev/writ/internal/core/model"
	"github.com/writ-dev/writ/internal/core/record"
	"github.com/writ-dev/writ/internal/core/replay"
	"github.com/writ-dev/writ/internal/ledger"
	"github.com/writ-dev/writ/internal/manager/checkpoint"
)

// Detail is how much of what an export checks it also hands over.
type Detail int

// Each needs a permission of its own.
const (
	Nothing Detail = iota
	Records
	Payloads
)

// A page ends once it is this large or this old, far within what the kube-apiserver allows a request.
const (
	pageBytes = 1 << 20
	pageTime  = 2 * time.Second
)

// ErrBadToken means that a Request's Continue is not that of one of its pages.
var ErrBadToken = errors.New("the continue token is not valid here; start again without one")

// Request asks for a page of a pack.
type Request struct {
	Tenant, Namespace string
	Detail            Detail
	// Filter is that of the first page, which has no Continue.
	Filter   Filter
	Continue []byte
}

// Page is the next lines of a pack.
type Page struct {
	Lines []byte
	// Counts are those of the pack so far.
	Counts Counts
	// Continue is nil on the last page, which alone has Recovered.
	Continue  []byte
	Recovered time.Time
}

// Exporter keeps nothing between pages, so any manager can serve the next.
type Exporter struct {
	Ledger *ledger.Ledger
	Guard  *checkpoint.Guard
}

type stage int

// Anchors come after chains, so that a chain which is removed during an export is missed by neither.
const (
	stageDocuments stage = iota
	stageChains
	stageAnchors
	stageDone
)

// cursor is how far an export has come. Its holder can neither read nor change it.
type cursor struct {
	Header   Header
	Stage    stage
	Document string
	Walk     record.Walk
	// Within says that the walk is in a chain that the filter selects, which may go on.
	Within bool
	// Run is that of the walk's chain. Skipped says that it is not selected, or opened after the export began.
	Run          model.Run
	Skipped      bool
	Survey       ledger.AnchorCheck
	Endorsements int
	Counts       Counts
	Digest       []byte
}

// export makes one page.
type export struct {
	cursor
	ledger *ledger.Ledger
	detail Detail
	lines  bytes.Buffer
	// openings are those of the chains that the filter has yet to be asked about.
	openings []record.Stored
}

// Page verifies and returns the next part of a tenant's pack. Whatever is not as it
// was signed is a *record.TamperError, and then the pack never gets its checkpoint.
func (e Exporter) Page(ctx context.Context, request Request) (page Page, err error) {
	x := &export{ledger: e.Ledger, detail: request.Detail}
	use := fmt.Sprintf("%s %s %d", Format, request.Tenant, request.Detail)
	if request.Continue == nil {
		err = x.begin(ctx, e.Guard, request)
	} else if plain, genuine := e.Ledger.Keys().Reveal(request.Continue, use); !genuine || json.Unmarshal(plain, &x.cursor) != nil {
		err = ErrBadToken
	}
	for began := time.Now(); err == nil && x.Stage != stageDone && x.lines.Len() < pageBytes && time.Since(began) < pageTime; {
		err = x.step(ctx)
	}
	if err != nil {
		return page, err
	}
	page = Page{Lines: x.lines.Bytes(), Counts: x.Counts}
	if x.Stage == stageDone {
		page.Recovered = x.Survey.Recovered
		return page, nil
	}
	plain, err := json.Marshal(x.cursor)
	page.Continue = e.Ledger.Keys().Conceal(plain, use)
	return page, err
}

func (x *export) begin(ctx context.Context, guard *checkpoint.Guard, request Request) error {
	now, err := x.ledger.Now(ctx)
	if err != nil {
		return err
	}
	x.Header = Header{
		Format: Format, Ledger: x.ledger.ID(), Namespace: request.Namespace, Tenant: request.Tenant,
		Time: now, Filter: request.Filter, Payloads: request.Detail == Payloads, Key: x.ledger.Keys().First(),
	}
	x.Walk, x.Within = record.Walk{Tenant: request.Tenant, Chain: request.Filter.Run}, request.Filter.Run != ""
	x.Survey = ledger.AnchorCheck{Tenant: request.Tenant, Chain: request.Filter.Run}
	if x.Survey.End, err = guard.Cover(ctx); err != nil {
		return err
	}
	return x.write(line{Header: &x.Header})
}

func (x *export) step(ctx context.Context) error {
	switch {
	case x.Stage == stageDocuments:
		return x.copyDocuments(ctx)
	case x.Stage == stageChains && (x.Within || x.Header.Filter == Filter{}):
		return x.copyEntries(ctx)
	case x.Stage == stageChains:
		return x.findChain(ctx)
	case !x.Survey.Done():
		return x.ledger.ContinueSurvey(ctx, &x.Survey)
	}
	if x.Header.Filter.Run == "" && x.Header.Filter.Trace == "" {
		if err := x.ledger.CheckStops(ctx, x.Header.Tenant); err != nil {
			return err
		}
	}
	signed, err := x.ledger.Keys().Sign(record.ForAuditPack, Checkpoint{Counts: x.Counts, Digest: x.Digest, Recovered: x.Survey.Recovered})
	if err != nil {
		return err
	}
	// The key that signed may be newer than any entry's. Then its endorsement is a line to sign too.
	if added, err := x.copyEndorsements(ctx); added || err != nil {
		return err
	}
	x.Stage = stageDone
	return x.write(line{Checkpoint: &signed})
}

func (x *export) copyDocuments(ctx context.Context) error {
	documents, err := x.ledger.Documents(ctx, x.Header.Tenant, x.Document)
	if err == nil && len(documents) == 0 {
		x.Stage = stageChains
	}
	for _, document := range documents {
		if err := checkDocument(document); err != nil {
			return err
		}
		if err := x.write(line{Document: &document}); err != nil {
			return err
		}
		x.Document = document.Digest
	}
	return err
}

// findChain asks the filter about signed openings, since an index could be made to hide a run.
func (x *export) findChain(ctx context.Context) (err error) {
	if len(x.openings) == 0 && x.Header.Filter.Run == "" {
		if x.openings, err = x.ledger.Openings(ctx, x.Header.Tenant, x.Walk.Chain); err != nil {
			return err
		}
	}
	if len(x.openings) == 0 {
		return x.startSurvey(ctx)
	}
	next := x.openings[0]
	x.openings = x.openings[1:]
	x.Walk, x.Within = record.Walk{Tenant: x.Header.Tenant, Chain: next.Chain}, x.Header.Filter.Selects(next.Entry)
	return nil
}

func (x *export) startSurvey(ctx context.Context) error {
	x.Stage = stageAnchors
	var since time.Time
	if x.Header.Filter.Run != "" {
		since = x.Run.OpenedAt
	}
	return x.ledger.StartSurvey(ctx, &x.Survey, since)
}

func (x *export) copyEntries(ctx context.Context) error {
	entries, more, err := x.ledger.Scan(ctx, &x.Walk, x.Within)
	if err != nil {
		return err
	}
	if _, err := x.copyEndorsements(ctx); err != nil {
		return err
	}
	for _, entry := range entries {
		if err := x.copyEntry(entry); err != nil {
			return err
		}
	}
	if !more && !x.Within {
		return x.startSurvey(ctx)
	}
	x.Within = x.Within && more
	return nil
}

func (x *export) copyEntry(e record.Stored) (err error) {
	if e.Seq == 1 {
		x.Run, x.Skipped = model.Run{}, e.Time.After(x.Header.Time) || !x.Header.Filter.Selects(e.Entry)
		if e.Kind == record.KindOpen {
			err = json.Unmarshal(e.Body, &x.Run)
		}
	}
	if err != nil || x.Skipped {
		return err
	}
	x.Counts.add(e)
	next := line{Entry: &e.Entry, Erased: e.Gone}
	if x.detail == Payloads {
		next.Payload = e.Salted
	}
	if x.detail != Nothing && e.Kind.IsRecord() {
		if next.Packet, err = replay.Packet(&x.Run, e.Entry); err != nil {
			return err
		}
	}
	return x.write(next)
}

func (x *export) copyEndorsements(ctx context.Context) (added bool, err error) {
	endorsements, err := x.ledger.Endorsements(ctx)
	if err != nil || len(endorsements) <= x.Endorsements {
		return false, err
	}
	x.Endorsements = len(endorsements)
	return true, x.write(line{Endorsements: endorsements})
}

func (x *export) write(next line) error {
	if x.detail == Nothing {
		return nil
	}
	start, encoder := x.lines.Len(), json.NewEncoder(&x.lines)
	// A body must stay the bytes that were signed.
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(next); err != nil {
		return err
	}
	x.Digest = extend(x.Digest, x.lines.Bytes()[start:x.lines.Len()-1])
	return nil
}
