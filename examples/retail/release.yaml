apiVersion: writ.dev/v1alpha1
kind: Release
metadata:
  name: retail
spec:
  active:
    pack: retail@1.0.0
    capabilities:
      - retail.find_user_id_by_email@1.0.0
      - retail.find_user_id_by_name_zip@1.0.0
      - retail.get_user_details@1.0.0
      - retail.get_order_details@1.0.0
      - retail.get_product_details@1.0.0
      - retail.list_all_product_types@1.0.0
      - retail.calculate@1.0.0
      - retail.think@1.0.0
      - retail.cancel_pending_order@1.0.0
      - retail.modify_pending_order_address@1.0.0
      - retail.modify_pending_order_items@1.0.0
      - retail.modify_pending_order_payment@1.0.0
      - retail.return_delivered_order_items@1.0.0
      - retail.exchange_delivered_order_items@1.0.0
      - retail.modify_user_address@1.0.0
      - retail.transfer_to_human_agents@1.0.0
  serviceAccounts: [retail-agent]
  # τ-bench's shop asks for no credential. For a real one, give each Capability a connection.credential and remove this.
  containment: None
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: retail-agent
automountServiceAccountToken: false
