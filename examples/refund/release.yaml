apiVersion: writ.dev/v1alpha1
kind: Release
metadata:
  name: refunds
spec:
  active:
    pack: shop.refunds@1.0.0
    capabilities:
      - orders.lookup@1.0.0
      - returns.check@1.0.0
      - payments.refund@1.0.0
  serviceAccounts: [support-agent]
  # Whose tokens to believe. Name your OIDC provider, or add its public keys as jwks.
  identity:
    issuer: https://login.shop.example
    audience: support-agent
