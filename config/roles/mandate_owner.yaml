# Lets CronJobs act in the holder's name, as far as their packs allow.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: writ-mandate-owner
rules:
  - apiGroups: [ledger.writ.dev]
    resources: [mandates]
    verbs: [get, list, create]
  - apiGroups: [ledger.writ.dev]
    resources: [mandates/pause, mandates/resume, mandates/revoke]
    verbs: [create]
