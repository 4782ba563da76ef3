# Pays invoices. Above EUR 500, two treasurers must agree.
apiVersion: writ.dev/v1alpha1
kind: ContextPack
metadata: {name: payouts}
spec:
  document:
    contract_meta: {contract_name: payouts, contract_version: 1.0.0, issuer: tests, created_at: "2026-02-01T00:00:00Z", compatibility: {requires: {}}}
    pack_meta:
      pack_id: payouts
      pack_version: 1.0.0
      tenant: {tenant_id: accounts, name: Accounts}
      environment_defaults: {language: en, timezone: UTC, currency: EUR, region: eu}
      ttl_seconds: 600
      data_classification: INTERNAL
    intelligence_refs:
      ontology: {namespace: accounts, version: 1.0.0, entity_types: [], relationship_types: []}
      knowledge_graph: {snapshot_pin_rule: none}
      identity_layer: {ceid_namespaces: []}
    business_context: {summary: {what_we_do: Pay invoices, who_we_serve: [], differentiators: []}, non_negotiables: []}
    policy_layer:
      policy_bundles:
        - bundle_id: PAYOUTS
          priority: 1
          policy_dsl:
            language: jsonlogic
            rules:
              - {rule_id: MAY_WORK, applies_to: {intent: pay}, if: true, then: {allow: true}, rationale: Clerks pay invoices.}
              - rule_id: LARGE
                applies_to: {intent: pay}
                if: {">": [{var: request.context.euros}, 500]}
                then: {allow: true, requires_approval_gate: treasury}
                rationale: Treasury sees large payments.
      guardrails: {must_refuse: [], must_escalate: [], redaction_rules: []}
      approval_gates:
        - {gate_id: treasury, when: true, required_approver_role: treasurer}
    tooling_layer:
      adapter_registry:
        - {adapter_id: books, type: OPENAPI, endpoint_ref: books, approval_mode: read_only, capabilities: [invoice]}
        - {adapter_id: bank, type: OPENAPI, endpoint_ref: bank, approval_mode: destructive, capabilities: [pay]}
      permissions:
        - {permission_id: READ, adapter_id: books, capability: invoice, allow: true}
        - {permission_id: PAY, adapter_id: bank, capability: pay, allow: true}
    decision_layer:
      decision_specs:
        - {decision_key: pay, version: 1.0.0, required_evidence: [invoice], allowed_outcomes: [paid, unpaid], approval_mode: destructive}
    memory_layer:
      memory_policy:
        tier_ttls: {working: 1h, episodic: 1d, semantic: 1d, durable: 1d}
        write_classes_allowed: []
        consent_gating: {pii_write_back_allowed: false}
      promotion_thresholds: {auto_promote_confidence: 1}
    evaluation_layer: {eval_targets: []}
    tone_and_comms: {voice_attributes: [], do: [], dont: []}
  bindings:
    - capability: books.invoice
      subjects: {invoice: args.invoice}
      evidence: [{name: invoice}]
    - capability: bank.pay
      subjects: {invoice: args.invoice}
      context: {euros: args.euros}
      amount: {from: args.euros, currency: EUR}
      decision: {key: pay, allowed: paid, refused: unpaid}
---
apiVersion: writ.dev/v1alpha1
kind: Capability
metadata: {name: invoice}
spec:
  id: books.invoice
  version: 1.0.0
  inputSchema: {type: object, properties: {invoice: {type: string}}}
  risk: {effect: none, authority: service, reversibility: read_only, interaction: api, data_scope: INTERNAL}
  http: {method: GET, path: /invoices}
  connection: {url: "https://books.example"}
---
apiVersion: writ.dev/v1alpha1
kind: Capability
metadata: {name: pay}
spec:
  id: bank.pay
  version: 1.0.0
  inputSchema: {type: object, properties: {invoice: {type: string}, euros: {type: number}}}
  risk: {effect: external_state, authority: service, reversibility: irreversible, interaction: api, data_scope: INTERNAL}
  http: {method: POST, path: /payments}
  connection: {url: "https://bank.example"}
---
apiVersion: writ.dev/v1alpha1
kind: ApprovalGate
metadata: {name: treasury}
spec: {id: treasury, role: treasurer, groups: [treasury], quorum: 2, ttl: 6h}
---
apiVersion: writ.dev/v1alpha1
kind: Release
metadata: {name: payouts}
spec:
  active: {pack: payouts@1.0.0, capabilities: [books.invoice@1.0.0, bank.pay@1.0.0]}
  serviceAccounts: [clerk]
  containment: None
