apiVersion: v1
kind: Service
metadata:
  name: writ-console
  namespace: writ-system
spec:
  selector:
    app.kubernetes.io/name: writ-manager
  ports:
    - {name: http, port: 80, targetPort: console}
