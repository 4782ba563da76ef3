# The agent's service account needs no permissions at all.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: support-agent
automountServiceAccountToken: false
---
# RBAC lets a person see requests and answer them. Whether the answer counts is
# up to the ApprovalGate.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: approver
rules:
  - apiGroups: [ledger.writ.dev]
    resources: [approvals]
    verbs: [get, list]
  - apiGroups: [ledger.writ.dev]
    resources: [approvals/action]
    verbs: [get]
  - apiGroups: [ledger.writ.dev]
    resources: [approvals/approve, approvals/deny, approvals/lift]
    verbs: [create]
  # The console reads these, to say what waits for whom and how its like was answered.
  - apiGroups: [writ.dev]
    resources: [approvalgates]
    verbs: [list]
  - apiGroups: [ledger.writ.dev]
    resources: [decisions/precedents]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: approvers
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: approver}
subjects:
  - {apiGroup: rbac.authorization.k8s.io, kind: Group, name: finance-leads}
  - {apiGroup: rbac.authorization.k8s.io, kind: Group, name: warehouse-leads}
