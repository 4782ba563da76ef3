apiVersion: v1
kind: Namespace
metadata:
  name: writ-system
  labels:
    pod-security.kubernetes.io/enforce: restricted
