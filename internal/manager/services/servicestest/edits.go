package servicestest

// Edits of the desk pack, for New. Each is a list of pairs: a text, and what replaces it.
var (
	// WithDelegation lets runs delegate to the service account "other".
	WithDelegation = []string{"  context: {verified", "  delegation: {serviceAccounts: [other], maxDepth: 3}\n  context: {verified"}

	// WithExecute has a gateway send a refund once it is approved.
	WithExecute = []string{
		"decision: {key: refund, allowed: paid, refused: declined}",
		"decision: {key: refund, allowed: paid, refused: declined}\n      onApproval: Execute",
	}

	// WithMandates lets CronJobs read orders and write notes.
	WithMandates = []string{
		"    budget: {toolCalls",
		"    mandates: {capabilities: [orders.get, money.note], role: night, maxLifetime: 48h}\n    budget: {toolCalls",
		`if: {"==": [{var: request.context.verified}, true]}`, `if: {"==": [{var: user.role}, night]}`,
	}

	// WithTriage adds a decision that no tool makes, and lets agents ask for precedents.
	WithTriage = []string{
		"        - {decision_key: note,",
		"        - {decision_key: triage, version: 1.0.0, required_evidence: [order.open], allowed_outcomes: [resolved, urgent], " +
			"approval_mode: read_only}\n        - {decision_key: note,",
		"  context: {verified", "  precedents: {limit: 3}\n  context: {verified",
	}
)

// WithLimit is the edit that adds one limit on refunds.
func WithLimit(fields string) []string {
	return []string{"  context: {verified", "  limits: [{name: cap, capabilities: [money.refund], " + fields + "}]\n  context: {verified"}
}
