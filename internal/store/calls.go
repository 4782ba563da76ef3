package store

import (
	"cmp"
	"encoding/json"
	"math"
	"time"

	"github.com/writ-dev/writ/internal/core/contract"
	"github.com/writ-dev/writ/internal/core/graph"
	"github.com/writ-dev/writ/internal/core/record"
	"github.com/writ-dev/writ/internal/core/replay"
)

// Call says where in its run's chain a call is recorded. Its ID is that of its decision.
type Call struct {
	Tenant, ID, Release, Run string
	CreatedAt                time.Time
	// First is the entry that decided it. Last is later once a claim has settled.
	First, Last int64
	// Report is the entry of its gateway's own report, or 0.
	Report int64
	// Attempt is its gateway's id for it, if it was claimed.
	Attempt string
}

// Claim is how a gateway's attempt is found again, and when it must have settled by.
type Claim struct {
	Attempt string
	Due     time.Time
}

// Calls is the index of calls. In SQL it is the table decisions.
type Calls struct{ tx *Tx }

// Calls returns the table.
func (tx *Tx) Calls() Calls { return Calls{tx} }

const (
	callColumns = `d.tenant, d.id, d.release_name, d.run_id, d.created_at, d.first_seq, d.last_seq, d.report_seq, d.attempt`
	selectCalls = `SELECT ` + callColumns + ` FROM decisions d`
)

func callFields(c *Call) []any {
	return []any{&c.Tenant, &c.ID, &c.Release, &c.Run, asTime{&c.CreatedAt}, &c.First, &c.Last, &c.Report, &c.Attempt}
}

// Add notes that the last entry of a run decided a call. claim is nil unless the call was allowed.
func (t Calls) Add(run *Run, id string, claim *Claim) error {
	claim = cmp.Or(claim, &Claim{})
	t.tx.changes(run.Tenant, claim.Attempt)
	return t.tx.exec(`INSERT INTO decisions (tenant, id, release_name, run_id, created_at, first_seq, last_seq, attempt, due_at)
		VALUES ($1, $2, $3, $4, $5, $6, $6, $7, $8)`,
		run.Tenant, id, run.Owner.Release, run.ID, t.tx.Now.UnixMicro(), run.Head.Seq, claim.Attempt, microsOr(claim.Due, 0))
}

// Settle notes that the last entry of a run settled a call, and whether that entry is its gateway's report.
func (t Calls) Settle(run *Run, id string, isReport bool) error {
	set := `last_seq = $3, due_at = 0`
	if isReport {
		set += `, report_seq = $3`
	}
	return t.tx.exec(`UPDATE decisions SET `+set+` WHERE tenant = $1 AND id = $2`, run.Tenant, id, run.Head.Seq)
}

// Get returns a call, or ErrNotFound.
func (t Calls) Get(tenant, id string) (Call, error) {
	return one(t.tx, selectCalls+` WHERE d.tenant = $1 AND d.id = $2`, args{tenant, id}, callFields)
}

// GetWithRun returns a call and its run, or ErrNotFound.
func (t Calls) GetWithRun(tenant, id string) (Call, *Run, error) {
	call, err := t.Get(tenant, id)
	if err != nil {
		return call, nil, err
	}
	run, err := t.tx.Runs().Get(tenant, call.Run)
	return call, run, err
}

// LastEntry reads the Last of a call. It is 0 if a crash has undone the claim, whose ID the run's next call then gets.
func (r Reader) LastEntry(call Call, last *int64) {
	*last = 0
	r.one(`SELECT last_seq FROM decisions WHERE tenant = $1 AND id = $2 AND attempt = $3`, args{call.Tenant, call.ID, call.Attempt}, last)
}

// Attempt reads the call that was claimed for a gateway's attempt. Its ID is empty if there is none.
func (r Reader) Attempt(tenant, attempt string, call *Call) {
	*call = Call{}
	r.tx.reads(tenant, attempt)
	r.one(selectCalls+` WHERE d.tenant = $1 AND d.attempt = $2 AND d.attempt <> ''`, args{tenant, attempt}, callFields(call)...)
}

// Unsettled returns the tenant's calls that were claimed and have not settled.
func (t Calls) Unsettled(tenant string) ([]Call, error) {
	return all(t.tx, selectCalls+` WHERE d.due_at <> 0 AND d.tenant = $1`, args{tenant}, callFields)
}

// Overdue returns claims of any tenant that should have settled by now, the oldest first.
func (t Calls) Overdue(limit int) ([]Call, error) {
	return all(t.tx, selectCalls+` WHERE d.due_at <> 0 AND d.due_at < $1 ORDER BY d.due_at LIMIT $2`,
		args{t.tx.Now.UnixMicro(), limit}, callFields)
}

// Reported counts the claims in a period that their gateway's own report settled, out of those settled or overdue.
func (t Calls) Reported(tenant string, period Period) (reported graph.Ratio, err error) {
	err = t.tx.get(`SELECT count(*) FILTER (WHERE report_seq <> 0), count(*) FROM decisions`+inPeriod+` AND attempt <> '' AND due_at < $4`,
		append(period.args(tenant), t.tx.Now.UnixMicro()), &reported.Count, &reported.Total)
	return reported, err
}

// Period is a span of time that excludes Until. Either end may be zero.
type Period struct{ From, Until time.Time }

const inPeriod = ` WHERE tenant = $1 AND created_at >= $2 AND created_at < $3`

func (p Period) args(tenant string) args {
	return args{tenant, p.From.UnixMicro(), microsOr(p.Until, math.MaxInt64)}
}

// RecordedCall is a call with its latest DecisionRecord.
type RecordedCall struct {
	Call
	Audit  record.Audit
	record contract.DecisionRecord
}

// Record returns the DecisionRecord, with its audit.
func (c RecordedCall) Record() contract.DecisionRecord {
	c.record.Audit, _ = json.Marshal(c.Audit) // Strings, bytes and a stored time always encode.
	return c.record
}

const selectRecordedCalls = `SELECT ` + callColumns + `, e.body, e.prev, e.hash, e.key_id, e.signature, e.created_at
	FROM decisions d JOIN entries e ON e.tenant = d.tenant AND e.chain = d.run_id AND e.seq = d.last_seq`

func recordedCallFields(c *RecordedCall) []any {
	return append(callFields(&c.Call), asJSON{&c.record},
		&c.Audit.PrevHash, &c.Audit.RecordHash, &c.Audit.SignedBy, &c.Audit.Signature, asTime{&c.Audit.EmittedAt})
}

// List implements Lister.
func (t Calls) List(q Query) (Page[RecordedCall], error) {
	return listing[RecordedCall]{
		query: selectRecordedCalls, runColumn: "run_id", fields: recordedCallFields,
		position: func(c RecordedCall) cursor { return cursorAt(c.CreatedAt, c.ID) },
	}.list(t.tx, q)
}

// Sample selects the newest calls of a Release since a given time.
type Sample struct {
	Tenant, Release string
	From            time.Time
	Newest          int
}

const selectSample = `(SELECT run_id, first_seq, created_at FROM decisions
	WHERE tenant = $1 AND release_name = $2 AND created_at >= $3 ORDER BY created_at DESC LIMIT $4) sample`

func (s Sample) args() args { return args{s.Tenant, s.Release, s.From.UnixMicro(), s.Newest} }

// Count returns the size of a sample.
func (t Calls) Count(sample Sample) (int, error) {
	return one(t.tx, `SELECT count(*) FROM `+selectSample, sample.args(), column[int])
}

// RunSpan is the part of a run that is in a sample.
type RunSpan struct {
	Run string
	replay.Span
}

// Spans returns the runs that have calls in a sample, the latest first.
func (t Calls) Spans(sample Sample) ([]RunSpan, error) {
	return all(t.tx, `SELECT run_id, min(first_seq), max(first_seq) FROM `+selectSample+`
		GROUP BY run_id ORDER BY max(created_at) DESC, run_id`,
		sample.args(), func(s *RunSpan) []any { return []any{&s.Run, &s.First, &s.Last} })
}
