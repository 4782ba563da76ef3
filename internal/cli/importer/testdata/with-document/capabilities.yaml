apiVersion: writ.dev/v1alpha1
kind: Capability
metadata:
  name: shop.create-1.0.0
spec:
  id: shop.create
  version: "1.0.0"
  tool: create
  description: Makes an order.
  inputSchema:
    type: object
    properties: {}
    additionalProperties: false
  risk: {effect: external_state, authority: service, reversibility: irreversible, interaction: api, data_scope: CONFIDENTIAL}
  http:
    method: POST
    path: "/orders"
  connection:
    url: "https://shop.example"
---
apiVersion: writ.dev/v1alpha1
kind: Capability
metadata:
  name: shop.list-1.0.0
spec:
  id: shop.list
  version: "1.0.0"
  tool: list
  description: Lists orders.
  inputSchema:
    type: object
    properties:
      page:
        type: integer
    additionalProperties: false
  risk: {effect: none, authority: service, reversibility: read_only, interaction: api, data_scope: CONFIDENTIAL}
  http:
    method: GET
    path: "/orders"
    query:
      - page
  connection:
    url: "https://shop.example"
---
apiVersion: writ.dev/v1alpha1
kind: Capability
metadata:
  name: shop.refund-1.0.0
spec:
  id: shop.refund
  version: "1.0.0"
  tool: refund
  description: Pays back.
  inputSchema:
    type: object
    properties:
      amount:
        type: integer
    additionalProperties: false
  risk: {effect: external_state, authority: service, reversibility: irreversible, interaction: api, data_scope: CONFIDENTIAL}
  http:
    method: POST
    path: "/refunds"
    query:
      - amount
  connection:
    url: "https://shop.example"
