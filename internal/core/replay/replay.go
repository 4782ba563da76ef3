// Package replay decides calls again: recorded ones from their transcripts,
// and a pack's own cases. It has no way to call a tool.
package replay

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"iter"

	"github.com/writ-dev/writ/internal/core/authorize"
	"github.com/writ-dev/writ/internal/core/canon"
	"github.com/writ-dev/writ/internal/core/contract"
	"github.com/writ-dev/writ/internal/core/pack"
	"github.com/writ-dev/writ/internal/core/record"
)

// ErrMissing is what a Source wraps for a payload or pin that it does not have.
var ErrMissing = errors.New("not in the ledger")

// Source is one run's chain, with what its entries refer to. Nothing that it
// returns is believed until it has been verified.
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
	// Seq is the place of the record in the chain, and Decision its id.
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
	Status Status `json:"status"`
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
	err := c.verify(ctx, target)
	report := Report{Status: Equal, Entries: int64(len(c.entries))}
	if err == nil {
		report.Packet = c.packet()
		report.Differences, err = c.replay(ctx)
	}
	result := &contract.ReplayResult{Status: "replay_equal"}
	_, tampered := errors.AsType[*record.TamperError](err)
	switch {
	case tampered:
		report.Status, report.Problem, result.Status = TamperDetected, err.Error(), "invalid"
	case errors.Is(err, ErrMissing):
		report.Status, report.Problem, result.Status = Incomplete, err.Error(), "invalid"
	case err != nil:
		return Report{}, err
	case len(report.Differences) > 0:
		report.Status, result.Status = Mismatch, "replay_mismatch"
		for _, difference := range report.Differences {
			result.DiffRefs = append(result.DiffRefs, difference.Path)
		}
	}
	if report.Packet != nil {
		report.Packet.LatestResult = result
	}
	return report, nil
}

// chain is a run's chain that has been verified.
type chain struct {
	source Source
	// entries lack their bodies, but for the first and the target.
	entries []record.Entry
	target  record.Entry
	run     authorize.Run
	record  contract.DecisionRecord
}

func (c *chain) verify(ctx context.Context, target Target) error {
	verifier := record.Verifier{Keys: target.Keys, Tenant: target.Tenant, Chain: target.Run}
	for entry, err := range c.source.Entries(ctx) {
		if err != nil {
			return err
		}
		if err := verifier.Next(entry); err != nil {
			return err
		}
		if entry.Seq == target.Seq {
			c.target = entry
		} else if entry.Seq > 1 {
			entry.Body = nil
		}
		c.entries = append(c.entries, entry)
	}
	if err := verifier.End(target.Head); err != nil {
		return err
	}
	if json.Unmarshal(c.target.Body, &c.record) != nil || c.record.RecordID != target.Decision {
		return &record.TamperError{Chain: target.Run, Seq: target.Seq, Problem: "is not the record of " + target.Decision}
	}
	return json.Unmarshal(c.entries[0].Body, &c.run)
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

func (c *chain) replay(ctx context.Context) ([]Difference, error) {
	pin, err := c.source.Pin(ctx, c.run.Pin)
	if err != nil {
		return nil, err
	}
	var transcript *authorize.Transcript
	claim := c.target.Seq
	if c.target.Kind == record.KindSettle {
		if err := c.payload(ctx, c.target.Seq, &transcript); err != nil {
			return nil, err
		}
		claim = transcript.Claim
	}
	judgement, err := c.judgement(ctx, claim)
	if err != nil {
		return nil, err
	}
	differences := c.recompile(pin, judgement.Request.Opening)
	replayed, err := canon.Marshal(redecide(ctx, pin, judgement, transcript))
	if err != nil {
		return nil, err
	}
	return append(differences, compare(c.target.Body, replayed)...), nil
}

// judgement loads a call with the parts of it that are stored elsewhere in the chain.
func (c *chain) judgement(ctx context.Context, seq int64) (authorize.Judgement, error) {
	var judgement authorize.Judgement
	if err := c.payload(ctx, seq, &judgement); err != nil {
		return judgement, err
	}
	judgement.Request.Run = &c.run
	if err := c.payload(ctx, 1, &judgement.Request.Opening); err != nil {
		return judgement, err
	}
	return judgement, authorize.LoadContent(judgement.Facts.Evidence, judgement.Request.Reads(judgement.Decision.Subjects),
		func(entry int64, into any) error { return c.payload(ctx, entry, into) })
}

func (c *chain) recompile(pin *pack.Pin, opening *authorize.Opening) []Difference {
	compiled, reason := authorize.Compile(pin, &c.run, opening, nil)
	difference := Difference{Path: "compiled_context_hash", Recorded: c.run.ContextHash}
	if reason != nil {
		difference.Replayed = reason.String()
	} else {
		difference.Replayed = compiled.ContextLedger.CompiledContextHash
	}
	if difference.Replayed == difference.Recorded {
		return nil
	}
	return []Difference{difference}
}

// redecide uses the recorded inputs, and none of the recorded conclusions.
func redecide(ctx context.Context, pin *pack.Pin, judgement authorize.Judgement, transcript *authorize.Transcript) contract.DecisionRecord {
	judgement.Decision, _ = authorize.Prepare(pin, judgement.Request).Decide(ctx, judgement.Facts)
	if transcript == nil || judgement.Decision.Reason != nil {
		return authorize.Record(pin, judgement, nil)
	}
	transcript.Settlement, _ = authorize.Examine(pin, judgement, transcript.Result, transcript.Resolution).Settle(transcript.State)
	return authorize.Record(pin, judgement, transcript)
}

func (c *chain) packet() *contract.ReplayPacket {
	return &contract.ReplayPacket{
		ReplayPacketID: authorize.ReplayPacketID(c.record.RecordID), TraceID: c.run.TraceID, SessionID: c.run.SessionID,
		SourceKind: "decision_record", SourceRef: c.record.RecordID, ContextPackRef: c.run.Pack,
		RunContextRef: "run-context:" + c.run.ID, KnowledgeSnapshotRef: c.record.Lineage.SnapshotVersion,
		CompiledContextHash: c.run.ContextHash, ToolTranscriptChainHash: c.target.Hash, SideEffectPolicy: "transcript_only",
		Expected: contract.ReplayExpected{Status: string(c.record.Status), DecisionRecordHash: canon.DigestText(string(c.target.Body))},
	}
}
