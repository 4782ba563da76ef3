apiVersion: writ.dev/v1alpha1
kind: ContextPack
metadata: {name: airline-2.0.0}
spec:
  id: airline.desk
  version: 2.0.0
  lookups:
    reservation:
      tool: get_reservation_details
      key: reservation_id
      agentMustRead: true
      returnedBy: [book_reservation, cancel_reservation, update_reservation_*]
  variables:
    trip: reservation(args.reservation_id)
    old_legs: trip.flights.map(f, [f.flight_number, f.date])
    new_legs: args.flights.map(f, [f.flight_number, f.date])
    same_legs: new_legs.all(leg, leg in old_legs) && old_legs.all(leg, leg in new_legs)
    # The recordings are set in the past, so the token gives the airline's time. A live desk would use now.
    today: user.claims.local_time.split('T')[0]
    booked_for: timestamp(user.claims.local_time + 'Z') - timestamp(trip.created_at + 'Z')
  rules:
    - name: SERVE_CUSTOMERS
      tools: ["*"]
      require: has(user.claims.local_time)
      message: The user's token must have the claim local_time.
    - name: MAX_PASSENGERS
      tools: [book_reservation]
      require: size(args.passengers) <= 5
      message: One reservation holds five passengers at most.
    - name: PAYMENT_MIX
      tools: [book_reservation]
      require: >-
        {'certificate': 1, 'credit_card': 1, 'gift_card': 3}.all(kind, most,
          size(args.payment_methods.filter(method, method.payment_id.startsWith(kind))) <= most)
      message: A booking takes at most one certificate, one credit card and three gift cards. Ask the customer which to use.
    - name: READ_FIRST
      tools: [cancel_reservation, update_reservation_*]
      require: trip != null
      message: Look at a reservation before changing it.
    - name: ALREADY_FLOWN
      tools: [cancel_reservation]
      require: trip.flights.all(flight, flight.date >= today)
      message: A trip that has begun cannot be cancelled here. Offer the customer a person, with transfer_to_human_agents.
    - name: NOT_CANCELLABLE
      tools: [cancel_reservation]
      require: trip.cabin == 'business' || trip.insurance == 'yes' || booked_for <= duration('24h')
      message: Over 24 hours after booking, only a trip that is insured or in business class can be cancelled.
    - name: BASIC_ECONOMY_FIXED
      tools: [update_reservation_flights]
      require: trip.cabin != 'basic_economy' || args.cabin != 'basic_economy' || same_legs
      message: A basic economy reservation keeps its flights. Other flights need a higher cabin.
    - name: NO_CERTIFICATE_FOR_CHANGES
      tools: [update_reservation_flights]
      require: "!has(args.payment_id) || !args.payment_id.startsWith('certificate')"
      message: A certificate cannot pay for a change of flights. Ask the customer for a credit card or a gift card.
    - name: BAGS_ONLY_ADDED
      tools: [update_reservation_baggages]
      require: args.total_baggages >= trip.total_baggages
      message: Checked bags cannot be taken off a reservation.
    - name: PASSENGER_COUNT_FIXED
      tools: [update_reservation_passengers]
      require: size(args.passengers) == size(trip.passengers)
      message: A reservation keeps its number of passengers.
  redactions: [{name: credit_card, detector: credit_card}]
  runs:
    budget: {toolCalls: 10000, wallClock: 1h}

  cases:
    - name: a booking has five passengers at most, and a limited mix of payments
      user: &customer {id: customer, claims: {local_time: "2024-05-15T15:00:00"}}
      steps:
        - call: book_reservation
          args: {passengers: [{}, {}, {}, {}, {}, {}], payment_methods: &two [{payment_id: certificate_1}, {payment_id: certificate_2}]}
          expect: refuse
          rule: MAX_PASSENGERS
        - {call: book_reservation, args: {passengers: [{}], payment_methods: *two}, expect: refuse, rule: PAYMENT_MIX}
        - call: book_reservation
          args: {passengers: [{}], payment_methods: [{payment_id: credit_card_1}, {payment_id: credit_card_2}]}
          expect: refuse
          rule: PAYMENT_MIX
        - call: book_reservation
          args:
            passengers: [{}]
            payment_methods: [{payment_id: gift_card_1}, {payment_id: gift_card_2}, {payment_id: gift_card_3}, {payment_id: gift_card_4}]
          expect: refuse
          rule: PAYMENT_MIX
        - call: book_reservation
          args:
            passengers: [{}, {}, {}, {}, {}]
            payment_methods:
              [{payment_id: certificate_1}, {payment_id: credit_card_1}, {payment_id: gift_card_1}, {payment_id: gift_card_2}, {payment_id: gift_card_3}]
          expect: allow

    - name: a reservation must have been seen, and another one does not count
      user: *customer
      steps:
        - {call: cancel_reservation, args: {reservation_id: AAA111}, expect: refuse, code: not_read}
        - &look
          call: get_reservation_details
          args: {reservation_id: AAA111}
          result: &basic
            reservation_id: AAA111
            cabin: basic_economy
            insurance: "no"
            created_at: "2024-05-01T09:00:00"
            flights: &legs [{flight_number: EX1, date: "2024-05-15"}, {flight_number: EX2, date: "2024-05-20"}]
            passengers: [{}, {}]
            total_baggages: 2
          expect: allow
        - call: update_reservation_flights
          args: {reservation_id: BBB222, cabin: economy, flights: *legs, payment_id: certificate_1}
          expect: refuse
          code: not_read

    - name: a booking can be cancelled for 24 hours, to the second
      user: *customer
      steps:
        - {<<: *look, result: {<<: *basic, created_at: "2024-05-14T14:59:59"}}
        - {call: cancel_reservation, args: {reservation_id: AAA111}, expect: refuse, rule: NOT_CANCELLABLE}
        - {<<: *look, result: {<<: *basic, created_at: "2024-05-14T15:00:00"}}
        - &cancel {call: cancel_reservation, args: {reservation_id: AAA111}, expect: allow}

    - name: insurance lets a trip be cancelled, unless it has begun
      user: *customer
      steps:
        - {<<: *look, result: {<<: *basic, flights: [{flight_number: EX1, date: "2024-05-14"}]}}
        - {<<: *cancel, expect: refuse, rule: ALREADY_FLOWN}
        - {<<: *look, result: {<<: *basic, insurance: "yes"}}
        - *cancel

    - name: the result of an upgrade counts as a read
      user: *customer
      steps:
        - *look
        - call: update_reservation_flights
          args: {reservation_id: AAA111, cabin: business, flights: *legs, payment_id: credit_card_1}
          result: {<<: *basic, cabin: business}
          expect: allow
        - *cancel

    - name: the result of a booking counts as a read
      user: *customer
      steps:
        - call: book_reservation
          args: {passengers: [{}], payment_methods: []}
          result: {<<: *basic, created_at: "2024-05-15T15:00:00"}
          expect: allow
        - *cancel

    - name: basic economy keeps its flights, and a certificate pays for no change
      user: *customer
      steps:
        - *look
        - call: update_reservation_flights
          args: &other {reservation_id: AAA111, cabin: basic_economy, flights: [{flight_number: EX1, date: "2024-05-16"}], payment_id: certificate_1}
          expect: refuse
          rule: BASIC_ECONOMY_FIXED
        - {call: update_reservation_flights, args: {<<: *other, cabin: economy}, expect: refuse, rule: NO_CERTIFICATE_FOR_CHANGES}
        - {call: update_reservation_flights, args: {<<: *other, flights: *legs, payment_id: gift_card_1}, expect: allow}

    - name: bags are only added, and passengers only replaced
      user: *customer
      steps:
        - *look
        - {call: update_reservation_baggages, args: {reservation_id: AAA111, total_baggages: 1}, expect: refuse, rule: BAGS_ONLY_ADDED}
        - {call: update_reservation_baggages, args: {reservation_id: AAA111, total_baggages: 2}, result: *basic, expect: allow}
        - {call: update_reservation_passengers, args: {reservation_id: AAA111, passengers: [{}]}, expect: refuse, rule: PASSENGER_COUNT_FIXED}
        - {call: update_reservation_passengers, args: {reservation_id: AAA111, passengers: [{}, {}]}, expect: allow}

    - name: without the time nothing is allowed
      user: {id: customer}
      steps:
        - {<<: *look, expect: refuse, rule: SERVE_CUSTOMERS}
