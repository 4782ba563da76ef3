apiVersion: writ.dev/v1alpha1
kind: Release
metadata:
  name: refunds
spec:
  active:
    pack: shop.refunds@2.0.0
    capabilities:
      - orders.lookup@2.0.0
      - returns.check@2.0.0
      - payments.refund@2.0.0
  # For governance.separation.
  gates:
    approval: release-signoff
  serviceAccounts: [support-agent]
  # For identity.authenticated.
  identity:
    issuer: https://login.shop.example
    audience: support-agent
  # For isolation.required. List your model's API in allowedHosts, and give the agent a runAsUser.
  containment: Network
---
apiVersion: writ.dev/v1alpha1
kind: ApprovalGate
metadata:
  name: release-signoff
spec:
  role: release_owner
  groups: [release-owners]
