package apiserver

import (
	"context"
	"encoding/json"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	ledgerv1 "github.com/writ-dev/writ/api/ledger/v1alpha1"
	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/replay"
	"github.com/writ-dev/writ/internal/manager/commands"
	"github.com/writ-dev/writ/internal/manager/releases"
	"github.com/writ-dev/writ/internal/store"
)

type proposal = *ledgerv1.Proposal

var proposalKind = kind[store.Proposal, proposal]{
	plural: "proposals", empty: &ledgerv1.Proposal{}, emptyList: &ledgerv1.ProposalList{},
	convert: convertProposal,
	version: func(p store.Proposal, _ time.Time) string { return commands.ProposalVersion(p.Proposal) },
	columns: []column[proposal]{
		{"State", "Whether the serving pin passes its case.", always, func(p proposal) string { return p.Status.State }},
		{"Release", "The Release whose candidates are judged on it.", always, func(p proposal) string { return p.Spec.Release }},
		{"Capability", "The tool that was called.", always, func(p proposal) string { return p.Spec.Capability }},
		{"Was", "The verdict on record.", always, func(p proposal) string { return p.Spec.Was }},
		{"Expect", "The right verdict.", always, func(p proposal) string { return p.Spec.Expect.Verdict }},
		{"By", "Who said so.", always, func(p proposal) string { return p.Spec.By }},
		{"Decision", "The decision that was wrong.", wide, func(p proposal) string { return p.Spec.Decision }},
		{"Reason", "Why it was wrong.", wide, func(p proposal) string { return p.Spec.Reason }},
	},
}

func convertProposal(row store.Proposal, _ time.Time) (proposal, error) {
	converted := &ledgerv1.Proposal{
		ObjectMeta: objectMeta(row.ID, row.CreatedAt, row.Release, row.Run, row.State),
		Spec: ledgerv1.ProposalSpec{
			Release: row.Release, Decision: row.Decision, Capability: row.Capability, Was: string(row.Was), By: row.By, Reason: row.Reason,
			Expect: ledgerv1.Answer{Verdict: string(row.Want.Verdict), Code: row.Want.Code, Rule: row.Want.Rule},
		},
		Status: ledgerv1.ProposalStatus{State: row.State},
	}
	if row.FixedBy != nil {
		converted.Status.FixedBy = convertPin(row.FixedBy.Pin, row.FixedBy.Digest)
	}
	if row.RollbackTarget != nil {
		converted.Status.RollbackTarget = convertPin(row.RollbackTarget.Pin, row.RollbackTarget.Digest)
	}
	for _, step := range row.Path {
		converted.Status.Path = append(converted.Status.Path, ledgerv1.HistoryEvent{
			Time: metav1.NewTime(step.Time), Kind: step.Kind, Pin: convertPin(step.Pin, step.Digest), By: step.By, Message: step.Message,
		})
	}
	return converted, nil
}

func (h *handlers) correctDecision(ctx context.Context, r apiRequest, body *ledgerv1.Correction) (runtime.Object, error) {
	decision, err := h.decisions.get(ctx, r.scope, r.name)
	if err != nil {
		return nil, err
	}
	command := releases.Command{Key: r.release(decision.Labels[ledgerv1.LabelRelease]), By: r.user, Reason: strings.TrimSpace(body.Reason)}
	want := replay.Answer{Verdict: spec.Verdict(body.Expect.Verdict), Code: body.Expect.Code, Rule: body.Expect.Rule}
	made, err := h.releases.Correct(ctx, command, r.name, want)
	if err != nil {
		return nil, err
	}
	return h.proposals.get(ctx, r.scope, made)
}

func (h *handlers) dismiss(ctx context.Context, r apiRequest, body *ledgerv1.Dismissal) (runtime.Object, error) {
	found, _, err := h.proposals.find(ctx, r.scope, r.name)
	if err != nil {
		return nil, err
	}
	command := releases.Command{Key: r.release(found.Release), By: r.user, Reason: strings.TrimSpace(body.Reason)}
	if err := h.releases.Dismiss(ctx, command, r.name); err != nil {
		return nil, err
	}
	return h.proposals.get(ctx, r.scope, r.name)
}

func (h *handlers) regressionCase(ctx context.Context, r apiRequest) (runtime.Object, error) {
	found, _, err := h.proposals.find(ctx, r.scope, r.name)
	if err != nil {
		return nil, err
	}
	made, err := h.releases.Case(ctx, r.tenant, found.Correction)
	if err != nil {
		return nil, err
	}
	raw, err := json.Marshal(made)
	return &ledgerv1.ProposalCase{ObjectMeta: r.meta(r.name), Case: runtime.RawExtension{Raw: raw}}, err
}
