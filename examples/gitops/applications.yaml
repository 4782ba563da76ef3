apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  name: refunds-staging
  namespace: argocd
spec:
  project: default
  source:
    repoURL: https://git.shop.example/agents.git
    targetRevision: main
    path: examples/gitops/staging
  destination:
    server: https://kubernetes.default.svc
    namespace: staging
  syncPolicy:
    automated: {prune: true, selfHeal: true}
    # A large pack does not fit in the annotation that client-side apply keeps.
    syncOptions: [ServerSideApply=true]
    # A denied promotion is tried again until its gates pass, or a newer commit replaces it.
    retry:
      limit: -1
      refresh: true
      backoff: {duration: 5s, factor: 2, maxDuration: 1m}
---
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  name: refunds-prod
  namespace: argocd
spec:
  project: default
  source:
    repoURL: https://git.shop.example/agents.git
    targetRevision: main
    path: examples/gitops/prod
  destination:
    server: https://kubernetes.default.svc
    namespace: prod
  syncPolicy:
    automated: {prune: true, selfHeal: true}
    # A large pack does not fit in the annotation that client-side apply keeps.
    syncOptions: [ServerSideApply=true]
    # A denied promotion is tried again until its gates pass, or a newer commit replaces it.
    retry:
      limit: -1
      refresh: true
      backoff: {duration: 5s, factor: 2, maxDuration: 1m}
