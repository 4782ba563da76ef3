package graph

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/authorize"
)

// MaxRows is the most rows that a table of a report keeps, which bounds its memory.
const MaxRows = 1000

// Ratio is a count out of a total. With no total it says nothing.
type Ratio struct{ Count, Total int64 }

func (r *Ratio) add(n int64, inTotal, counts bool) {
	if inTotal {
		r.Total += n
	}
	if inTotal && counts {
		r.Count += n
	}
}

// Approver is one person's part in the exceptions to one rule.
type Approver struct {
	User, Bundle, Rule string
}

// Workflow is one kind of decision under one intent.
type Workflow struct{ Intent, Key string }

// Tally adds up a report. Call Count with every shape, and Add with every Notable decision.
type Tally struct {
	// Bundle, if set, leaves out the exceptions to other bundles' rules.
	Bundle string

	Decisions int64
	// Truncated is set if a table would have had more than MaxRows rows.
	Truncated bool

	// Contained and Verified are shares of the writes that were sent.
	Contained, Verified Ratio
	// MissingEvidence is a share of the decisions that needed evidence, and Unresolved of all decisions.
	MissingEvidence, Unresolved Ratio
	// Explained is the share of the decisions with an exception that someone approved.
	Explained Ratio
	// Needless is a share of the escalated calls with a later outcome, and Granted of the calls that were voted on.
	Needless, Granted Ratio
	// Baseline is the share with a negative outcome, of the assessed decisions that went ahead with no exception.
	Baseline Ratio
	// Hits is a share of the offers of precedents, and Accepted of the runs that were offered some. The ledger counts both.
	Hits, Accepted Ratio

	approvals  map[Approver]*int64
	exceptions map[string]*ExceptionRow
	workflows  map[Workflow]*Ratio
}

// ApprovalRow counts the exceptions to a rule that one person approved.
type ApprovalRow struct {
	Approver
	Decisions int64
}

// ExceptionRow counts the exceptions to a rule, and how many had a negative outcome.
type ExceptionRow struct {
	Rule      string
	Decisions int64
	// Negative is a share of the decisions with a later outcome.
	Negative Ratio
}

// WorkflowRow shows how many of a workflow's decisions had an exception.
type WorkflowRow struct {
	Workflow
	// Exceptions is a share of the workflow's decisions, not counting allowed reads.
	Exceptions Ratio
}

// row finds or makes a row. Past MaxRows, it returns one that is thrown away.
func row[K comparable, V any](t *Tally, table *map[K]*V, key K) *V {
	if *table == nil {
		*table = map[K]*V{}
	}
	if found := (*table)[key]; found != nil {
		return found
	}
	made := new(V)
	if len(*table) < MaxRows {
		(*table)[key] = made
	} else {
		t.Truncated = true
	}
	return made
}

// inWorkflow leaves out a call that waited, since the call that follows its answer is the decision.
func (s *Shape) inWorkflow() bool {
	return s.Key != "" && s.Consequential() && s.Verdict != spec.Pending && s.Verdict != spec.Repeat && s.Verdict != spec.Hold
}

var conflictCodes = []string{
	authorize.CodeEvidenceConflict, authorize.CodeEvidenceMismatch, authorize.CodeContextMistyped, authorize.CodePolicyError,
}

// Count adds n decisions of a shape.
func (t *Tally) Count(s *Shape, n int64) {
	if s.IsLookup() {
		return
	}
	t.Decisions += n
	sent := s.Write && s.Effect != ""
	t.Contained.add(n, sent, s.Contained)
	t.Verified.add(n, sent, s.Effect == spec.Confirmed)
	t.MissingEvidence.add(n, len(s.EvidenceKinds) > 0, len(s.Unmet) > 0)
	t.Unresolved.add(n, true, slices.Contains(conflictCodes, s.Code))
	if s.inWorkflow() {
		row(t, &t.workflows, Workflow{s.Intent, s.Key}).Total += n
	}
}

// Add adds what only the decision itself shows.
func (t *Tally) Add(d *Summary) {
	if d.Shape.IsLookup() {
		return
	}
	outcomes, exceptions := d.Outcomes(), d.Exceptions()
	assessed := len(outcomes) > 0
	negative := slices.ContainsFunc(outcomes, func(l Link) bool { return l.Assessment == Negative })
	needless := slices.ContainsFunc(outcomes, func(l Link) bool { return l.Target == NeedlessEscalation })
	t.Baseline.add(1, assessed && len(exceptions) == 0 && d.Shape.WentAhead(), negative)
	t.Needless.add(1, assessed && d.Shape.Escalated(), needless)
	t.Granted.add(1, len(d.Votes) > 0, !slices.ContainsFunc(d.Votes, func(v Vote) bool { return v.Denied }))

	exceptions = slices.DeleteFunc(exceptions, func(e Exception) bool { return t.Bundle != "" && e.Bundle != t.Bundle })
	if len(exceptions) == 0 {
		return
	}
	approvers := d.Approvers()
	t.Explained.add(1, true, len(approvers) > 0)
	if d.Shape.inWorkflow() {
		row(t, &t.workflows, Workflow{d.Shape.Intent, d.Shape.Key}).Count++
	}
	for _, exception := range exceptions {
		counted := row(t, &t.exceptions, exception.Rule)
		counted.Rule = exception.Rule
		counted.Decisions++
		counted.Negative.add(1, assessed, negative)
		for _, user := range approvers {
			*row(t, &t.approvals, Approver{user, exception.Bundle, exception.Rule})++
		}
	}
}

// Approvals returns the rows with the most approvals first.
func (t *Tally) Approvals() (rows []ApprovalRow) {
	for approver, decisions := range t.approvals {
		rows = append(rows, ApprovalRow{approver, *decisions})
	}
	slices.SortFunc(rows, func(a, b ApprovalRow) int {
		return cmp.Or(cmp.Compare(b.Decisions, a.Decisions), strings.Compare(a.User, b.User),
			strings.Compare(a.Rule, b.Rule), strings.Compare(a.Bundle, b.Bundle))
	})
	return rows
}

// Exceptions returns the rules with the most bad outcomes first.
func (t *Tally) Exceptions() (rows []ExceptionRow) {
	for _, rule := range slices.Sorted(maps.Keys(t.exceptions)) {
		rows = append(rows, *t.exceptions[rule])
	}
	slices.SortStableFunc(rows, func(a, b ExceptionRow) int {
		return cmp.Or(cmp.Compare(b.Negative.Count, a.Negative.Count), cmp.Compare(b.Decisions, a.Decisions))
	})
	return rows
}

// Workflows returns the workflows with the highest share of exceptions first.
func (t *Tally) Workflows() (rows []WorkflowRow) {
	for workflow, exceptions := range t.workflows {
		rows = append(rows, WorkflowRow{workflow, *exceptions})
	}
	slices.SortFunc(rows, func(a, b WorkflowRow) int {
		return cmp.Or(cmp.Compare(b.Exceptions.Count*a.Exceptions.Total, a.Exceptions.Count*b.Exceptions.Total),
			strings.Compare(a.Intent, b.Intent), strings.Compare(a.Key, b.Key))
	})
	return rows
}
