apiVersion: writ.dev/v1alpha1
kind: ContextPack
metadata:
  name: refunds-1.0.0
spec:
  id: shop.refunds
  version: 1.0.0
  identify:
    customer: {claim: customer_id}
  lookups:
    order: {tool: lookup_order, key: order_id, agentMustRead: true, maxAge: 10m}
    eligibility: {tool: check_eligibility, key: order_id, agentMustRead: true, maxAge: 10m}
  rules:
    # Only the user's signed token can say that the customer was verified.
    - name: HELP_VERIFIED_CUSTOMERS
      tools: [lookup_order, check_eligibility, issue_refund]
      require: has(user.claims.identity_verified) && user.claims.identity_verified == true
      message: The agent works on orders once the customer has proved who they are.
    - name: OWN_ORDERS
      tools: [lookup_order, check_eligibility]
      requireOfResult: result.customer_id == customer
      message: Only the orders of the customer that the token names can be read or refunded.
    - name: REFUND_RANGE
      tools: [issue_refund]
      require: args.amount_inr >= 1 && args.amount_inr <= 50000
      message: A refund is from INR 1 to INR 50,000.
    - name: RETURN_ELIGIBLE
      tools: [issue_refund]
      require: eligibility(args.order_id).eligible == true
      message: The shop does not take this order back.
    # A free order makes this divide by zero. The call is then refused: an error never counts as "no objection".
    - name: NO_MORE_THAN_WAS_PAID
      tools: [issue_refund]
      require: (order(args.order_id).refunded_inr + args.amount_inr) / order(args.order_id).total_inr <= 1
      message: An order's refunds cannot come to more than the customer paid.
    - name: HIGH_RISK_SCORE
      tools: [issue_refund]
      require: order(args.order_id).risk_score < 80
      otherwise: escalate
      message: A person handles refunds of this order.
    - name: LARGE_REFUND_NEEDS_FINANCE
      tools: [issue_refund]
      require: args.amount_inr <= 3000
      otherwise: {approval: finance-approval}
      message: Above INR 3,000, someone in finance looks first.
  # Approvers and records show this amount.
  bindings:
    - {capability: issue_refund, amount: {from: args.amount_inr, currency: INR}}
  redactions:
    - {name: credit_card, detector: credit_card}
    - {name: pan, detector: pan}
  runs:
    defaultIntent: support.refund
    budget: {toolCalls: 50, wallClock: 30m}

  # Run by `kubectl writ test`, and by the manager before it calls the pack Ready.
  cases:
    - name: a refund of 3,000 is paid at once
      user: &verified
        id: support-rep
        role: support
        scopes: [orders.read, refunds.write]
        claims: {identity_verified: true, customer_id: cus_100}
      steps:
        - &lookup
          call: lookup_order
          args: {order_id: ord_chair}
          result: {customer_id: cus_100, total_inr: 9000, refunded_inr: 0, risk_score: 0}
          expect: allow
        - &check
          call: check_eligibility
          args: {order_id: ord_chair}
          result: {customer_id: cus_100, eligible: true}
          expect: allow
        - {call: issue_refund, args: {order_id: ord_chair, amount_inr: 3000, idempotency_key: a}, expect: allow}

    - name: a refund of 4,200 waits for finance, and is paid once
      user: *verified
      steps:
        - *lookup
        - *check
        - {call: issue_refund, args: &large {order_id: ord_chair, amount_inr: 4200, idempotency_key: a}, expect: pending}
        - {call: issue_refund, args: *large, approver: approves, expect: allow}
        - {call: issue_refund, args: *large, expect: repeat}

    - name: an unverified customer gets no refund
      user:
        id: support-rep
        scopes: [orders.read, refunds.write]
        claims: {identity_verified: false, customer_id: cus_100}
      steps:
        - {call: issue_refund, args: *large, expect: refuse, rule: HELP_VERIFIED_CUSTOMERS}

    - name: the agent must have read the order, and the gateway reads it again when that is old
      user: *verified
      steps:
        - {call: issue_refund, args: *large, expect: refuse, code: not_read}
        - *lookup
        - *check
        - call: issue_refund
          args: *large
          after: 11m
          lookups:
            - {call: check_eligibility, args: {order_id: ord_chair}, result: {customer_id: cus_100, eligible: false}}
          expect: refuse
          rule: RETURN_ELIGIBLE

    - name: another customer's order is not shown
      user: *verified
      steps:
        - {call: check_eligibility, args: {order_id: ord_mirror}, result: {customer_id: cus_200}, expect: withhold, rule: OWN_ORDERS}

    - name: a final sale is not refunded
      user: *verified
      steps:
        - *lookup
        - {call: check_eligibility, args: {order_id: ord_chair}, result: {customer_id: cus_100, eligible: false}, expect: allow}
        - {call: issue_refund, args: *large, expect: refuse, rule: RETURN_ELIGIBLE}

    - name: refunds stop at the price paid
      user: *verified
      steps:
        - call: lookup_order
          args: {order_id: ord_chair}
          result: {customer_id: cus_100, total_inr: 9000, refunded_inr: 5000, risk_score: 0}
          expect: allow
        - *check
        - {call: issue_refund, args: *large, expect: refuse, rule: NO_MORE_THAN_WAS_PAID}

    - name: a risky order goes to a person
      user: *verified
      steps:
        - call: lookup_order
          args: {order_id: ord_chair}
          result: {customer_id: cus_100, total_inr: 9000, refunded_inr: 0, risk_score: 93}
          expect: allow
        - *check
        - {call: issue_refund, args: *large, expect: escalate}
