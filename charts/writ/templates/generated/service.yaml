{{- /* Generated from config/ by hack/generate-chart.sh. Do not edit. */}}
---
apiVersion: v1
kind: Service
metadata:
  name: writ-manager
  namespace: {{ quote .Release.Namespace }}
  labels:
    app.kubernetes.io/name: writ-manager
spec:
  selector:
    app.kubernetes.io/name: writ-manager
  ports:
    - {name: webhooks, port: 443, targetPort: webhooks}
    - {name: ledger-api, port: 8443, targetPort: ledger-api}
    - {name: uplink, port: 8444, targetPort: uplink}
    - {name: metrics, port: 8080, targetPort: metrics}
