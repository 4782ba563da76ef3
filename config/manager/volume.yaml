apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: writ-ledger
  namespace: writ-system
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    kustomize.toolkit.fluxcd.io/prune: disabled
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests:
      storage: 10Gi
