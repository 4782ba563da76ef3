# The library's policy.
---
apiVersion: writ.dev/v1alpha1
kind: ContextPack
metadata: {name: library-1.0.0}   # renamed with each version
spec:
  id: library
  version: "1.0.0"

  lookups:
    loan: {tool: show_loan, key: loan_id}
  variables:
    fine: loan(args.loan_id).fine
    asked: args.amount
  rules:
    - {name: reads, tools: [show_*]}
    - name: owed
      tools: [waive_fine]
      require: asked <= fine
    - name: small
      tools: [waive_fine]
      require: |
        asked > 0 && fine < 100 &&
        args.reason != ''
  cases:
    - name: a small fine is waived
      steps:
        - {call: show_loan, args: {loan_id: L1}, result: {fine: 5}, expect: allow}
        - {call: waive_fine, args: {loan_id: L1, amount: 5, reason: ill}, expect: allow}
