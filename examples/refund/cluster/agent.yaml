---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: support-agent
spec:
  selector:
    matchLabels: {app: support-agent}
  template:
    metadata:
      labels:
        app: support-agent
        # This label is all that Writ needs.
        writ.dev/release: refunds
      annotations:
        kubectl.kubernetes.io/default-container: agent
    spec:
      serviceAccountName: support-agent
      containers:
        - name: agent
          image: refund-agent:example
          env:
            # A real agent gets this with each user's request.
            - name: USER_TOKEN
              valueFrom: {secretKeyRef: {name: support-rep, key: token}}
          securityContext:
            runAsNonRoot: true
            runAsUser: 65532
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
