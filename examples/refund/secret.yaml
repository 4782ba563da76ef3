apiVersion: v1
kind: Secret
metadata:
  name: shop
  annotations:
    # Writ sends the credential to this origin and to no other.
    writ.dev/allowed-origins: http://shop:8080
stringData:
  credential: replace-with-the-shops-credential
