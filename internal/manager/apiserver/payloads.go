package apiserver

import (
	"context"
	"encoding/json"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	ledgerv1 "github.com/writ-dev/writ/api/ledger/v1alpha1"
	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/authorize"
	"github.com/writ-dev/writ/internal/core/model"
	"github.com/writ-dev/writ/internal/ledger"
	"github.com/writ-dev/writ/internal/manager/releases"
	"github.com/writ-dev/writ/internal/runs"
)

// handlers serve the subresources.
type handlers struct {
	runs       *runs.Service
	releases   *releases.Service
	operations *store[ledger.Operation, operation]
	stops      *store[ledger.Stop, stop]
	approvals  *store[ledger.Approval, approval]
	decisions  *store[ledger.RecordedCall, decision]
}

func (h handlers) action(ctx context.Context, tenant tenant, name string) (runtime.Object, error) {
	// The store knows the ledger's time, and so whether the request has expired.
	approval, err := h.approvals.get(ctx, tenant, name)
	if err != nil {
		return nil, err
	}
	if approval.Spec.Promotes != "" {
		report, digest, err := h.releases.Shown(ctx, tenant.release(approval.Spec.Release), name)
		if err != nil {
			return nil, err
		}
		return &ledgerv1.ApprovalAction{
			ObjectMeta: approval.ObjectMeta, Spec: approval.Spec, Status: approval.Status, ActionDigest: digest, Report: new(convertReport(report)),
		}, nil
	}
	if approval.Spec.Kind == ledgerv1.KindMemory {
		return h.review(ctx, tenant, approval)
	}
	request, account, err := h.runs.Action(ctx, tenant.uid, name)
	if err != nil {
		return nil, err
	}
	// What the digest does not bind could change before the call goes out, so it must not sway an approver.
	grounds := convertGrounds(account.Decided)
	grounds.Evidence = slices.DeleteFunc(grounds.Evidence, func(e ledgerv1.Evidence) bool { return !e.Cited })
	denials, err := h.runs.RelatedDenials(ctx, tenant.uid, request)
	if err != nil {
		return nil, err
	}
	action := &ledgerv1.ApprovalAction{
		ObjectMeta: approval.ObjectMeta, Spec: approval.Spec, Status: approval.Status,
		ActionDigest: request.Digest, Agent: account.Run.Owner.Agent(), Grounds: grounds, Denials: convertDenials(denials),
	}
	if request.Kind == model.KindOutput {
		action.Output.Raw, err = heldOutput(account.Settled.Result)
	}
	return action, err
}

// heldOutput is all that an agent would get of a result: with an MCP server's, its content blocks too.
func heldOutput(result spec.Result) ([]byte, error) {
	if result.Content == nil {
		return result.Value, nil
	}
	return json.Marshal(map[string]json.RawMessage{"value": result.Value, "content": result.Content})
}

func (h handlers) explain(ctx context.Context, tenant tenant, name string) (runtime.Object, error) {
	decision, err := h.decisions.get(ctx, tenant, name)
	if err != nil {
		return nil, err
	}
	account, err := h.runs.Explain(ctx, tenant.uid, name)
	if err != nil {
		return nil, err
	}
	explanation := &ledgerv1.Explanation{
		ObjectMeta: decision.ObjectMeta, Spec: decision.Spec, Status: decision.Status,
		Reason: (*ledgerv1.Reason)(account.Decided.Decision.Reason), Grounds: convertGrounds(account.Decided),
	}
	for _, gate := range account.Decided.Decision.Gates {
		explanation.Gates = append(explanation.Gates, ledgerv1.GateOutcome{
			Gate: gate.Gate, Rule: gate.Rule, Approval: gate.Approval, State: string(gate.State), Votes: convertVotes(gate.Votes),
		})
	}
	if transcript := account.Settled; transcript != nil {
		explanation.Reason = (*ledgerv1.Reason)(transcript.Settlement.Reason)
		explanation.Result = &ledgerv1.Result{
			Delivery: string(transcript.Result.Delivery), HTTPStatus: int32(transcript.Result.Status),
			Value: runtime.RawExtension{Raw: transcript.Result.Value}, Redacted: transcript.Result.Redacted,
		}
	}
	return explanation, nil
}

// replay does not read the Decision first: a record that was tampered with may not be readable.
func (h handlers) replay(ctx context.Context, tenant tenant, name string) (runtime.Object, error) {
	report, err := h.runs.Replay(ctx, tenant.uid, name)
	if err != nil {
		return nil, err
	}
	replay := &ledgerv1.Replay{
		ObjectMeta: metav1.ObjectMeta{Namespace: tenant.namespace, Name: name},
		Result:     string(report.Status), Problem: report.Problem, VerifiedEntries: report.Entries,
	}
	for _, difference := range report.Differences {
		replay.Differences = append(replay.Differences, ledgerv1.Difference(difference))
	}
	if report.Packet != nil {
		replay.Packet.Raw, err = json.Marshal(report.Packet)
	}
	return replay, err
}

func convertGrounds(judgement authorize.DecisionPayload) ledgerv1.Grounds {
	decided := judgement.Decision
	grounds := ledgerv1.Grounds{
		Arguments: runtime.RawExtension{Raw: judgement.Request.Call.Args}, Destination: judgement.Request.Destination,
		IgnoredContext: decided.Ignored, Evidence: convertEvidence(judgement),
	}
	if statement := judgement.Request.Call.AgentDecision; statement != nil {
		grounds.Arguments.Raw, _ = json.Marshal(statement) // It was read from JSON.
	}
	for _, rule := range decided.Rules {
		grounds.Rules = append(grounds.Rules, ledgerv1.RuleOutcome{
			Rule: rule.Rule, Bundle: rule.Bundle, Priority: rule.Priority, Verdict: rule.Verdict, Gate: rule.Gate, Rationale: rule.Rationale,
		})
	}
	for _, value := range decided.Context {
		grounds.Context = append(grounds.Context, ledgerv1.ContextValue{Key: value.Key, Value: string(value.Value), Source: string(value.Source)})
	}
	for _, requirement := range decided.Requirements {
		grounds.Requirements = append(grounds.Requirements, ledgerv1.Requirement(requirement))
	}
	return grounds
}

// convertEvidence leaves out the facts about other subjects, which come with no content.
func convertEvidence(judgement authorize.DecisionPayload) []ledgerv1.Evidence {
	var held []ledgerv1.Evidence
	for _, e := range judgement.Facts.Evidence {
		cited := e.Met && slices.Contains(judgement.Decision.Evidence, e.Ref)
		seen := slices.ContainsFunc(held, func(other ledgerv1.Evidence) bool { return other.Name == e.Name && other.Ref == e.Ref })
		if (cited || e.Content != nil) && !seen {
			held = append(held, ledgerv1.Evidence{
				Name: e.Name, Ref: e.Ref, Capability: e.Capability, Subjects: e.Subjects.IDs(), Cited: cited,
				ObservedAt: metav1.NewTime(e.ObservedAt), Content: runtime.RawExtension{Raw: e.Content},
			})
		}
	}
	slices.SortStableFunc(held, func(a, b ledgerv1.Evidence) int { return strings.Compare(a.Name, b.Name) })
	return held
}
