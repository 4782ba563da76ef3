package ledger

import (
	"encoding/json"
	"time"

	"github.com/writ-dev/writ/internal/core/contract"
)

// Call says where in its run's chain a call is recorded.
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

const callColumns = `d.tenant, d.id, d.release_name, d.run_id, d.created_at, d.first_seq, d.last_seq, d.report_seq, d.attempt`

func callFields(c *Call) []any {
	return []any{&c.Tenant, &c.ID, &c.Release, &c.Run, asTime{&c.CreatedAt}, &c.First, &c.Last, &c.Report, &c.Attempt}
}

// Claim is how a gateway's attempt is found again, and when it must have settled by.
type Claim struct {
	Attempt string
	Due     time.Time
}

// AddCall notes that the last entry of a run decided a call. claim is nil unless it was allowed.
func (tx *Tx) AddCall(run *Run, id string, claim *Claim) error {
	var attempt string
	var due int64
	if claim != nil {
		attempt, due = claim.Attempt, claim.Due.UnixMicro()
	}
	tx.changes(run.Tenant, attempt)
	return tx.exec(`INSERT INTO decisions (tenant, id, release_name, run_id, created_at, first_seq, last_seq, attempt, due_at)
		VALUES ($1, $2, $3, $4, $5, $6, $6, $7, $8)`, run.Tenant, id, run.Owner.Release, run.ID, tx.Now.UnixMicro(), run.Head.Seq, attempt, due)
}

// SettleCall notes that the last entry of a run settled a call, and whether it is its gateway's report.
func (tx *Tx) SettleCall(run *Run, id string, isReport bool) error {
	set := `last_seq = $3, due_at = 0`
	if isReport {
		set += `, report_seq = $3`
	}
	return tx.exec(`UPDATE decisions SET `+set+` WHERE tenant = $1 AND id = $2`, run.Tenant, id, run.Head.Seq)
}

// Call returns the call that a decision is about, or ErrNotFound.
func (tx *Tx) Call(tenant, decision string) (call Call, err error) {
	err = tx.get(`SELECT `+callColumns+` FROM decisions d WHERE d.tenant = $1 AND d.id = $2`, args{tenant, decision}, callFields(&call)...)
	return call, err
}

// LastEntry asks for the Last of a call, which is 0 if a crash has undone its claim. The next call in the run then gets the same ID.
func (r Reader) LastEntry(call Call, last *int64) {
	*last = 0
	r.one(`SELECT last_seq FROM decisions WHERE tenant = $1 AND id = $2 AND attempt = $3`, args{call.Tenant, call.ID, call.Attempt}, last)
}

// Attempt asks for the call that was claimed for a gateway's attempt, which has no ID if there is none.
func (r Reader) Attempt(tenant, attempt string, call *Call) {
	*call = Call{}
	r.tx.reads(tenant, attempt)
	r.one(`SELECT `+callColumns+` FROM decisions d WHERE d.tenant = $1 AND d.attempt = $2 AND d.attempt <> ''`,
		args{tenant, attempt}, callFields(call)...)
}

// RecordedCall is a call with its latest DecisionRecord.
type RecordedCall struct {
	Call
	record contract.DecisionRecord
	Audit  Audit
}

// Audit is the audit of Writ's DecisionRecords: their place in a signed chain.
type Audit struct {
	PrevHash string `json:"prev_hash"`
	// RecordHash is the hash of the entry, which Signature signs.
	RecordHash string    `json:"record_hash"`
	SignedBy   string    `json:"signed_by"`
	Signature  []byte    `json:"signature"`
	EmittedAt  time.Time `json:"emitted_at"`
}

// Record returns the DecisionRecord, with its audit.
func (d RecordedCall) Record() contract.DecisionRecord {
	record := d.record
	record.Audit, _ = json.Marshal(d.Audit) // Strings, bytes and a stored time always encode.
	return record
}

const selectDecisions = `SELECT ` + callColumns + `, e.body, e.prev, e.hash, e.key_id, e.signature, e.created_at
	FROM decisions d JOIN entries e ON e.tenant = d.tenant AND e.chain = d.run_id AND e.seq = d.last_seq`

func decisionFields(d *RecordedCall) []any {
	return append(callFields(&d.Call), asJSON{&d.record},
		&d.Audit.PrevHash, &d.Audit.RecordHash, &d.Audit.SignedBy, &d.Audit.Signature, asTime{&d.Audit.EmittedAt})
}
