{{- if ((.Values.metrics).serviceMonitor).enabled }}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: writ-manager
  namespace: {{ quote .Release.Namespace }}
  {{- with .Values.metrics.serviceMonitor.labels }}
  labels: {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: writ-manager
  endpoints:
    # A metric's namespace is the agent's, not the manager's.
    - {port: metrics, honorLabels: true}
{{- end }}
