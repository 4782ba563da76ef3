apiVersion: writ.dev/v1alpha1
kind: ContextPack
metadata: {name: shop-1.0.0}
spec:
  id: shop
  version: 1.0.0
  identify:
    customer: {tools: [log_in], value: result.customer}
  lookups:
    order: {tool: get_order, key: id}
  rules:
    - {name: always, tools: [log_in]}
    - {name: own-order, tools: [get_order], requireOfResult: result.customer == customer}
    - {name: pending, tools: [cancel], require: order(args.id).status == 'pending', message: It has shipped.}
    - {name: large, tools: [cancel], require: order(args.id).total <= 100, otherwise: {approval: finance}}
  runs: {approvalWait: 1ms}
  cases:
    - name: a large order waits
      steps:
        - {call: log_in, args: {id: asha}, result: {customer: asha}, expect: allow}
        - {call: get_order, args: {id: o1}, result: {customer: asha, status: pending, total: 500}, expect: allow}
        - {call: cancel, args: {id: o1}, expect: pending}
