apiVersion: writ.dev/v1alpha1
kind: Release
metadata: {name: library}
spec:
  active:
    pack: library@1.0.0  # the policy
    capabilities: [loans.show@1.0.0, 'fines.waive@1.0.0']
  promotion: OnPass
  serviceAccounts: [desk]
  containment: None
