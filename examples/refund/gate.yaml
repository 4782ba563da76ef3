# What the pack escalates comes to the gate with this id.
apiVersion: writ.dev/v1alpha1
kind: ApprovalGate
metadata:
  name: escalations
spec:
  role: finance_lead
  groups: [finance-leads]
---
apiVersion: writ.dev/v1alpha1
kind: ApprovalGate
metadata:
  name: finance-approval
spec:
  role: finance_lead
  groups: [finance-leads]
  ttl: 2h
