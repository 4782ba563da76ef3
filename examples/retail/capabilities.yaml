# The tools of the retail domain of Sierra's τ-bench (MIT), with descriptions of our own.
# The shop reports an error before it changes anything, so an error is notApplied.
apiVersion: writ.dev/v1alpha1
kind: Capability
metadata:
  name: find-user-id-by-email-1.0.0
spec:
  id: retail.find_user_id_by_email
  version: 1.0.0
  description: Logs a customer in by email address, and returns their id.
  inputSchema:
    type: object
    required: [email]
    properties:
      email: {type: string}
  risk: {effect: none, authority: service, reversibility: read_only, interaction: api, data_scope: CONFIDENTIAL}
  mcp: {tool: find_user_id_by_email}
  outcome:
    notApplied: [{text: "^Error"}, {isError: true}]
  connection: {url: "http://retail:8080/mcp"}
---
apiVersion: writ.dev/v1alpha1
kind: Capability
metadata:
  name: find-user-id-by-name-zip-1.0.0
spec:
  id: retail.find_user_id_by_name_zip
  version: 1.0.0
  description: Logs a customer in by name and zip code, and returns their id.
  inputSchema:
    type: object
    required: [first_name, last_name, zip]
    properties:
      first_name: {type: string}
      last_name: {type: string}
      zip: {type: string}
  risk: {effect: none, authority: service, reversibility: read_only, interaction: api, data_scope: CONFIDENTIAL}
  mcp: {tool: find_user_id_by_name_zip}
  outcome:
    notApplied: [{text: "^Error"}, {isError: true}]
  connection: {url: "http://retail:8080/mcp"}
---
apiVersion: writ.dev/v1alpha1
kind: Capability
metadata:
  name: get-user-details-1.0.0
spec:
  id: retail.get_user_details
  version: 1.0.0
  description: Shows a customer's address, ways to pay and order ids.
  inputSchema:
    type: object
    required: [user_id]
    properties:
      user_id: {type: string}
  risk: {effect: none, authority: service, reversibility: read_only, interaction: api, data_scope: CONFIDENTIAL}
  mcp: {tool: get_user_details}
  outcome:
    notApplied: [{text: "^Error"}, {isError: true}]
  connection: {url: "http://retail:8080/mcp"}
---
apiVersion: writ.dev/v1alpha1
kind: Capability
metadata:
  name: get-order-details-1.0.0
spec:
  id: retail.get_order_details
  version: 1.0.0
  description: Shows an order, with its status, items and payments. Call it before changing that order.
  inputSchema:
    type: object
    required: [order_id]
    properties:
      order_id: {type: string, description: "With its leading #."}
  risk: {effect: none, authority: service, reversibility: read_only, interaction: api, data_scope: CONFIDENTIAL}
  mcp: {tool: get_order_details}
  outcome:
    notApplied: [{text: "^Error"}, {isError: true}]
  connection: {url: "http://retail:8080/mcp"}
---
apiVersion: writ.dev/v1alpha1
kind: Capability
metadata:
  name: get-product-details-1.0.0
spec:
  id: retail.get_product_details
  version: 1.0.0
  description: Shows a product's variants, with the item id, price and availability of each.
  inputSchema:
    type: object
    required: [product_id]
    properties:
      product_id: {type: string, description: Not an item id.}
  risk: {effect: none, authority: service, reversibility: read_only, interaction: api, data_scope: INTERNAL}
  mcp: {tool: get_product_details}
  outcome:
    notApplied: [{text: "^Error"}, {isError: true}]
  connection: {url: "http://retail:8080/mcp"}
---
apiVersion: writ.dev/v1alpha1
kind: Capability
metadata:
  name: list-all-product-types-1.0.0
spec:
  id: retail.list_all_product_types
  version: 1.0.0
  description: Lists what the shop sells, with each product id.
  inputSchema:
    type: object
  risk: {effect: none, authority: service, reversibility: read_only, interaction: api, data_scope: INTERNAL}
  mcp: {tool: list_all_product_types}
  connection: {url: "http://retail:8080/mcp"}
---
apiVersion: writ.dev/v1alpha1
kind: Capability
metadata:
  name: calculate-1.0.0
spec:
  id: retail.calculate
  version: 1.0.0
  description: Works out an arithmetic expression.
  inputSchema:
    type: object
    required: [expression]
    properties:
      expression: {type: string}
  risk: {effect: none, authority: service, reversibility: read_only, interaction: api, data_scope: INTERNAL}
  mcp: {tool: calculate}
  connection: {url: "http://retail:8080/mcp"}
---
apiVersion: writ.dev/v1alpha1
kind: Capability
metadata:
  name: think-1.0.0
spec:
  id: retail.think
  version: 1.0.0
  description: Notes a thought, and changes nothing.
  inputSchema:
    type: object
    required: [thought]
    properties:
      thought: {type: string}
  risk: {effect: none, authority: service, reversibility: read_only, interaction: api, data_scope: INTERNAL}
  mcp: {tool: think}
  connection: {url: "http://retail:8080/mcp"}
---
apiVersion: writ.dev/v1alpha1
kind: Capability
metadata:
  name: cancel-pending-order-1.0.0
spec:
  id: retail.cancel_pending_order
  version: 1.0.0
  description: Cancels an order that is still pending, and refunds it.
  inputSchema:
    type: object
    required: [order_id, reason]
    properties:
      order_id: {type: string, description: "With its leading #."}
      reason: {type: string, enum: [no longer needed, ordered by mistake]}
  risk: {effect: external_state, authority: service, reversibility: irreversible, interaction: api, data_scope: CONFIDENTIAL}
  mcp: {tool: cancel_pending_order}
  outcome:
    notApplied: [{text: "^Error"}, {isError: true}]
  connection: {url: "http://retail:8080/mcp"}
---
apiVersion: writ.dev/v1alpha1
kind: Capability
metadata:
  name: modify-pending-order-address-1.0.0
spec:
  id: retail.modify_pending_order_address
  version: 1.0.0
  description: Sends a pending order to another address.
  inputSchema:
    type: object
    required: [order_id, address1, address2, city, state, country, zip]
    properties:
      order_id: {type: string, description: "With its leading #."}
      address1: {type: string}
      address2: {type: string, description: May be empty.}
      city: {type: string}
      state: {type: string}
      country: {type: string}
      zip: {type: string}
  risk: {effect: external_state, authority: service, reversibility: irreversible, interaction: api, data_scope: CONFIDENTIAL}
  mcp: {tool: modify_pending_order_address}
  idempotency: {repeats: Safe}
  outcome:
    notApplied: [{text: "^Error"}, {isError: true}]
  connection: {url: "http://retail:8080/mcp"}
---
apiVersion: writ.dev/v1alpha1
kind: Capability
metadata:
  name: modify-pending-order-items-1.0.0
spec:
  id: retail.modify_pending_order_items
  version: 1.0.0
  description: Swaps items of a pending order for other variants. Afterwards the order cannot be changed or cancelled.
  inputSchema:
    type: object
    required: [order_id, item_ids, new_item_ids, payment_method_id]
    properties:
      order_id: {type: string, description: "With its leading #."}
      item_ids: {type: array, items: {type: string}, description: One entry for each unit.}
      new_item_ids: {type: array, items: {type: string}, description: "What replaces each of item_ids, in the same order."}
      payment_method_id: {type: string, description: An id from the customer's profile.}
  risk: {effect: external_state, authority: service, reversibility: irreversible, interaction: api, data_scope: CONFIDENTIAL}
  mcp: {tool: modify_pending_order_items}
  outcome:
    notApplied: [{text: "^Error"}, {isError: true}]
  connection: {url: "http://retail:8080/mcp"}
---
apiVersion: writ.dev/v1alpha1
kind: Capability
metadata:
  name: modify-pending-order-payment-1.0.0
spec:
  id: retail.modify_pending_order_payment
  version: 1.0.0
  description: Pays for a pending order in another way, and refunds the first payment.
  inputSchema:
    type: object
    required: [order_id, payment_method_id]
    properties:
      order_id: {type: string, description: "With its leading #."}
      payment_method_id: {type: string, description: An id from the customer's profile.}
  risk: {effect: external_state, authority: service, reversibility: irreversible, interaction: api, data_scope: CONFIDENTIAL}
  mcp: {tool: modify_pending_order_payment}
  outcome:
    notApplied: [{text: "^Error"}, {isError: true}]
  connection: {url: "http://retail:8080/mcp"}
---
apiVersion: writ.dev/v1alpha1
kind: Capability
metadata:
  name: return-delivered-order-items-1.0.0
spec:
  id: retail.return_delivered_order_items
  version: 1.0.0
  description: Starts a return from a delivered order. An order gets one return or one exchange.
  inputSchema:
    type: object
    required: [order_id, item_ids, payment_method_id]
    properties:
      order_id: {type: string, description: "With its leading #."}
      item_ids: {type: array, items: {type: string}, description: One entry for each unit.}
      payment_method_id: {type: string, description: An id from the customer's profile.}
  risk: {effect: external_state, authority: service, reversibility: irreversible, interaction: api, data_scope: CONFIDENTIAL}
  mcp: {tool: return_delivered_order_items}
  outcome:
    notApplied: [{text: "^Error"}, {isError: true}]
  connection: {url: "http://retail:8080/mcp"}
---
apiVersion: writ.dev/v1alpha1
kind: Capability
metadata:
  name: exchange-delivered-order-items-1.0.0
spec:
  id: retail.exchange_delivered_order_items
  version: 1.0.0
  description: Swaps items of a delivered order for other variants. An order gets one return or one exchange.
  inputSchema:
    type: object
    required: [order_id, item_ids, new_item_ids, payment_method_id]
    properties:
      order_id: {type: string, description: "With its leading #."}
      item_ids: {type: array, items: {type: string}, description: One entry for each unit.}
      new_item_ids: {type: array, items: {type: string}, description: "What replaces each of item_ids, in the same order."}
      payment_method_id: {type: string, description: An id from the customer's profile.}
  risk: {effect: external_state, authority: service, reversibility: irreversible, interaction: api, data_scope: CONFIDENTIAL}
  mcp: {tool: exchange_delivered_order_items}
  outcome:
    notApplied: [{text: "^Error"}, {isError: true}]
  connection: {url: "http://retail:8080/mcp"}
---
apiVersion: writ.dev/v1alpha1
kind: Capability
metadata:
  name: modify-user-address-1.0.0
spec:
  id: retail.modify_user_address
  version: 1.0.0
  description: Replaces the address in a customer's profile.
  inputSchema:
    type: object
    required: [user_id, address1, address2, city, state, country, zip]
    properties:
      user_id: {type: string}
      address1: {type: string}
      address2: {type: string, description: May be empty.}
      city: {type: string}
      state: {type: string}
      country: {type: string}
      zip: {type: string}
  risk: {effect: external_state, authority: service, reversibility: irreversible, interaction: api, data_scope: CONFIDENTIAL}
  mcp: {tool: modify_user_address}
  idempotency: {repeats: Safe}
  outcome:
    notApplied: [{text: "^Error"}, {isError: true}]
  connection: {url: "http://retail:8080/mcp"}
---
apiVersion: writ.dev/v1alpha1
kind: Capability
metadata:
  name: transfer-to-human-agents-1.0.0
spec:
  id: retail.transfer_to_human_agents
  version: 1.0.0
  description: Hands the conversation to a person, with a summary.
  inputSchema:
    type: object
    required: [summary]
    properties:
      summary: {type: string}
  risk: {effect: external_state, authority: service, reversibility: irreversible, interaction: api, data_scope: CONFIDENTIAL}
  mcp: {tool: transfer_to_human_agents}
  idempotency: {repeats: Unchecked}
  outcome:
    notApplied: [{text: "^Error"}, {isError: true}]
  connection: {url: "http://retail:8080/mcp"}
