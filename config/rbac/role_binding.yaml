apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: writ-manager
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: writ-manager}
subjects:
  - {kind: ServiceAccount, name: writ-manager, namespace: writ-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: writ-manager
  namespace: writ-system
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: writ-manager}
subjects:
  - {kind: ServiceAccount, name: writ-manager, namespace: writ-system}
---
# Lets the aggregated API learn how to recognise the API server's proxy.
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: writ-manager-authentication-reader
  namespace: kube-system
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: extension-apiserver-authentication-reader}
subjects:
  - {kind: ServiceAccount, name: writ-manager, namespace: writ-system}
