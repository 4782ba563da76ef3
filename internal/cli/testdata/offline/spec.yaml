# What the library's ContextPack holds besides its document.
  bindings:
    - capability: loans.show
      subjects: {loan: args.loan_id}
      evidence: [{name: loan_record}]
    - capability: fines.waive
      subjects: {loan: args.loan_id}
      context: {waiver_amount: args.amount}
      decision: {key: fine.waive, allowed: granted, refused: declined}
  context: {card_shown: token}
  guardrails: [{name: own_account, unenforced: true}]
  redactions: [{name: home_address, paths: [result.address]}]
  cases:
    - name: a small fine goes
      user: {id: desk-clerk, claims: {card_shown: true}}
      steps:
        - {call: loans.show, args: {loan_id: L-19}, expect: allow}
        - {call: fines.waive, args: {loan_id: L-19, amount: 5}, expect: allow}
    - name: a large fine waits
      user: {id: desk-clerk, claims: {card_shown: true}}
      steps:
        - {call: loans.show, args: {loan_id: L-19}, expect: allow}
        - {call: fines.waive, args: {loan_id: L-19, amount: 50}, expect: pending}
