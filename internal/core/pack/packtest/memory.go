package packtest

// Remembering returns the edits that give the desk pack memory, followed by others.
// An order's channel verifies the personal predicate channel; only people can verify the predicate shelf.
func Remembering(edits ...string) []string {
	return append([]string{
		"{working: 1h, episodic: 1h, semantic: 1h, durable: 1h}", "{working: 1h, episodic: 7d, semantic: 90d, durable: 730d}",
		"write_classes_allowed: []", "write_classes_allowed: [preference]",
		"pii_write_back_allowed: false", "pii_write_back_allowed: true",
		"auto_promote_confidence: 1", "auto_promote_confidence: 0.8",
		"  runs:\n", `  memory:
    consent: token.verified
    reviewGate: FINANCE
    predicates:
      - {name: channel, verifiedBy: evidence.order.open.channel}
      - {name: shelf, tier: episodic, notPersonal: true}
  runs:
`,
	}, edits...)
}
