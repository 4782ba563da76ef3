apiVersion: writ.dev/v1alpha1
kind: Release
metadata:
  name: shop
spec:
  active:
    pack: shop@1.0.0
    capabilities:
      - shop.create@1.0.0
      - shop.list@1.0.0
      - shop.refund@1.0.0
  # When active moves, the old pin serves until the new one is signed off.
  promotion: OnPass
  gates:
    approval: shop-approval
  serviceAccounts: [shop-agent]
  # What keeps the agent from calling the service directly.
  containment: Network
  # All that the agent can reach besides the gateway, such as its model's API.
  allowedHosts: []
---
# The agent needs no permissions.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: shop-agent
automountServiceAccountToken: false
