apiVersion: writ.dev/v1alpha1
kind: ApprovalGate
metadata:
  name: finance-approval
spec:
  role: finance_lead
  groups: [finance-leads]
  ttl: 2h
