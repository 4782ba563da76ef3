apiVersion: writ.dev/v1alpha1
kind: ContextPack
metadata: {name: retail-1.0.0}
spec:
  id: retail
  version: 1.0.0
  identify:
    customer: {tools: [find_user_id_*], value: result}
  lookups:
    order: {tool: get_order_details, key: order_id, agentMustRead: true}
    profile: {tool: get_user_details, key: user_id}
    product: {tool: get_product_details, key: product_id, unchanged: true}
  variables:
    this_order: order(args.order_id)
    payment: this_order.payment_history[0]
    method: profile(customer).payment_methods[args.payment_method_id]
    old_items: args.item_ids.map(id, this_order.items.filter(item, item.item_id == id)[0])
    new_items: old_items.transformList(i, old, product(old.product_id).variants[args.new_item_ids[i]])
  rules:
    - {name: always, tools: [find_user_id_*, think, calculate, transfer_to_human_agents]}
    - {name: logged-in, tools: [get_product_details, list_all_product_types], require: customer != '', message: Log the customer in first.}
    - name: own-profile
      tools: [get_user_details, modify_user_address]
      require: args.user_id == customer
      message: Only the profile of the customer who logged in can be read or changed.
    - name: own-order
      tools: [get_order_details]
      requireOfResult: result.user_id == customer # Lookups must pass it too, so it also guards each change to an order.
      message: Only the orders of the customer who logged in can be read or changed.
    - name: pending
      tools: ["*_pending_*"]
      require: this_order.status == 'pending'
      message: An order can be changed or cancelled only while it is pending, and not once its items were changed.
    - name: delivered
      tools: ["*_delivered_*"]
      require: this_order.status == 'delivered'
      message: Only a delivered order can have a return or an exchange, and only one.
    - name: items-in-order
      tools: ["*_order_items"]
      require: args.item_ids.all(id, size(args.item_ids.filter(x, x == id)) <= size(this_order.items.filter(x, x.item_id == id)))
      message: List only items of this order, and none more often than it was ordered.
    - name: one-for-one
      tools: &swaps [modify_pending_order_items, exchange_delivered_order_items]
      require: size(args.new_item_ids) == size(args.item_ids) && args.item_ids.all(i, id, args.new_item_ids[i] != id)
      message: Give one new item for each old one, in the same order. No item can replace itself.
    - name: available-variant
      tools: *swaps
      require: old_items.all(i, old, product(old.product_id).variants[?args.new_item_ids[i]].?available.orValue(false))
      message: Each new item must be an available variant of the same product as the item that it replaces.
    - name: own-payment
      tools: ["*_order_items", "*_payment"]
      require: args.payment_method_id in profile(customer).payment_methods
      message: Use a payment method from the customer's profile.
    - name: refund-method
      tools: [return_*]
      require: args.payment_method_id == payment.payment_method_id || method.source == 'gift_card'
      message: A refund goes back to the method that paid, or to one of the customer's gift cards.
    - name: one-payment-change
      tools: ["*_payment"]
      require: size(this_order.payment_history) == 1 && args.payment_method_id != payment.payment_method_id
      message: An order's payment can be changed once, and only to another method.
    - name: covers-total
      tools: ["*_payment"]
      require: method.source != 'gift_card' || method.balance >= payment.amount
      message: The gift card's balance must cover the whole order.
    - name: covers-difference
      tools: *swaps
      require: method.source != 'gift_card' || method.balance >= sum(new_items.map(x, x.price)) - sum(old_items.map(x, x.price))
      message: The gift card's balance must cover the difference in price.

  cases:
    - name: a conversation is about the one customer who logged in
      steps:
        - {call: get_order_details, args: {order_id: "#1"}, expect: refuse, code: not_identified}
        - {call: list_all_product_types, expect: refuse, code: not_identified}
        - &login {call: find_user_id_by_email, args: {email: ada@example.com}, result: ada, expect: allow}
        - {call: find_user_id_by_email, args: {email: bob@example.com}, result: bob, expect: withhold}
        - {call: get_user_details, args: {user_id: bob}, expect: refuse, rule: own-profile}
        - {call: get_order_details, args: {order_id: "#2"}, result: {user_id: bob, status: pending}, expect: withhold, rule: own-order}
        - {call: cancel_pending_order, args: {order_id: "#2", reason: no longer needed}, expect: refuse}

    - name: the agent reads an order before it cancels it, and the gateway reads it again when that is old
      steps:
        - *login
        - &cancel {call: cancel_pending_order, args: {order_id: "#1", reason: ordered by mistake}, expect: refuse, code: not_read}
        - &read
          call: get_order_details
          args: {order_id: "#1"}
          result: &order
            user_id: ada
            status: pending
            items: [{item_id: small, product_id: lamp, price: 20.10}]
            payment_history: [{payment_method_id: card, amount: 20.10}]
          lookups:
            - call: get_user_details
              args: {user_id: ada}
              result:
                payment_methods: {card: {source: credit_card}, paypal: {source: paypal}, gift: {source: gift_card, balance: 10.20}}
            - call: get_product_details
              args: {product_id: lamp}
              result:
                variants:
                  medium: {available: true, price: 30.30}
                  large: {available: true, price: 30.31}
                  huge: {available: false, price: 50}
          expect: allow
        - <<: *cancel
          after: 5m
          lookups: [{call: get_order_details, args: {order_id: "#1"}, result: {<<: *order, status: processed}}]
          code: business_policy_denied
          rule: pending

    - name: an item is swapped for an available variant that the gift card covers, to the cent
      steps:
        - *login
        - *read
        - call: modify_pending_order_items
          args: &swap {order_id: "#1", item_ids: [small], new_item_ids: [large], payment_method_id: gift}
          expect: refuse
          rule: covers-difference
        - {call: modify_pending_order_items, args: {<<: *swap, item_ids: [small, small]}, expect: refuse, rule: items-in-order}
        - {call: modify_pending_order_items, args: {<<: *swap, new_item_ids: [small]}, expect: refuse, rule: one-for-one}
        - {call: modify_pending_order_items, args: {<<: *swap, new_item_ids: [huge]}, expect: refuse, rule: available-variant}
        - {call: modify_pending_order_items, args: {<<: *swap, new_item_ids: [sofa]}, expect: refuse, rule: available-variant}
        - {call: exchange_delivered_order_items, args: *swap, expect: refuse, rule: delivered}
        - {call: modify_pending_order_items, args: {<<: *swap, new_item_ids: [medium]}, expect: allow}

    - name: a payment moves to another of the customer's methods that covers it
      steps:
        - *login
        - *read
        - {call: modify_pending_order_payment, args: {order_id: "#1", payment_method_id: bobs}, expect: refuse, rule: own-payment}
        - {call: modify_pending_order_payment, args: {order_id: "#1", payment_method_id: card}, expect: refuse, rule: one-payment-change}
        - {call: modify_pending_order_payment, args: {order_id: "#1", payment_method_id: gift}, expect: refuse, rule: covers-total}
        - {call: modify_pending_order_payment, args: {order_id: "#1", payment_method_id: paypal}, expect: allow}

    - name: a refund goes to the method that paid, or to a gift card
      steps:
        - *login
        - {<<: *read, result: {<<: *order, status: delivered}}
        - call: return_delivered_order_items
          args: &return {order_id: "#1", item_ids: [small], payment_method_id: paypal}
          expect: refuse
          rule: refund-method
        - {call: return_delivered_order_items, args: {<<: *return, payment_method_id: gift}, expect: allow}
