apiVersion: writ.dev/v1alpha1
kind: ContextPack
metadata:
  name: refunds-1.0.0
spec:
  # The ContextOS pack: the rules, the tools they cover and the decision to record.
  document:
    contract_meta:
      contract_name: shop.refunds
      contract_version: 1.0.0
      issuer: example-shop
      created_at: "2026-01-05T09:00:00Z"
      compatibility:
        requires: {runtime: ">=1.0.0"}
    pack_meta:
      pack_id: shop.refunds
      pack_version: 1.0.0
      tenant: {tenant_id: example-shop, name: Example Shop}
      environment_defaults: {language: en, timezone: Asia/Kolkata, currency: INR, region: in}
      ttl_seconds: 3600
      data_classification: CONFIDENTIAL
    intelligence_refs:
      ontology:
        namespace: shop
        version: 1.0.0
        entity_types: [Customer, Order]
        relationship_types: [placed_by]
      knowledge_graph: {snapshot_pin_rule: live}
      identity_layer:
        ceid_namespaces: [customer, order]
    business_context:
      summary:
        what_we_do: Sell furniture online, and take it back when it disappoints
        who_we_serve: [households]
        differentiators: [small refunds are paid on the spot]
      non_negotiables: [say that money is on its way only once the shop has confirmed it]
    policy_layer:
      policy_bundles:
        - bundle_id: REFUNDS
          priority: 10
          policy_dsl:
            language: jsonlogic
            rules:
              - rule_id: HELP_VERIFIED_CUSTOMERS
                applies_to: {intent: support.refund}
                if: {"===": [{var: request.context.identity_verified}, true]}
                then: {allow: true}
                decision_binding: refund.pay
                rationale: The agent works on orders once the customer has proved who they are.
              - rule_id: LARGE_REFUND_NEEDS_FINANCE
                applies_to: {intent: support.refund}
                if: {">": [{var: request.context.refund_amount}, 3000]}
                then: {allow: true, requires_approval_gate: finance-approval}
                decision_binding: refund.pay
                rationale: Above INR 3,000, someone in finance looks first.
      guardrails:
        must_refuse: [unverified_refund]
        must_escalate: [suspected_fraud]
        redaction_rules: [credit_card, pan]
      approval_gates:
        - gate_id: finance-approval
          when: {">": [{var: request.context.refund_amount}, 3000]}
          required_approver_role: finance_lead
          ttl_seconds: 14400
    tooling_layer:
      adapter_registry:
        - adapter_id: orders
          type: OPENAPI
          endpoint_ref: shop/orders
          approval_mode: read_only
          capabilities: [lookup]
          capability_risks:
            lookup: {effect: none, authority: service, reversibility: read_only, interaction: api, data_scope: CONFIDENTIAL}
        - adapter_id: returns
          type: MCP
          endpoint_ref: shop/returns
          approval_mode: read_only
          capabilities: [check]
          capability_risks:
            check: {effect: none, authority: service, reversibility: read_only, interaction: api, data_scope: INTERNAL}
        - adapter_id: payments
          type: OPENAPI
          endpoint_ref: shop/payments
          approval_mode: destructive
          capabilities: [refund]
          capability_risks:
            refund: {effect: external_state, authority: user_delegated, reversibility: irreversible, interaction: api, data_scope: CONFIDENTIAL}
      permissions:
        - {permission_id: MAY_LOOK_UP, adapter_id: orders, capability: lookup, allow: true}
        - {permission_id: MAY_CHECK, adapter_id: returns, capability: check, allow: true}
        - permission_id: MAY_REFUND
          adapter_id: payments
          capability: refund
          allow: true
          requires_approval_gate: finance-approval
          arg_constraints:
            amount_inr: {min: 1, max: 50000}
    decision_layer:
      decision_specs:
        - decision_key: refund.pay
          version: 1.0.0
          required_evidence: [identity_verified, order_lookup, return_eligible]
          allowed_outcomes: [paid, declined, handed_over]
          approval_mode: destructive
          decision_right: execute
    memory_layer:
      memory_policy:
        tier_ttls: {working: 30m, episodic: 7d, semantic: 90d, durable: 730d}
        write_classes_allowed: [decision_outcome]
        consent_gating: {pii_write_back_allowed: false}
      promotion_thresholds: {auto_promote_confidence: 1}
    evaluation_layer:
      eval_targets:
        - {intent: support.refund, policy: 1, utility: 0.85, safety: 1}
    tone_and_comms:
      voice_attributes: [brief, warm]
      do: [tell the customer when a refund is waiting for finance]
      dont: [guess when the money will arrive]

  # What each call is about, and what its result proves.
  bindings:
    - capability: orders.lookup
      subjects: {order: args.order_id, customer: result.customer_id}
      evidence:
        - {name: order_lookup, maxAge: 10m}
    - capability: returns.check
      subjects: {order: args.order_id, customer: result.customer_id}
      evidence:
        - name: return_eligible
          when: {"===": [{var: result.eligible}, true]}
    - capability: payments.refund
      subjects: {order: args.order_id}
      # Rules see the amount that is sent, whatever the agent says it is.
      context: {refund_amount: args.amount_inr}
      amount: {from: args.amount_inr, currency: INR}
      decision: {key: refund.pay, allowed: paid, refused: declined, escalated: handed_over}

  # Only the user's signed token can say that the customer was verified.
  context:
    identity_verified: token

  runs:
    defaultIntent: support.refund
    # A run sees and touches only the orders of the customer that the token names.
    subjects: {customer: token.customer_id}
    budget: {toolCalls: 50, wallClock: 30m}

  guardrails:
    - name: unverified_refund
      capabilities: [payments.refund]
      when: {"!==": [{var: request.context.identity_verified}, true]}

  # Rego can read the evidence. It can refuse or escalate a call, never allow one.
  rego:
    refunds.rego: |
      package writ

      order := input.evidence.order_lookup if input.capability == "payments.refund"

      # A free order makes this divide by zero. The call then fails: an error never counts as "no objection".
      share := (order.refunded_inr + input.args.amount_inr) / order.total_inr

      deny contains {"rule": "NO_MORE_THAN_WAS_PAID", "message": message} if {
        share > 1
        message := sprintf("refunds would come to %d%% of what the customer paid", [ceil(share * 100)])
      }

      guardrail contains {"rule": "HIGH_RISK_SCORE", "name": "suspected_fraud"} if order.risk_score >= 80

  # Run by `kubectl writ test`, and by the manager before it calls the pack Ready.
  cases:
    - name: a refund of 3,000 is paid at once
      user: &verified
        id: support-rep
        role: support
        scopes: [orders.read, refunds.write]
        claims: {identity_verified: true, customer_id: cus_100}
      steps:
        - &lookup
          call: orders.lookup
          args: {order_id: ord_chair}
          result: {customer_id: cus_100, total_inr: 9000, refunded_inr: 0, risk_score: 0}
          expect: allow
        - &check
          call: returns.check
          args: {order_id: ord_chair}
          result: {customer_id: cus_100, eligible: true}
          expect: allow
        - {call: payments.refund, args: {order_id: ord_chair, amount_inr: 3000, idempotency_key: a}, expect: allow}

    - name: a refund of 4,200 waits for finance, and is paid once
      user: *verified
      steps:
        - *lookup
        - *check
        - {call: payments.refund, args: &large {order_id: ord_chair, amount_inr: 4200, idempotency_key: a}, expect: pending}
        - {call: payments.refund, args: *large, approver: approves, expect: allow}
        - {call: payments.refund, args: *large, expect: repeat}

    - name: an unverified customer gets no refund
      user:
        id: support-rep
        scopes: [orders.read, refunds.write]
        claims: {identity_verified: false, customer_id: cus_100}
      steps:
        - {call: payments.refund, args: *large, expect: refuse, rule: unverified_refund}

    - name: an old lookup does not count
      user: *verified
      steps:
        - *lookup
        - *check
        - {call: payments.refund, args: *large, after: 11m, expect: refuse}

    - name: a final sale is not refunded
      user: *verified
      steps:
        - *lookup
        - {call: returns.check, args: {order_id: ord_chair}, result: {customer_id: cus_100, eligible: false}, expect: allow}
        - {call: payments.refund, args: *large, expect: refuse}

    - name: refunds stop at the price paid
      user: *verified
      steps:
        - call: orders.lookup
          args: {order_id: ord_chair}
          result: {customer_id: cus_100, total_inr: 9000, refunded_inr: 5000, risk_score: 0}
          expect: allow
        - *check
        - {call: payments.refund, args: *large, expect: refuse, rule: NO_MORE_THAN_WAS_PAID}

    - name: a risky order goes to a person
      user: *verified
      steps:
        - call: orders.lookup
          args: {order_id: ord_chair}
          result: {customer_id: cus_100, total_inr: 9000, refunded_inr: 0, risk_score: 93}
          expect: allow
        - *check
        - {call: payments.refund, args: *large, expect: escalate}
