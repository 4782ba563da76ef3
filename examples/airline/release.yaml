apiVersion: writ.dev/v1alpha1
kind: Release
metadata:
  name: airline
spec:
  active:
    pack: airline.desk@2.0.0
    capabilities:
      - lookup.get_user_details@1.0.0
      - lookup.get_reservation_details@1.0.0
      - lookup.list_all_airports@1.0.0
      - lookup.search_direct_flight@1.0.0
      - lookup.search_onestop_flight@1.0.0
      - lookup.calculate@1.0.0
      - lookup.think@1.0.0
      - booking.book_reservation@1.0.0
      - booking.cancel_reservation@1.0.0
      - booking.update_reservation_flights@1.0.0
      - booking.update_reservation_baggages@1.0.0
      - booking.update_reservation_passengers@1.0.0
      - booking.send_certificate@1.0.0
      - booking.transfer_to_human_agents@1.0.0
  serviceAccounts: [airline-agent]
  identity:
    issuer: https://login.airline.example
    audience: airline-agent
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: airline-agent
automountServiceAccountToken: false
---
apiVersion: v1
kind: Secret
metadata:
  name: airline
  annotations:
    writ.dev/allowed-origins: http://airline:8080
stringData:
  credential: replace-with-the-airlines-credential
