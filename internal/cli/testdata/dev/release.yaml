apiVersion: writ.dev/v1alpha1
kind: Capability
metadata: {name: log-in}
spec:
  id: shop.log_in
  version: 1.0.0
  inputSchema: {type: object, required: [id], properties: {id: {type: string}}}
  risk: {effect: none, authority: service, reversibility: read_only, interaction: api, data_scope: INTERNAL}
  mcp: {tool: log_in}
  connection:
    url: http://127.0.0.1:9/mcp
    credential: {secretRef: {name: my-shop, key: token}}
---
apiVersion: writ.dev/v1alpha1
kind: Capability
metadata: {name: get-order}
spec:
  id: shop.get_order
  version: 1.0.0
  inputSchema: {type: object, required: [id], properties: {id: {type: string}}}
  risk: {effect: none, authority: service, reversibility: read_only, interaction: api, data_scope: INTERNAL}
  mcp: {tool: get_order}
  connection:
    url: http://127.0.0.1:9/mcp
    credential: {secretRef: {name: my-shop, key: token}}
---
apiVersion: writ.dev/v1alpha1
kind: Capability
metadata: {name: cancel}
spec:
  id: shop.cancel
  version: 1.0.0
  inputSchema: {type: object, required: [id], properties: {id: {type: string}}}
  risk: {effect: external_state, authority: service, reversibility: irreversible, interaction: api, data_scope: INTERNAL}
  mcp: {tool: cancel}
  connection:
    url: http://127.0.0.1:9/mcp
    credential: {secretRef: {name: my-shop, key: token}}
---
apiVersion: writ.dev/v1alpha1
kind: ApprovalGate
metadata: {name: finance}
spec: {role: finance, groups: [finance], quorum: 2}
---
apiVersion: writ.dev/v1alpha1
kind: Release
metadata: {name: shop}
spec:
  active:
    pack: shop@1.0.0
    capabilities: [shop.log_in@1.0.0, shop.get_order@1.0.0, shop.cancel@1.0.0]
  serviceAccounts: [agent]
  containment: Network
  gates: {approval: absent}
