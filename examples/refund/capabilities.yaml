apiVersion: writ.dev/v1alpha1
kind: Capability
metadata:
  name: orders-lookup-1.0.0
spec:
  id: orders.lookup
  version: 1.0.0
  tool: lookup_order
  description: Shows one of the customer's orders. Call it before refunding that order.
  inputSchema:
    type: object
    required: [order_id]
    additionalProperties: false
    properties:
      order_id: {type: string, maxLength: 64}
  # The pack's rules read these fields, so a result that lacks one is withheld.
  outputSchema:
    type: object
    required: [customer_id, total_inr, refunded_inr, risk_score]
    properties:
      customer_id: {type: string}
      total_inr: {type: integer}
      refunded_inr: {type: integer}
      risk_score: {type: integer}
  risk: {effect: none, authority: service, reversibility: read_only, interaction: api, data_scope: CONFIDENTIAL}
  scopes: [orders.read]
  http: {method: GET, path: "/orders/{order_id}"}
  connection:
    url: http://shop:8080
    credential:
      secretRef: {name: shop, key: credential}
---
apiVersion: writ.dev/v1alpha1
kind: Capability
metadata:
  name: returns-check-1.0.0
spec:
  id: returns.check
  version: 1.0.0
  description: Says whether the shop takes an order back. Call it before refunding that order.
  inputSchema:
    type: object
    required: [order_id]
    additionalProperties: false
    properties:
      order_id: {type: string, maxLength: 64}
  risk: {effect: none, authority: service, reversibility: read_only, interaction: api, data_scope: INTERNAL}
  scopes: [orders.read]
  mcp: {tool: check_eligibility}
  connection:
    url: http://shop:8080/mcp
    credential:
      secretRef: {name: shop, key: credential}
---
apiVersion: writ.dev/v1alpha1
kind: Capability
metadata:
  name: payments-refund-1.0.0
spec:
  id: payments.refund
  version: 1.0.0
  tool: issue_refund
  description: Pays money back on an order. If it waits for approval, make the same call again later.
  inputSchema:
    type: object
    required: [order_id, amount_inr, idempotency_key]
    additionalProperties: false
    properties:
      order_id: {type: string, maxLength: 64}
      amount_inr: {type: integer, description: Whole rupees.}
      idempotency_key: {type: string, minLength: 1, maxLength: 128, description: The same for each try at one refund.}
  risk: {effect: external_state, authority: user_delegated, reversibility: irreversible, interaction: api, data_scope: CONFIDENTIAL}
  scopes: [refunds.write]
  http: {method: POST, path: /refunds}
  idempotency: {keyArgument: idempotency_key}
  connection:
    url: http://shop:8080
    credential:
      secretRef: {name: shop, key: credential}
