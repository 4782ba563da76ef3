// Package memory decides what is remembered of a subject from one run to the
// next, and what a run is given of it.
package memory

import (
	"encoding/json"
	"strconv"
	"time"

	"github.com/writ-dev/writ/internal/core/authorize"
	"github.com/writ-dev/writ/internal/core/compile"
	"github.com/writ-dev/writ/internal/core/contract"
	"github.com/writ-dev/writ/internal/core/model"
)

// State is the state of a memory.
type State string

// The states in which a memory has its value.
const (
	Held       State = "held"
	Promoted   State = "promoted"
	Rejected   State = "rejected"
	Superseded State = "superseded"
)

// The states in which a memory has no value, or is about to lose it.
const (
	Expired   State = "expired"
	Corrected State = "corrected"
	Deleted   State = "deleted"
	Erased    State = "erased"
)

// HasValue reports whether a memory in this state can be read.
func (s State) HasValue() bool { return s == Held || s == Promoted || s == Rejected || s == Superseded }

// Memory is everything about a fact except its value. It is stored unencrypted.
type Memory struct {
	ID       string `json:"id"`
	Release  string `json:"release"`
	Workflow string `json:"workflow"`
	// Run and Entry locate the payload that holds its Fact. Votes are the entries of its reviewers' votes.
	Run   string  `json:"run"`
	Entry int64   `json:"entry"`
	Votes []int64 `json:"votes,omitempty"`

	Subject   string `json:"subject"`
	Predicate string `json:"predicate"`
	Class     string `json:"class"`
	Tier      string `json:"tier"`
	Personal  bool   `json:"personal,omitempty"`
	// Read is the class of data that its proposer had read, and that it may therefore carry.
	Read string `json:"read,omitempty"`
	// By is the agent that proposed it, or the person who gave it as a correction.
	By           string      `json:"by"`
	Confidence   json.Number `json:"confidence,omitempty"`
	EvidenceRefs []string    `json:"evidence_refs,omitempty"`
	// Replaces is the memory that it contradicts or corrects.
	Replaces string `json:"replaces,omitempty"`

	ProposedAt time.Time `json:"proposed_at"`
	ExpiresAt  time.Time `json:"expires_at"`
	State      State     `json:"state"`
	Review     Review    `json:"review,omitzero"`
	// Receipt names the erasure that removed its value.
	Receipt string `json:"receipt,omitempty"`
}

// Review says why a memory needed people, and until when they could answer.
type Review struct {
	Code     string    `json:"code"`
	Approval string    `json:"approval"`
	Until    time.Time `json:"until"`
}

// Name returns the id of the memory whose Fact is in an entry of a run.
func Name(run string, entry int64) string {
	return model.Name("mem", run, strconv.FormatInt(entry, 10))
}

// KeptUntil returns when the value must be erased. A memory that was never promoted lasts only as long as its review.
func (m Memory) KeptUntil() time.Time {
	if m.State == Held || m.State == Rejected {
		return m.Review.Until
	}
	return m.ExpiresAt
}

// StateAt returns the memory's state at a given time.
func (m Memory) StateAt(now time.Time) State {
	if m.State.HasValue() && !now.Before(m.KeptUntil()) {
		return Expired
	}
	return m.State
}

// SamePredicate reports whether both are values of one predicate of one subject, in one workflow of one Release.
func (m Memory) SamePredicate(other Memory) bool {
	return m.Subject == other.Subject && m.Predicate == other.Predicate && m.Release == other.Release && m.Workflow == other.Workflow
}

// Fact is the part of a memory that is kept as an erasable payload.
type Fact struct {
	// Subject and Predicate are repeated here, where they are signed.
	Subject   string `json:"subject"`
	Predicate string `json:"predicate"`
	// Value is canonical JSON.
	Value json.RawMessage `json:"value"`
	// Salt is random. Without it, the hash of a compiled context, which is never erased, could confirm a guess at the
	// value.
	Salt     string               `json:"salt"`
	Evidence []authorize.Evidence `json:"evidence,omitempty"`
	// Unverified are the refs that the agent cited, but that were not current evidence about the subject.
	Unverified []string `json:"unverified,omitempty"`
}

// Known is a memory with its value.
type Known struct {
	Memory
	Fact Fact
}

// Compiled returns the memory as the compiler takes it. The value stays JSON, so it cannot start a line of its own.
func (k Known) Compiled() compile.Memory {
	return compile.Memory{
		MemoryRef: k.ID, Content: k.Subject + " " + k.Predicate + ": " + string(k.Fact.Value), Freshness: contract.FreshnessCurrent,
		SourceRefs: append([]string{"memory:" + k.ID + "#" + k.Fact.Salt}, k.EvidenceRefs...),
		ObservedAt: k.ProposedAt.UTC().Format(time.RFC3339), ValidUntil: k.ExpiresAt.UTC().Format(time.RFC3339),
	}
}

// Compiled returns memories as the compiler takes them.
func Compiled(memories []Known) (compiled []compile.Memory) {
	for _, known := range memories {
		compiled = append(compiled, known.Compiled())
	}
	return compiled
}
