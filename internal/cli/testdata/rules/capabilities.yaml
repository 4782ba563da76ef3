apiVersion: writ.dev/v1alpha1
kind: Capability
metadata: {name: loans-show-1-0-0}
spec:
  id: loans.show
  version: 1.0.0
  description: Shows a loan.
  inputSchema: {type: object, required: [loan_id], properties: {loan_id: {type: string}}}
  outputSchema: {type: object, properties: {fine: {type: number}}}
  risk: {effect: none, authority: service, reversibility: read_only, interaction: api, data_scope: INTERNAL}
  mcp: {tool: show_loan}
  connection: {url: "http://library:8080/mcp"}
---
apiVersion: writ.dev/v1alpha1
kind: Capability
metadata: {name: fines-waive}
spec:
  id: fines.waive
  version: 1.0.0
  description: Waives a fine.
  inputSchema: {type: object, properties: {loan_id: {type: string}, amount: {type: number}, reason: {type: string}}}
  risk: {effect: external_state, authority: service, reversibility: irreversible, interaction: api, data_scope: INTERNAL}
  mcp: {tool: waive_fine}
  connection: {url: "http://library:8080/mcp"}
