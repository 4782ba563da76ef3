# The policy: reads pass, and every other call waits for a person. Edit it freely, and
# raise pack_version and metadata.name if it has been applied. Importing again keeps your edits.
apiVersion: writ.dev/v1alpha1
kind: ContextPack
metadata:
  name: shop-1.0.0
spec:
  document:
    pack_meta:
      pack_id: shop
      pack_version: 1.0.0
      tenant: {tenant_id: shop, name: shop}
      environment_defaults: {language: en, timezone: UTC, currency: USD, region: global}
      ttl_seconds: 3600
      data_classification: CONFIDENTIAL
    policy_layer:
      policy_bundles:
        - bundle_id: STARTER
          priority: 10
          policy_dsl:
            language: jsonlogic
            rules:
              - rule_id: USE_PERMITTED_TOOLS
                applies_to: {intent: shop.use}
                if: {"==": [1, 1]}
                then: {allow: true}
                rationale: The agent may use the permitted tools, once any gate that they name has agreed.
      guardrails:
        must_refuse: []
        must_escalate: []
        # To keep card numbers from the agent, list credit_card.
        redaction_rules: []
      approval_gates:
        - gate_id: shop-approval
          when: {"==": [1, 1]}
          required_approver_role: reviewer
          ttl_seconds: 14400
    tooling_layer:
      permissions:
        - {permission_id: shop.create, adapter_id: shop, capability: create, allow: true, requires_approval_gate: shop-approval}
        - {permission_id: shop.list, adapter_id: shop, capability: list, allow: true}
        - {permission_id: shop.refund, adapter_id: shop, capability: refund, allow: true, requires_approval_gate: shop-approval}
      adapter_registry:
        - adapter_id: shop
          type: OPENAPI
          endpoint_ref: shop
          approval_mode: destructive
          capabilities:
            - create
            - list
            - refund
          capability_risks:
            create: {effect: external_state, authority: service, reversibility: irreversible, interaction: api, data_scope: CONFIDENTIAL}
            list: {effect: none, authority: service, reversibility: read_only, interaction: api, data_scope: CONFIDENTIAL}
            refund: {effect: external_state, authority: service, reversibility: irreversible, interaction: api, data_scope: CONFIDENTIAL}
    decision_layer:
      decision_specs:
        - decision_key: shop.write
          version: 1.0.0
          required_evidence: []
          allowed_outcomes: [done, refused]
          approval_mode: destructive
          decision_right: execute
    # ContextOS requires the remaining layers. None of them decides a call.
    contract_meta:
      contract_name: shop
      contract_version: 1.0.0
      issuer: shop
      created_at: "2027-01-01T06:10:30Z"
      compatibility:
        requires: {runtime: ">=1.0.0"}
    intelligence_refs:
      ontology: {namespace: shop, version: 1.0.0, entity_types: [], relationship_types: []}
      knowledge_graph: {snapshot_pin_rule: live}
      identity_layer: {ceid_namespaces: []}
    business_context:
      summary: {what_we_do: Work with the tools of shop, who_we_serve: [], differentiators: []}
      non_negotiables: []
    memory_layer:
      memory_policy:
        tier_ttls: {working: 30m, episodic: 7d, semantic: 90d, durable: 730d}
        write_classes_allowed: []
        consent_gating: {pii_write_back_allowed: false}
      promotion_thresholds: {auto_promote_confidence: 1}
    evaluation_layer:
      eval_targets: []
    tone_and_comms:
      voice_attributes: []
      do: [say when a call is waiting for approval]
      dont: []
  # Add subjects, evidence, context and amounts here, for rules to work with.
  bindings:
    - capability: shop.create
      decision: {key: shop.write, allowed: done, refused: refused}
    - capability: shop.list
    - capability: shop.refund
      decision: {key: shop.write, allowed: done, refused: refused}
  runs:
    defaultIntent: shop.use
    # Each user has a run with this budget, or each pod if calls carry no user token. It is renewed after wallClock.
    budget: {toolCalls: 1000, wallClock: 30m}
  # Run by kubectl writ test, and before any promotion. They call no tool.
  cases:
    - name: a read passes
      steps:
        - {call: shop.list, args: {}, result: {}, expect: allow}
    - name: a write waits for approval, and then runs once
      steps:
        - {call: shop.create, args: {}, expect: pending}
        - {call: shop.create, args: {}, result: {}, approver: approves, expect: allow}
        - {call: shop.create, args: {}, expect: repeat}
    - name: a denied write is refused
      steps:
        - {call: shop.create, args: {}, expect: pending}
        - {call: shop.create, args: {}, approver: denies, expect: refuse}
