{{- /* Generated from config/ by hack/generate-chart.sh. Do not edit. */}}
---
# The manager fills in caBundle.
apiVersion: apiregistration.k8s.io/v1
kind: APIService
metadata:
  name: v1alpha1.ledger.writ.dev
spec:
  group: ledger.writ.dev
  version: v1alpha1
  groupPriorityMinimum: 1000
  versionPriority: 100
  service:
    name: writ-manager
    namespace: {{ quote .Release.Namespace }}
    port: 8443
