# Who signs off a promotion. The Role in examples/refund lets them answer.
apiVersion: writ.dev/v1alpha1
kind: ApprovalGate
metadata:
  name: release-signoff
spec:
  role: finance_lead
  groups: [finance-leads]
  ttl: 72h
---
# On call may roll back. Reinstating and overriding are granted apart.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: rollback
rules:
  - apiGroups: [writ.dev]
    resources: [releases]
    verbs: [get, list]
  - apiGroups: [ledger.writ.dev]
    resources: [histories]
    verbs: [get]
  - apiGroups: [ledger.writ.dev]
    resources: [histories/rollback]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: rollback
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: rollback}
subjects:
  - {apiGroup: rbac.authorization.k8s.io, kind: Group, name: on-call}
