apiVersion: v1
kind: Pod
metadata:
  name: retail-agent
  labels:
    writ.dev/release: retail
spec:
  serviceAccountName: retail-agent
  containers:
    - name: agent
      image: your-agent:1.0.0
      securityContext:
        runAsNonRoot: true
        allowPrivilegeEscalation: false
        capabilities: {drop: [ALL]}
        seccompProfile: {type: RuntimeDefault}
