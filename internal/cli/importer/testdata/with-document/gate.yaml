# Who approves writes, and signs off each new version of the tools or the policy.
apiVersion: writ.dev/v1alpha1
kind: ApprovalGate
metadata:
  name: shop-approval
spec:
  role: reviewer
  users: [finance-lead]
  groups: []
---
# RBAC lets them see and answer requests. List each approver in both places.
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: shop-approvers
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: writ-approver}
subjects:
  - {apiGroup: rbac.authorization.k8s.io, kind: User, name: finance-lead}
