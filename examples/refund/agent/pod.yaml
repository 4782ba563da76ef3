apiVersion: v1
kind: Pod
metadata:
  name: support-agent
  labels:
    # This label adds the gateway, and sets WRIT_URL and WRIT_MCP_URL for the agent.
    writ.dev/release: refunds
spec:
  serviceAccountName: support-agent
  containers:
    - name: agent
      image: your-agent:1.0.0
      securityContext:
        runAsNonRoot: true
        allowPrivilegeEscalation: false
        capabilities: {drop: [ALL]}
        seccompProfile: {type: RuntimeDefault}
