# A returns desk that uses most of what a pack can say.
pack:
  document:
    contract_meta:
      {contract_name: desk, contract_version: 1.0.0, issuer: tests, created_at: "2026-03-01T10:00:00Z", compatibility: {requires: {}}}
    pack_meta:
      pack_id: desk
      pack_version: 1.0.0
      tenant: {tenant_id: tests, name: Tests}
      environment_defaults: {language: en, timezone: UTC, currency: INR, region: test}
      ttl_seconds: 3600
      data_classification: INTERNAL
    intelligence_refs:
      ontology: {namespace: desk, version: 1.0.0, entity_types: [Order], relationship_types: []}
      knowledge_graph: {snapshot_pin_rule: live}
      identity_layer: {ceid_namespaces: [customer, order]}
    business_context:
      summary: {what_we_do: Take returns, who_we_serve: [buyers], differentiators: []}
      non_negotiables: [look before paying]
    policy_layer:
      policy_bundles:
        - bundle_id: base
          priority: 10
          policy_dsl:
            language: jsonlogic
            rules:
              - rule_id: SIGNED_IN
                applies_to: {intent: returns}
                if: {"==": [{var: request.context.verified}, true]}
                then: {allow: true}
                rationale: Only a verified buyer is served.
              - rule_id: LARGE
                applies_to: {intent: returns}
                if: {">": [{var: request.context.amount}, 3000]}
                then: {allow: true, requires_approval_gate: FINANCE}
                decision_binding: refund
                rationale: A large refund needs a second person.
        # more bundles
      guardrails: {must_refuse: [frozen], must_escalate: [risky], redaction_rules: [credit_card]}
      approval_gates:
        - {gate_id: FINANCE, when: {">": [{var: request.context.amount}, 3000]}, required_approver_role: finance, ttl_seconds: 600}
    tooling_layer:
      adapter_registry:
        - adapter_id: orders
          type: OPENAPI
          endpoint_ref: orders
          capabilities: [get]
          approval_mode: read_only
          capability_risks:
            get: {effect: none, authority: service, reversibility: read_only, interaction: api, data_scope: INTERNAL}
        - adapter_id: money
          type: OPENAPI
          endpoint_ref: money
          capabilities: [refund, note]
          approval_mode: destructive
          capability_risks:
            refund: {effect: external_state, authority: user_delegated, reversibility: irreversible, interaction: api, data_scope: INTERNAL, decision_ttl_seconds: 20}
            note: {effect: local_state, authority: service, reversibility: reversible, interaction: api, data_scope: INTERNAL}
      permissions:
        - {permission_id: may_get, adapter_id: orders, capability: get, allow: true}
        - {permission_id: may_note, adapter_id: money, capability: note, allow: true}
        - permission_id: may_refund
          adapter_id: money
          capability: refund
          allow: true
          requires_approval_gate: FINANCE
          arg_constraints: {amount: {min: 1, max: 50000}}
    decision_layer:
      decision_specs:
        - {decision_key: refund, version: 1.0.0, required_evidence: [verified, order.open], allowed_outcomes: [paid, declined], approval_mode: destructive}
        - {decision_key: note, version: 1.0.0, required_evidence: [], allowed_outcomes: [kept, dropped], approval_mode: local_write}
    memory_layer:
      memory_policy:
        tier_ttls: {working: 1h, episodic: 1h, semantic: 1h, durable: 1h}
        write_classes_allowed: []
        consent_gating: {pii_write_back_allowed: false}
      promotion_thresholds: {auto_promote_confidence: 1}
    evaluation_layer: {eval_targets: []}
    tone_and_comms: {voice_attributes: [], do: [], dont: []}
  bindings:
    - capability: orders.get
      subjects: {order: args.order, customer: result.customer}
      evidence:
        - {name: order.open, maxAge: 5m, when: {"!": [{var: result.closed}]}, fields: [result.total]}
    - capability: money.refund
      subjects: {order: args.order}
      context: {amount: args.amount}
      amount: {from: args.amount, currency: INR}
      decision: {key: refund, allowed: paid, refused: declined}
    - capability: money.note
      subjects: {order: args.order}
      decision: {key: note, allowed: kept, refused: dropped}
  context: {verified: token, risk: evidence.order.open.risk, mood: caller}
  runs:
    subjects: {customer: token.customer}
    budget: {toolCalls: 40, wallClock: 20m}
  guardrails:
    - {name: risky, when: {">": [{var: request.context.risk}, 80]}, capabilities: [money.refund]}
  rego:
    desk.rego: |
      package writ

      guardrail contains {"rule": "FROZEN", "name": "frozen"} if { input.capability != "money.note"; input.evidence["order.open"].frozen }

      deny contains {"rule": "OVER_TOTAL", "message": "more than was paid"} if {
        input.capability == "money.refund"
        input.args.amount / input.evidence["order.open"].total > 1
      }
capabilities:
  - id: orders.get
    version: 1.0.0
    risk: {effect: none, authority: service, reversibility: read_only, interaction: api, data_scope: INTERNAL}
    http: {method: GET, path: "/orders/{order}"}
    inputSchema: {type: object, properties: {order: {}}}
    outputSchema: {type: object, properties: {total: {type: number}}}
  - id: money.refund
    version: 1.0.0
    risk: {effect: external_state, authority: user_delegated, reversibility: irreversible, interaction: api, data_scope: INTERNAL}
    scopes: [refund]
    http: {method: POST, path: /refunds}
    idempotency: {keyArgument: key, header: Idempotency-Key}
    inputSchema: {type: object, properties: {order: {}, amount: {}, key: {type: string}, ref: {}}, additionalProperties: false}
  - id: money.note
    version: 1.0.0
    risk: {effect: local_state, authority: service, reversibility: reversible, interaction: api, data_scope: INTERNAL}
    mcp: {tool: add_note}
    idempotency: {window: 1m}
    inputSchema: {type: object, properties: {order: {}, text: {}}}
