// Package replay decides calls without sending them. It replays recorded decisions, compares a candidate pack with
// the serving one, and runs a pack's cases. It has no way to call a tool.
package replay

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"time"

	jsonv2 "github.com/go-json-experiment/json"

	"github.com/writ-dev/writ/internal/core/authorize"
	"github.com/writ-dev/writ/internal/core/canon"
	"github.com/writ-dev/writ/internal/core/compile"
	"github.com/writ-dev/writ/internal/core/contract"
	"github.com/writ-dev/writ/internal/core/model"
	"github.com/writ-dev/writ/internal/core/pack"
	"github.com/writ-dev/writ/internal/core/record"
	"github.com/writ-dev/writ/internal/core/rego"
)

// ErrMissing is what a Source wraps for a payload or pin that it does not have.
var ErrMissing = errors.New("not in the ledger")

// Source is one run's chain, with what its entries refer to. Everything that it returns is verified before it is used.
type Source interface {
	// Entries yields the chain in order.
	Entries(ctx context.Context) iter.Seq2[record.Entry, error]
	// Payload returns an entry's payload, decrypted, with its salt in front.
	Payload(ctx context.Context, seq int64) ([]byte, error)
	Pin(ctx context.Context, digest string) (*pack.Pin, error)
}

// Target says which record to replay, and what to trust.
type Target struct {
	Keys   record.PublicKeys
	Tenant string
	Run    string
	// Head is where the chain should end.
	Head record.Head
	// Seq is the record's sequence number in the chain, and Decision its id. Records needs neither.
	Seq      int64
	Decision string
}

// Status is how a replay came out.
type Status string

// The results of a replay.
const (
	Equal          Status = "equal"
	Mismatch       Status = "mismatch"
	TamperDetected Status = "tamper_detected"
	Incomplete     Status = "incomplete"
)

// Report is the result of replaying one record.
type Report struct {
	// Decision and Seq are empty if a whole run was to be replayed, and its chain does not verify.
	Decision string `json:"decision,omitempty"`
	Seq      int64  `json:"seq,omitempty"`
	Status   Status `json:"status"`
	// Problem says what was tampered with, or what is missing.
	Problem     string       `json:"problem,omitempty"`
	Differences []Difference `json:"differences,omitempty"`
	// Entries is how many entries of the chain were verified.
	Entries int64 `json:"entries"`
	// Packet is nil if the chain does not verify.
	Packet *contract.ReplayPacket `json:"packet,omitempty"`
}

// Decision verifies a run's chain, compiles its context and decides one of its
// calls again, and compares the record that results with the one that was signed.
func Decision(ctx context.Context, source Source, target Target) (Report, error) {
	c := &chain{source: source}
	err := c.verify(ctx, target, func(entry record.Entry) bool { return entry.Seq == target.Seq })
	if err == nil && (target.Seq < 1 || target.Seq > target.Head.Seq || c.entries[target.Seq-1].RecordID() != target.Decision) {
		err = &record.TamperError{Chain: target.Run, Seq: target.Seq, Problem: "is not the record of " + target.Decision}
	}
	if err != nil {
		return Report{Decision: target.Decision, Seq: target.Seq, Entries: int64(len(c.entries))}.conclude(err)
	}
	return c.report(ctx, c.entries[target.Seq-1])
}

// Records replays every record of a run, and verifies its chain once. If that fails, there is one report.
func Records(ctx context.Context, source Source, target Target) iter.Seq2[Report, error] {
	return func(yield func(Report, error) bool) {
		c := &chain{source: source}
		if err := c.verify(ctx, target, func(entry record.Entry) bool { return entry.Kind.IsRecord() }); err != nil {
			yield(Report{Entries: int64(len(c.entries))}.conclude(err))
			return
		}
		for _, entry := range c.entries {
			if entry.Kind.IsRecord() && !yield(c.report(ctx, entry)) {
				return
			}
		}
	}
}

// conclude sets a report's status from its differences, or from the error that ended the replay.
func (r Report) conclude(err error) (Report, error) {
	result := &contract.ReplayResult{Status: "invalid"}
	_, tampered := errors.AsType[*record.TamperError](err)
	switch {
	case tampered:
		r.Status, r.Problem = TamperDetected, err.Error()
	case errors.Is(err, ErrMissing):
		r.Status, r.Problem = Incomplete, err.Error()
	case err != nil:
		return Report{}, err
	case len(r.Differences) > 0:
		r.Status, result.Status = Mismatch, "replay_mismatch"
		for _, difference := range r.Differences {
			result.DiffRefs = append(result.DiffRefs, difference.Path)
		}
	default:
		r.Status, result.Status = Equal, "replay_equal"
	}
	if r.Packet != nil {
		r.Packet.LatestResult = result
	}
	return r, nil
}

// chain is a run's chain that has been verified.
type chain struct {
	source Source
	// entries have no bodies, except the first and those to be replayed.
	entries []record.Entry
	run     model.Run
	// compiled is the hash of the context as it compiles now, once that has been tried.
	compiled string
}

func (c *chain) verify(ctx context.Context, target Target, wanted func(record.Entry) bool) error {
	verifier := record.Verifier{Keys: target.Keys, Tenant: target.Tenant, Chain: target.Run}
	for entry, err := range c.source.Entries(ctx) {
		if err != nil {
			return err
		}
		if err := verifier.Next(entry); err != nil {
			return err
		}
		if entry.Seq > 1 && !wanted(entry) {
			entry.Body = nil
		}
		c.entries = append(c.entries, entry)
	}
	if err := verifier.End(target.Head); err != nil {
		return err
	}
	if len(c.entries) == 0 {
		return &record.TamperError{Chain: target.Run, Seq: 1, Problem: "is missing"}
	}
	return json.Unmarshal(c.entries[0].Body, &c.run)
}

func (c *chain) report(ctx context.Context, entry record.Entry) (Report, error) {
	packet, err := Packet(&c.run, entry)
	if err != nil {
		return Report{}, err
	}
	report := Report{Decision: packet.SourceRef, Seq: entry.Seq, Entries: int64(len(c.entries)), Packet: packet}
	// A busy machine must not make a rule look as if it failed.
	deciding, cancel := context.WithTimeout(ctx, 30*time.Second+rego.Deadline)
	defer cancel()
	report.Differences, err = c.replay(deciding, entry)
	if ctx.Err() != nil {
		return Report{}, ctx.Err()
	}
	return report.conclude(err)
}

func (c *chain) payload(ctx context.Context, seq int64, into any) error {
	if seq < 1 || seq > int64(len(c.entries)) {
		return fmt.Errorf("entry %d of %s: %w", seq, c.run.ID, ErrMissing)
	}
	salted, err := c.source.Payload(ctx, seq)
	if err != nil {
		return err
	}
	payload, err := c.entries[seq-1].Payload(salted)
	if err != nil {
		return err
	}
	return json.Unmarshal(payload, into)
}

func (c *chain) replay(ctx context.Context, entry record.Entry) ([]Difference, error) {
	pin, err := c.source.Pin(ctx, c.run.Pin)
	if err != nil {
		return nil, err
	}
	var settled *authorize.SettlementPayload
	claim := entry.Seq
	if entry.Kind == record.KindSettle {
		if err := c.payload(ctx, entry.Seq, &settled); err != nil {
			return nil, err
		}
		claim = settled.Claim
	}
	decided, err := c.loadDecision(ctx, claim)
	if err != nil {
		return nil, err
	}
	differences, uncompiled := c.recompile(ctx, pin, decided.Request.Opening)
	replayed, err := canon.Marshal(redecide(ctx, pin, decided, settled))
	if err != nil {
		return nil, err
	}
	// No rule reads memory, so its erasure hides no difference in a decision.
	differences = append(differences, compare(entry.Body, replayed)...)
	if len(differences) > 0 && errors.Is(uncompiled, ErrMissing) {
		return differences, nil
	}
	return differences, uncompiled
}

// loadDecision loads a call with the parts of it that are stored elsewhere in the chain.
func (c *chain) loadDecision(ctx context.Context, seq int64) (authorize.DecisionPayload, error) {
	var decided authorize.DecisionPayload
	if err := c.payload(ctx, seq, &decided); err != nil {
		return decided, err
	}
	decided.Request.Run = &c.run
	if err := c.payload(ctx, 1, &decided.Request.Opening); err != nil {
		return decided, err
	}
	return decided, authorize.LoadContent(decided.Facts.Evidence, decided.Reads(),
		func(entry int64, into any) error { return c.payload(ctx, entry, into) })
}

func (c *chain) recompile(ctx context.Context, pin *pack.Pin, opening *authorize.Opening) ([]Difference, error) {
	if c.compiled == "" {
		var memories []compile.Memory
		if c.run.Memories > 0 {
			if err := c.payload(ctx, record.OpeningRecall, &memories); err != nil {
				return nil, fmt.Errorf("the memories that its run opened with: %w", err)
			}
		}
		if compiled, reason := authorize.Compile(pin, &c.run, opening, new(authorize.ContextInputs).WithMemories(memories)); reason != nil {
			c.compiled = reason.String()
		} else {
			c.compiled = compiled.ContextLedger.CompiledContextHash
		}
	}
	if c.compiled == c.run.ContextHash {
		return nil, nil
	}
	return []Difference{{Path: "compiled_context_hash", Recorded: c.run.ContextHash, Replayed: c.compiled}}, nil
}

// redecide uses the recorded inputs, and none of the recorded conclusions.
func redecide(
	ctx context.Context, pin *pack.Pin, decided authorize.DecisionPayload, settled *authorize.SettlementPayload,
) contract.DecisionRecord {
	if decided.Decision.TimedOut() {
		// A timeout is an input, like the time itself, because the manager may only have stalled.
		expired, cancel := context.WithCancel(ctx)
		cancel()
		ctx = expired
	}
	decided.Decision, _ = authorize.Prepare(pin, decided.Request).Decide(ctx, decided.Facts)
	if settled == nil || decided.Decision.Reason != nil {
		return authorize.Record(pin, decided, nil)
	}
	settled.Settlement, _ = authorize.Examine(pin, decided, settled.Result, settled.Resolution).Settle(settled.State)
	return authorize.Record(pin, decided, settled)
}

// Packet returns the ReplayPacket of the record in an entry of a run.
func Packet(run *model.Run, entry record.Entry) (*contract.ReplayPacket, error) {
	var signed struct {
		ID      string           `json:"record_id"`
		Status  string           `json:"status"`
		Lineage contract.Lineage `json:"lineage"`
	}
	if err := jsonv2.Unmarshal(entry.Body, &signed); err != nil {
		return nil, fmt.Errorf("reading entry %d of %s: %w", entry.Seq, entry.Chain, err)
	}
	return &contract.ReplayPacket{
		ReplayPacketID: authorize.ReplayPacketID(signed.ID), TraceID: run.TraceID, SessionID: run.SessionID,
		SourceKind: "decision_record", SourceRef: signed.ID, ContextPackRef: run.Pack,
		RunContextRef: "run-context:" + run.ID, KnowledgeSnapshotRef: signed.Lineage.SnapshotVersion,
		CompiledContextHash: run.ContextHash, ToolTranscriptChainHash: entry.Hash, SideEffectPolicy: "transcript_only",
		Expected: contract.ReplayExpected{Status: signed.Status, DecisionRecordHash: canon.DigestText(string(entry.Body))},
	}, nil
}
