# Says which decisions were wrong, and so what candidates are judged on.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: writ-corrector
rules:
  - apiGroups: [ledger.writ.dev]
    resources: [decisions, proposals]
    verbs: [get, list]
  - apiGroups: [ledger.writ.dev]
    resources: [decisions/correct, proposals/dismiss, auditreports]
    verbs: [create]
