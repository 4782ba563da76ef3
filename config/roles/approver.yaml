# Sees requests and answers them. Whether an answer counts is up to the ApprovalGate.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: writ-approver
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
