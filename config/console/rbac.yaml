# Add a rule for groups, with the resourceNames that --console-oidc-group passes on.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: writ-console
rules:
  - apiGroups: [""]
    resources: [users]
    verbs: [impersonate]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: writ-console
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: writ-console}
subjects:
  - {kind: ServiceAccount, name: writ-manager, namespace: writ-system}
