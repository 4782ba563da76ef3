apiVersion: writ.dev/v1alpha1
kind: Capability
metadata: {name: show}
spec:
  id: loans.show
  version: 1.0.0
  inputSchema: {type: object, required: [loan_id], properties: {loan_id: {type: string}}}
  risk: {effect: none, authority: service, reversibility: read_only, interaction: api, data_scope: INTERNAL}
  mcp: {tool: show}
  connection: {url: "http://127.0.0.1:8080/mcp"}
---
apiVersion: writ.dev/v1alpha1
kind: Capability
metadata: {name: waive}
spec:
  id: fines.waive
  version: 1.0.0
  inputSchema: {type: object, properties: {loan_id: {type: string}, amount: {type: number}}}
  risk: {effect: external_state, authority: service, reversibility: compensatable, interaction: api, data_scope: CONFIDENTIAL}
  http: {method: POST, path: /waivers}
  connection:
    url: http://127.0.0.1:8080
    credential: {secretRef: {name: accounts, key: token}}
---
apiVersion: writ.dev/v1alpha1
kind: ApprovalGate
metadata: {name: head-librarian}
spec: {role: head_librarian, groups: [librarians]}
---
apiVersion: writ.dev/v1alpha1
kind: Release
metadata: {name: desk}
spec:
  active: {pack: library.desk@2.1.0, capabilities: [loans.show@1.0.0, fines.waive@1.0.0]}
  serviceAccounts: [desk-agent]
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: desk-agent}
