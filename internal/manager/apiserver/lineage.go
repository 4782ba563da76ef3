package apiserver

import (
	"context"
	"errors"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	ledgerv1 "github.com/writ-dev/writ/api/ledger/v1alpha1"
	"github.com/writ-dev/writ/internal/core/graph"
	"github.com/writ-dev/writ/internal/ledger"
)

// graphHandlers serve what the context graph knows.
type graphHandlers struct {
	Options
}

// ofDecision answers alike for a name that nobody has and for one that another namespace has.
func ofDecision(err error, name string) error {
	if errors.Is(err, ledger.ErrNotFound) {
		return apierrors.NewNotFound(decisionKind.groupResource(), name)
	}
	return err
}

func (t tenant) meta(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: t.namespace, Name: name}
}

func (h graphHandlers) lineage(ctx context.Context, tenant tenant, name string) (runtime.Object, error) {
	found, err := h.Ledger.Lineage(ctx, tenant.uid, name)
	if err != nil {
		return nil, ofDecision(err, name)
	}
	lineage := &ledgerv1.Lineage{ObjectMeta: tenant.meta(name), Truncated: found.Truncated}
	nodes, edges := found.Graph()
	for _, node := range nodes {
		lineage.Nodes = append(lineage.Nodes, ledgerv1.Node(node))
	}
	for _, e := range edges {
		lineage.Edges = append(lineage.Edges, ledgerv1.Edge{
			Type: e.Type, From: e.From.ID, To: e.To.ID, Detail: e.Detail, Record: e.Record, Trace: e.Trace, Time: metav1.NewTime(e.At), Snapshot: e.Snapshot,
		})
	}
	return lineage, nil
}

func (h graphHandlers) precedents(ctx context.Context, tenant tenant, name string) (runtime.Object, error) {
	decided, err := h.Ledger.Projected(ctx, tenant.uid, name)
	if err != nil {
		return nil, ofDecision(err, name)
	}
	found, err := h.Ledger.Precedents(ctx, tenant.uid, decided.Candidate(), ledger.MaxPrecedents)
	precedents := &ledgerv1.Precedents{ObjectMeta: tenant.meta(name)}
	for _, precedent := range found {
		precedents.Precedents = append(precedents.Precedents, convertPrecedent(precedent))
	}
	return precedents, err
}

func convertPrecedent(p graph.Precedent) ledgerv1.Precedent {
	s := p.Shape
	precedent := ledgerv1.Precedent{
		Decision: p.ID, DecidedAt: metav1.NewTime(p.At), Score: p.Score,
		Call:        ledgerv1.Call{Release: s.Release, Run: p.Run, Capability: s.Capability, Subjects: p.Subjects, Amount: convertAmount(p.Amount)},
		DecisionKey: s.Key, Pack: s.Pack, Verdict: string(s.Verdict), Code: s.Code, DecisionOutcome: s.Outcome, Outcome: string(s.Effect),
		Approvers: p.Approvers(),
	}
	for _, match := range p.Matches {
		precedent.Matches = append(precedent.Matches, ledgerv1.Match(match))
	}
	for _, gate := range p.Anonymous().Gates {
		precedent.Gates = append(precedent.Gates, ledgerv1.GateVotes(gate))
	}
	for _, exception := range p.Exceptions() {
		precedent.Exceptions = append(precedent.Exceptions, exception.Rule)
	}
	for _, outcome := range p.Outcomes() {
		precedent.LaterOutcomes = append(precedent.LaterOutcomes, convertLink(outcome))
	}
	return precedent
}
