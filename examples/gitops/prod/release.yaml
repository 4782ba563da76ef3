apiVersion: writ.dev/v1alpha1
kind: Release
metadata:
  name: refunds
  annotations:
    # After the packs, capabilities and gates that it names.
    argocd.argoproj.io/sync-wave: "1"
spec:
  active:
    pack: shop.refunds@1.0.0
    capabilities:
      - orders.lookup@1.0.0
      - returns.check@1.0.0
      - payments.refund@1.0.0
  # The cases and replay gates apply without being named.
  gates:
    soak: {namespace: staging, release: refunds, duration: 10m}
    approval: release-signoff
  serviceAccounts: [support-agent]
  identity:
    issuer: https://login.shop.example
    audience: support-agent
