apiVersion: v1
kind: Pod
metadata:
  name: airline-agent
  labels:
    writ.dev/release: airline
spec:
  serviceAccountName: airline-agent
  containers:
    - name: agent
      image: your-agent:1.0.0
      securityContext:
        runAsNonRoot: true
        allowPrivilegeEscalation: false
        capabilities: {drop: [ALL]}
        seccompProfile: {type: RuntimeDefault}
