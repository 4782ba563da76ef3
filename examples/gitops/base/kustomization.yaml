# Packs are the same in every environment. Add each new version here.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../../refund-document
