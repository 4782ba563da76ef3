apiVersion: v1
kind: ServiceAccount
metadata:
  name: writ-manager
  namespace: writ-system
