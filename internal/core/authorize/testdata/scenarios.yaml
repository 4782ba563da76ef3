# Each scenario is a pack case, run under packtest's desk pack after its edits.
# A scenario that names no user has a verified buyer, customer c1.
steps:
  look: &look {call: orders.get, args: {order: o1}, result: {customer: c1, total: 9000}, expect: allow}
  small: &small {call: money.refund, args: {order: o1, amount: 1200, key: k1}, expect: allow}
  large: &large {call: money.refund, args: {order: o1, amount: 4200, key: k2}, expect: pending, code: approval_required}
  note: &note {call: money.note, args: {order: o1, text: hello}, expect: allow}

scenarios:
  # Who is calling
  - name: no user
    anonymous: true
    steps: [{<<: *small, expect: refuse, code: user_required}]
  - name: a scope is missing
    user: {id: u1, claims: {verified: true, customer: c1}}
    steps: [*look, {<<: *small, expect: refuse, code: scope_missing, rule: refund}]
  - name: no rule allows an unverified user
    user: {id: u1, scopes: [refund], claims: {verified: false, customer: c1}}
    steps: [{<<: *small, expect: refuse, code: no_allowing_rule}]
  - name: an allowing rule does not stand in for required evidence
    user: {id: u1, scopes: [refund], claims: {verified: false, customer: c1}}
    steps: [{<<: *large, expect: refuse, code: evidence_missing}]
  - name: stating that one is verified
    user: {id: u1, scopes: [refund], claims: {customer: c1}}
    context: {verified: true}
    steps:
      - {<<: *small, expect: refuse, code: context_not_verified}
      - {<<: *large, expect: refuse, code: context_not_verified}
  - name: a claim of the wrong type
    user: {id: u1, claims: {verified: "1", customer: c1}}
    steps: [{<<: *look, expect: fail, code: context_mistyped}]
  - name: a tool above the safety mode
    edits: ["  runs:\n", "  runs:\n    safetyMode: network\n"]
    steps: [*look, {<<: *small, expect: refuse, code: not_in_manifest}]
  - name: a tool with no permission
    edits: ["capability: note, allow: true", "capability: note, allow: false"]
    steps: [{<<: *note, expect: refuse, code: unknown_tool}]

  # Arguments
  - name: arguments that do not fit
    steps:
      - *look
      - {call: money.refund, args: {order: o1, amount: 1, extra: 1}, expect: refuse, code: arguments_invalid}
      - {call: money.refund, args: {order: o1, amount: 60000}, expect: refuse, code: argument_constraint, rule: may_refund}
      - {call: money.refund, args: {order: o1, amount: "4,200"}, expect: refuse, code: argument_constraint}
      - {call: money.refund, args: {order: o1}, expect: refuse, code: bound_value_invalid}
      - {call: money.refund, args: {order: [o1], amount: 1}, expect: refuse, code: bound_value_invalid}
      - {call: money.refund, args: {order: o1, amount: 1.005}, expect: refuse, code: bound_value_invalid}
      - {call: money.refund, args: {order: o1, amount: 1.05}, expect: allow}
  - name: a bound value is typed by the rules that read it
    edits: ["{amount: {min: 1, max: 50000}}", "{}", "      amount: {from: args.amount, currency: INR}\n", ""]
    steps: [*look, {call: money.refund, args: {order: o1, amount: "4,200"}, expect: refuse, code: bound_value_invalid}]
  - name: the arguments count, not what was stated
    context: {amount: 100}
    steps: [*look, *large]
  - name: an approval lifts a constraint that says so
    edits: ["max: 50000}", "max: 50000}, ref: {enum: [a], unless_approved: true}"]
    steps:
      - *look
      - &odd {call: money.refund, args: {order: o1, amount: 10, ref: b}, expect: pending, rule: may_refund}
      - {<<: *odd, approver: approves, expect: allow, rule: ""}
  - name: a rule's constraint binds only tools with that argument
    edits: ["then: {allow: true}", "then: {allow: true, arg_constraints: {key: {required: true, pattern: '^k'}}}"]
    steps:
      - *look
      - {call: money.refund, args: {order: o1, amount: 1}, expect: refuse, code: argument_constraint, rule: SIGNED_IN}
      - {call: money.refund, args: {order: o1, amount: 1, key: x}, expect: refuse, code: argument_constraint}
      - *small

  # Policy
  - name: the highest priority decides
    edits:
      - "# more bundles"
      - &calm |-
        - bundle_id: moods
                  priority: 20
                  policy_dsl: {language: jsonlogic, rules: [{rule_id: CALM, applies_to: {task: money.note}, if: {"!=": [{var: request.context.mood}, angry]}, then: {allow: true}, else: {allow: false, reason: Not now.}}]}
    context: {mood: angry}
    steps: [*look, {<<: *note, expect: refuse, code: business_policy_denied, rule: CALM}]
  - name: a lower priority does not
    edits: ["# more bundles", *calm, "priority: 20", "priority: 5"]
    context: {mood: angry}
    steps: [*note]
  - name: a bundle that is not in effect yet
    edits: ["# more bundles", *calm, "priority: 20", "priority: 20\n          effective_from: '2026-03-01T10:05:00Z'"]
    context: {mood: angry}
    steps: [*note, {call: money.note, args: {order: o1}, after: 6m, expect: refuse, rule: CALM}]
  - name: a prohibition holds at any priority
    edits: ["# more bundles", *calm, "priority: 20", "priority: 5", "then: {allow: true}, else", "then: {allow: true, prohibits: [money.note]}, else"]
    steps: [{<<: *note, expect: refuse, code: capability_prohibited}]
  - name: Rego denies
    steps:
      - {<<: *look, result: {customer: c1, total: 1000}}
      - {<<: *small, expect: refuse, code: business_policy_denied, rule: OVER_TOTAL}
  - name: an error is not false
    steps:
      - {<<: *look, result: {customer: c1, total: 0}}
      - {<<: *small, expect: fail, code: policy_eval_error}
  - name: a guardrail refuses before another escalates
    steps:
      - {<<: *look, result: {customer: c1, total: 9000, risk: 99}}
      - {<<: *small, expect: escalate, code: escalation_required, rule: risky}
      - {<<: *look, result: {customer: c1, total: 9000, risk: 99, frozen: true}}
      - {<<: *small, expect: refuse, code: guardrail_denied, rule: FROZEN}
  - name: an agent that may only recommend
    edits: ["approval_mode: local_write}", "approval_mode: local_write, decision_right: recommend}"]
    steps: [{<<: *note, expect: escalate, rule: note}]
  - name: eligibility rules
    edits: ["approval_mode: local_write}", "approval_mode: local_write, eligibility_rules: [{'==': [{var: user.role}, clerk]}]}"]
    steps: [{<<: *note, expect: refuse, code: decision_not_eligible}]

  # Evidence and subjects
  - name: evidence must be about the same order
    steps:
      - {<<: *small, expect: refuse, code: evidence_missing}
      - {<<: *look, args: {order: o2}}
      - {<<: *small, expect: refuse, code: evidence_subject_mismatch}
      - *look
      - {<<: *look, args: {order: o3}}
      - *small
  - name: a number and its text are one subject
    steps:
      - {<<: *look, args: {order: 881}}
      - {call: money.refund, args: {order: "881", amount: 1}, expect: allow}
  - name: evidence grows old
    steps: [*look, {<<: *small, after: 5m, expect: refuse, code: evidence_stale}, *look, *small]
  - name: a write outdates evidence
    steps: [*look, *note, {<<: *small, expect: refuse, code: evidence_stale}, *look, *small]
  - name: a newer result displaces evidence even when it proves nothing
    steps:
      - *look
      - {<<: *look, result: {customer: c1, closed: true}}
      - {<<: *small, expect: refuse, code: evidence_not_met}
  - name: output that breaks its schema is withheld and proves nothing
    steps:
      - *look
      - {<<: *look, result: {customer: c1, total: lots}, expect: withhold, code: output_invalid}
      - {<<: *small, expect: refuse, code: evidence_not_met}
  - name: another customer's order
    steps:
      - {<<: *look, result: {customer: c2, total: 9000}, expect: withhold, code: subject_out_of_scope}
      - {<<: *small, expect: refuse, code: subject_out_of_scope}
      - {<<: *look, args: {order: o2}}
  - name: a result that does not say whose it is
    steps: [{<<: *look, result: {total: 9000}, expect: withhold, code: output_invalid}]
  - name: a token that ties the run to nobody
    user: {id: u1, claims: {verified: true}}
    steps: [{<<: *look, expect: withhold, code: subject_out_of_scope}]
  - name: a verifying tool ties the run
    edits: ["customer: token.customer", "customer: evidence.order.open"]
    steps:
      - {<<: *look, result: {customer: c7, total: 9000}}
      - {<<: *look, args: {order: o2}, expect: withhold, code: subject_out_of_scope}
      - *small

  # Operations
  - name: a key names one write
    steps:
      - *look
      - *small
      - {<<: *small, after: 10m, expect: repeat}
      - {call: money.refund, args: {key: k1, amount: 1200.0, order: o1}, expect: repeat}
      - {call: money.refund, args: {order: o1, amount: 1201, key: k1}, expect: refuse, code: idempotency_conflict}
      - {call: money.refund, args: {order: o1, amount: 1200, key: k9}, expect: refuse, code: evidence_stale}
  - name: with no key, an equal write is a repeat within the window
    steps: [*note, {<<: *note, after: 59s, expect: repeat}, {<<: *note, after: 2s}]
  - name: after another write, it is neither sent nor a success
    steps: [*note, {call: money.note, args: {order: o1, text: bye}, expect: allow}, {<<: *note, expect: refuse, code: already_sent}]
  - name: an unknown outcome blocks the action and its subject
    edits: ["idempotency: {window: 1m}", "outcome: {applied: [{text: ^done}]}"]
    steps:
      - {<<: *note, result: perhaps, expect: allow, code: outcome_unknown}
      - {<<: *note, expect: hold, code: outcome_unknown}
      - *look
      - {<<: *small, expect: hold, code: outcome_unknown}
      - {call: money.note, args: {order: o2}, result: done, expect: allow}
  - name: a write that was not applied may be tried again
    edits: ["idempotency: {window: 1m}", "outcome: {notApplied: [{text: '^Error:'}]}"]
    steps: [*look, {<<: *note, result: "Error: busy", code: upstream_error}, *small, *note, {<<: *note, expect: repeat}]

  # Approvals
  - name: an approval is for one action, once
    steps:
      - *look
      - *large
      - {call: money.refund, args: {order: o1, amount: 4201, key: k2}, approver: approves, expect: pending}
      - {<<: *large, expect: allow, code: ""}
      - {<<: *large, expect: repeat, code: ""}
      - *look
      - {call: money.refund, args: {order: o1, amount: 4200, key: k3}, expect: pending}
  - name: evidence read again keeps an approval if its bound fields are equal
    steps:
      - *look
      - *large
      - {<<: *look, after: 6m, approver: approves, result: {customer: c1, total: 9000, seen: later}}
      - {<<: *large, expect: allow, code: ""}
  - name: other evidence asks again, and the approval that it replaces stays ended
    steps: [*look, *large, {<<: *look, approver: approves, result: {customer: c1, total: 9001}}, *large, *look, *large]
  - name: an approval expires
    steps: [*look, *large, {<<: *look, approver: approves}, {<<: *look, after: 10m}, *large]
  - name: a denial is final, and variants need the gate too
    steps:
      - *look
      - *large
      - {<<: *large, approver: denies, expect: refuse, code: approval_denied}
      - {<<: *small, expect: pending}
      - {<<: *look, args: {order: o2}}
      - {call: money.refund, args: {order: o2, amount: 1200, key: k5}, expect: allow}
  - name: a read needs its permission's gate
    edits: ["capability: get, allow: true}", "capability: get, allow: true, requires_approval_gate: FINANCE}", "when: {\">\": [{var: request.context.amount}, 3000]}", "when: true"]
    steps: [{<<: *look, expect: pending, rule: may_get}, {<<: *look, approver: approves}, {<<: *look, expect: pending}]

  # Budgets
  - name: only calls that are sent use the budget
    edits: ["toolCalls: 40", "toolCalls: 2"]
    steps:
      - {<<: *small, expect: refuse}
      - *look
      - *small
      - {<<: *small, expect: repeat}
      - {<<: *look, expect: refuse, code: budget_exhausted, rule: max_tool_calls}
  - name: waiting for a person does not use the run's time
    edits: ["wallClock: 20m", "wallClock: 1m"]
    steps:
      - *look
      - *large
      - {<<: *large, after: 4m, approver: approves, expect: allow, code: ""}
      - {<<: *look, after: 61s, expect: fail, code: run_expired}
