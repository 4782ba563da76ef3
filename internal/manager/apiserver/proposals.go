package apiserver

import (
	"context"
	"encoding/json"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/registry/rest"

	ledgerv1 "github.com/writ-dev/writ/api/ledger/v1alpha1"
	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/replay"
	"github.com/writ-dev/writ/internal/ledger"
	"github.com/writ-dev/writ/internal/manager/releases"
)

type proposal = *ledgerv1.Proposal

var proposalKind = kind[ledger.Proposal, proposal]{
	resource: "proposals", empty: &ledgerv1.Proposal{}, emptyList: &ledgerv1.ProposalList{},
	query: (*ledger.Ledger).Proposals, convert: convertProposal,
	version: func(p ledger.Proposal, _ time.Time) string { return ledger.ProposalVersion(p.Proposal) },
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

func convertProposal(row ledger.Proposal, _ time.Time) (proposal, error) {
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

type proposalHandlers struct {
	proposals *store[ledger.Proposal, proposal]
	decisions *store[ledger.RecordedCall, *ledgerv1.Decision]
	releases  *releases.Service
}

func proposalRoutes(options Options) map[string]rest.Storage {
	h := proposalHandlers{newStore(proposalKind, options), newStore(decisionKind, options), options.Releases}
	return map[string]rest.Storage{
		"decisions/correct": verb[*ledgerv1.Correction]{h.decisions.subresource(&ledgerv1.Correction{}), h.correct},
		"proposals":         h.proposals,
		"proposals/case":    view{h.proposals.subresource(&ledgerv1.ProposalCase{}), h.regressionCase},
		"proposals/dismiss": verb[*ledgerv1.Dismissal]{h.proposals.subresource(&ledgerv1.Dismissal{}), h.dismiss},
	}
}

func (h proposalHandlers) correct(ctx context.Context, tenant tenant, name string, body *ledgerv1.Correction) (runtime.Object, error) {
	by, err := username(ctx)
	if err != nil {
		return nil, err
	}
	decision, err := h.decisions.get(ctx, tenant, name)
	if err != nil {
		return nil, err
	}
	command := releases.Command{Key: tenant.release(decision.Labels[ledgerv1.LabelRelease]), By: by, Reason: strings.TrimSpace(body.Reason)}
	made, err := h.releases.Correct(ctx, command, name, replay.Answer{Verdict: spec.Verdict(body.Expect.Verdict), Code: body.Expect.Code, Rule: body.Expect.Rule})
	if err != nil {
		return nil, err
	}
	return h.proposals.get(ctx, tenant, made)
}

func (h proposalHandlers) find(ctx context.Context, tenant tenant, name string) (ledger.Proposal, error) {
	found, err := h.proposals.ledger.Proposals(ctx, ledger.Query{Tenant: tenant.uid, Name: name})
	if err != nil {
		return ledger.Proposal{}, err
	}
	if len(found.Items) == 0 {
		return ledger.Proposal{}, apierrors.NewNotFound(h.proposals.groupResource(), name)
	}
	return found.Items[0], nil
}

func (h proposalHandlers) dismiss(ctx context.Context, tenant tenant, name string, body *ledgerv1.Dismissal) (runtime.Object, error) {
	by, err := username(ctx)
	if err != nil {
		return nil, err
	}
	found, err := h.find(ctx, tenant, name)
	if err == nil {
		err = h.releases.Dismiss(ctx, releases.Command{Key: tenant.release(found.Release), By: by, Reason: strings.TrimSpace(body.Reason)}, name)
	}
	if err != nil {
		return nil, err
	}
	return h.proposals.get(ctx, tenant, name)
}

func (h proposalHandlers) regressionCase(ctx context.Context, tenant tenant, name string) (runtime.Object, error) {
	found, err := h.find(ctx, tenant, name)
	if err != nil {
		return nil, err
	}
	made, err := h.releases.Case(ctx, tenant.uid, found.Correction)
	if err != nil {
		return nil, err
	}
	raw, err := json.Marshal(made)
	return &ledgerv1.ProposalCase{ObjectMeta: tenant.meta(name), Case: runtime.RawExtension{Raw: raw}}, err
}
