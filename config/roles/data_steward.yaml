# Acts on a person's request to correct or erase what is kept about them.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: writ-data-steward
rules:
  - apiGroups: [ledger.writ.dev]
    resources: [memories]
    verbs: [get, list]
  - apiGroups: [ledger.writ.dev]
    resources: [memories/value]
    verbs: [get]
  - apiGroups: [ledger.writ.dev]
    resources: [memories/correct, memories/delete, erasures]
    verbs: [create]
