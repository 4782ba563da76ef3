# A pack of CEL rules. The agent may not call get_account: only the gateway reads it.
pack:
  id: shop
  version: 1.0.0
  identify:
    customer: {tools: [login], value: result.id}
  lookups:
    order: {tool: get_order, key: order, agentMustRead: true, returnedBy: [cancel]}
    account: {tool: get_account, key: id}
    product: {tool: get_product, key: sku, unchanged: true}
  variables:
    total: sum(order(args.order).skus.map(sku, product(sku).price))
  rules:
    - {name: always, tools: [login, get_product]}
    - {name: own-order, tools: [get_order], requireOfResult: result.customer == customer, message: The order must be the customer's.}
    - {name: open, tools: [pay, cancel], require: order(args.order).status == 'open', message: Only an open order can change.}
    - {name: balance, tools: [pay], require: account(customer).balance >= total, message: The balance must cover the order.}
    - {name: large, tools: [pay], require: total <= 100, message: A payment over 100 needs finance., otherwise: {approval: FINANCE}}
    - {name: two-notes, tools: [note], require: "size(calls.filter(c, c.tool == 'note' && c.outcome != 'not_applied')) < 2"}
  runs: {}
capabilities:
  - id: shop.login
    version: 1.0.0
    mcp: {tool: login}
    inputSchema: {type: object, properties: {email: {type: string}}}
    risk: &read {effect: none, authority: service, reversibility: read_only, interaction: api, data_scope: INTERNAL}
  - id: shop.get_order
    version: 1.0.0
    mcp: {tool: get_order}
    inputSchema: &order {type: object, required: [order], properties: {order: {type: string}, fields: {type: string}}}
    risk: *read
  - id: shop.get_account
    version: 1.0.0
    mcp: {tool: get_account}
    inputSchema: {type: object, required: [id], properties: {id: {type: string}}}
    outputSchema: {type: object, properties: {balance: {type: number}, seen: {type: number}}}
    risk: *read
  - id: shop.get_product
    version: 1.0.0
    mcp: {tool: get_product}
    inputSchema: {type: object, required: [sku], properties: {sku: {type: string}}}
    risk: *read
  - id: shop.pay
    version: 1.0.0
    mcp: {tool: pay}
    inputSchema: *order
    risk: &write {effect: external_state, authority: service, reversibility: irreversible, interaction: api, data_scope: CONFIDENTIAL}
  - id: shop.cancel
    version: 1.0.0
    mcp: {tool: cancel}
    inputSchema: *order
    risk: *write
  - id: shop.note
    version: 1.0.0
    mcp: {tool: note}
    inputSchema: {type: object, properties: {text: {type: string}}}
    risk: *write
