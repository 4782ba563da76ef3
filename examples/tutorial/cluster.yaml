apiVersion: v1
kind: Service
metadata:
  name: shop
spec:
  selector: {app: shop}
  ports: [{port: 8080}]
---
apiVersion: v1
kind: Pod
metadata:
  name: shop
  labels: {app: shop}
spec:
  automountServiceAccountToken: false
  securityContext: {runAsNonRoot: true, runAsUser: 65532, seccompProfile: {type: RuntimeDefault}}
  containers:
    - name: shop
      image: tutorial:example
      args: [serve, ":8080"]
      env:
        - name: SHOP_TOKEN
          valueFrom: {secretKeyRef: {name: shop-credential, key: credential}}
      readinessProbe:
        tcpSocket: {port: 8080}
        periodSeconds: 2
      securityContext:
        allowPrivilegeEscalation: false
        capabilities: {drop: [ALL]}
---
apiVersion: v1
kind: Pod
metadata:
  name: agent
  # This label and the service account are all that Writ needs.
  labels: {writ.dev/release: shop}
  annotations: {kubectl.kubernetes.io/default-container: agent}
spec:
  serviceAccountName: shop-agent
  securityContext: {runAsNonRoot: true, runAsUser: 65532, seccompProfile: {type: RuntimeDefault}}
  containers:
    - name: agent
      image: tutorial:example
      args: [wait]
      securityContext:
        allowPrivilegeEscalation: false
        capabilities: {drop: [ALL]}
