# Says what became of a write whose outcome is unknown. Whoever asked for the write cannot.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: writ-resolver
rules:
  - apiGroups: [ledger.writ.dev]
    resources: [operations, runs, decisions]
    verbs: [get, list]
  - apiGroups: [ledger.writ.dev]
    resources: [operations/resolve]
    verbs: [create]
