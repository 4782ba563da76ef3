package compile

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/writ-dev/writ/internal/core/canon"
	"github.com/writ-dev/writ/internal/core/contract"
	"github.com/writ-dev/writ/internal/core/jsonlogic"
)

// PolicyError is the contract's ContextCompileError: a rule could not be
// evaluated. Its JSON holds nothing of the rule or of the data.
type PolicyError struct {
	Code           string `json:"code"`
	Stage          string `json:"stage"`
	BundleID       string `json:"bundle_id"`
	RuleID         string `json:"rule_id"`
	ExpressionPath string `json:"expression_path"`
	Message        string `json:"message"`

	cause error
}

func newPolicyError(bundleID, ruleID string, cause error) *PolicyError {
	return &PolicyError{
		Code: "policy_eval_error", Stage: "policy_resolution",
		BundleID: boundedID(bundleID), RuleID: boundedID(ruleID), ExpressionPath: "if",
		Message: "A policy rule could not be evaluated, so no context was compiled.",
		cause:   cause,
	}
}

func (e *PolicyError) Error() string {
	return fmt.Sprintf("rule %q of bundle %q cannot be evaluated: %v", e.RuleID, e.BundleID, e.cause)
}

func (e *PolicyError) Unwrap() error { return e.cause }

func boundedID(id string) string {
	const maxUnits = 256
	if utf16Length(id) > maxUnits {
		return canon.DigestText(id)
	}
	return id
}

// RuleData returns what a rule's var reads. Identity comes from the run, never
// from the request, and a user with no role has none.
func RuleData(intent string, req contract.InvokeRequest, run contract.RunContext) (map[string]any, error) {
	stated, err := statedContext(req)
	if err != nil {
		return nil, err
	}
	return ruleData(intent, req, run, stated)
}

func ruleData(intent string, req contract.InvokeRequest, run contract.RunContext, stated map[string]any) (map[string]any, error) {
	user, err := decoded(run.User)
	if err != nil {
		return nil, fmt.Errorf("the run's user: %w", err)
	}
	agent, err := decoded(run.Agent)
	if err != nil {
		return nil, fmt.Errorf("the run's agent: %w", err)
	}
	request := map[string]any{"request_id": req.RequestID, "context": stated}
	if req.Input.Channel != "" {
		request["channel"] = req.Input.Channel
	}
	if req.Input.Locale != "" {
		request["locale"] = req.Input.Locale
	}
	return map[string]any{"intent": intent, "tenant_id": run.TenantID, "user": user, "agent": agent, "request": request}, nil
}

func decoded(v any) (any, error) {
	data, err := json.Marshal(v)
	if err != nil {
		return nil, err
	}
	return canon.Decode(data)
}

func statedContext(req contract.InvokeRequest) (map[string]any, error) {
	if len(req.Input.Context) == 0 {
		return map[string]any{}, nil
	}
	value, err := canon.Decode(req.Input.Context)
	if err != nil {
		return nil, fmt.Errorf("the request's input.context: %w", err)
	}
	switch value := value.(type) {
	case nil:
		return map[string]any{}, nil
	case map[string]any:
		return value, nil
	default:
		return nil, errors.New("the request's input.context must be an object")
	}
}

type activeRule struct {
	contract.Branch
	bundleID, ruleID, decision string
}

// activeRules evaluates every rule of the intent, by descending priority.
func activeRules(pack *contract.Pack, intent string, data map[string]any) ([]activeRule, error) {
	bundles := slices.Clone(pack.PolicyLayer.PolicyBundles)
	slices.SortStableFunc(bundles, func(a, b contract.Bundle) int { return cmp.Compare(b.Priority, a.Priority) })
	var active []activeRule
	for _, bundle := range bundles {
		for _, rule := range bundle.PolicyDSL.Rules {
			if rule.AppliesTo.Intent != "" && rule.AppliesTo.Intent != intent {
				continue
			}
			held, err := holds(rule.If, data)
			if err != nil {
				return nil, newPolicyError(bundle.BundleID, rule.RuleID, err)
			}
			if branch, ok := rule.Branch(held); ok {
				active = append(active, activeRule{branch, bundle.BundleID, rule.RuleID, rule.DecisionBinding})
			}
		}
	}
	return active, nil
}

func holds(condition json.RawMessage, data map[string]any) (bool, error) {
	expr, err := jsonlogic.Parse(condition)
	if err != nil {
		return false, err
	}
	return expr.Holds(data)
}

func policyManifest(rules []activeRule) []contract.PolicyManifestEntry {
	var entries []contract.PolicyManifestEntry
	position := map[string]int{}
	for _, rule := range rules {
		i, known := position[rule.bundleID]
		if !known {
			i = len(entries)
			position[rule.bundleID] = i
			entries = append(entries, contract.PolicyManifestEntry{BundleID: rule.bundleID})
		}
		entries[i].RuleIDs = append(entries[i].RuleIDs, rule.ruleID)
	}
	return entries
}
