apiVersion: writ.dev/v1alpha1
kind: ContextPack
metadata:
  name: airline-1.0.0
spec:
  document:
    contract_meta:
      contract_name: airline.desk
      contract_version: 1.0.0
      issuer: example-airline
      created_at: "2026-01-05T09:00:00Z"
      compatibility:
        requires: {runtime: ">=1.0.0"}
    pack_meta:
      pack_id: airline.desk
      pack_version: 1.0.0
      tenant: {tenant_id: example-airline, name: Example Airline}
      environment_defaults: {language: en, timezone: America/New_York, currency: USD, region: us}
      ttl_seconds: 3600
      data_classification: CONFIDENTIAL
    intelligence_refs:
      ontology: {namespace: airline, version: 1.0.0, entity_types: [Reservation], relationship_types: []}
      knowledge_graph: {snapshot_pin_rule: live}
      identity_layer:
        ceid_namespaces: [reservation]
    business_context:
      summary:
        what_we_do: Sell, change and cancel trips
        who_we_serve: [travellers]
        differentiators: []
      non_negotiables: [look at a reservation before touching it]
    policy_layer:
      policy_bundles:
        - bundle_id: DESK
          priority: 10
          policy_dsl:
            language: jsonlogic
            rules:
              - rule_id: SERVE_CUSTOMERS
                applies_to: {intent: airline.support}
                if: {"!!": [{var: request.context.local_time}]}
                then: {allow: true}
                rationale: The desk works once the token gives the time, without which no fare rule can be judged.
      guardrails: {must_refuse: [], must_escalate: [], redaction_rules: [credit_card]}
      approval_gates: []
    tooling_layer:
      adapter_registry:
        - adapter_id: lookup
          type: MCP
          endpoint_ref: airline
          approval_mode: read_only
          capabilities:
            - get_user_details
            - get_reservation_details
            - list_all_airports
            - search_direct_flight
            - search_onestop_flight
            - calculate
            - think
          capability_risks:
            get_user_details: &read {effect: none, authority: service, reversibility: read_only, interaction: api, data_scope: CONFIDENTIAL}
            get_reservation_details: *read
            list_all_airports: *read
            search_direct_flight: *read
            search_onestop_flight: *read
            calculate: *read
            think: *read
        - adapter_id: booking
          type: MCP
          endpoint_ref: airline
          approval_mode: destructive
          capabilities:
            - book_reservation
            - cancel_reservation
            - update_reservation_flights
            - update_reservation_baggages
            - update_reservation_passengers
            - send_certificate
            - transfer_to_human_agents
          capability_risks:
            book_reservation: &write {effect: external_state, authority: user_delegated, reversibility: irreversible, interaction: api, data_scope: CONFIDENTIAL}
            cancel_reservation: *write
            update_reservation_flights: *write
            update_reservation_baggages: *write
            update_reservation_passengers: *write
            send_certificate: *write
            transfer_to_human_agents: *write
      permissions:
        - {permission_id: MAY_GET_USER_DETAILS, adapter_id: lookup, capability: get_user_details, allow: true}
        - {permission_id: MAY_GET_RESERVATION_DETAILS, adapter_id: lookup, capability: get_reservation_details, allow: true}
        - {permission_id: MAY_LIST_ALL_AIRPORTS, adapter_id: lookup, capability: list_all_airports, allow: true}
        - {permission_id: MAY_SEARCH_DIRECT_FLIGHT, adapter_id: lookup, capability: search_direct_flight, allow: true}
        - {permission_id: MAY_SEARCH_ONESTOP_FLIGHT, adapter_id: lookup, capability: search_onestop_flight, allow: true}
        - {permission_id: MAY_CALCULATE, adapter_id: lookup, capability: calculate, allow: true}
        - {permission_id: MAY_THINK, adapter_id: lookup, capability: think, allow: true}
        - {permission_id: MAY_BOOK_RESERVATION, adapter_id: booking, capability: book_reservation, allow: true}
        - {permission_id: MAY_CANCEL_RESERVATION, adapter_id: booking, capability: cancel_reservation, allow: true}
        - {permission_id: MAY_UPDATE_RESERVATION_FLIGHTS, adapter_id: booking, capability: update_reservation_flights, allow: true}
        - {permission_id: MAY_UPDATE_RESERVATION_BAGGAGES, adapter_id: booking, capability: update_reservation_baggages, allow: true}
        - {permission_id: MAY_UPDATE_RESERVATION_PASSENGERS, adapter_id: booking, capability: update_reservation_passengers, allow: true}
        - {permission_id: MAY_SEND_CERTIFICATE, adapter_id: booking, capability: send_certificate, allow: true}
        - {permission_id: MAY_TRANSFER_TO_HUMAN_AGENTS, adapter_id: booking, capability: transfer_to_human_agents, allow: true}
    decision_layer:
      decision_specs:
        - {decision_key: reservation.book, version: 1.0.0, required_evidence: [], allowed_outcomes: [done, declined], approval_mode: destructive}
        - {decision_key: reservation.change, version: 1.0.0, required_evidence: [reservation], allowed_outcomes: [done, declined], approval_mode: destructive}
        - {decision_key: reservation.cancel, version: 1.0.0, required_evidence: [reservation], allowed_outcomes: [done, declined], approval_mode: destructive}
        - {decision_key: customer.assist, version: 1.0.0, required_evidence: [], allowed_outcomes: [done, declined], approval_mode: destructive}
    memory_layer:
      memory_policy:
        tier_ttls: {working: 1h, episodic: 7d, semantic: 90d, durable: 730d}
        write_classes_allowed: []
        consent_gating: {pii_write_back_allowed: false}
      promotion_thresholds: {auto_promote_confidence: 1}
    evaluation_layer:
      eval_targets: []
    tone_and_comms:
      voice_attributes: [brief]
      do: [say which fare rule stands in the way]
      dont: [promise a change before it is confirmed]

  # A lookup, a booking and each change all return the whole reservation, so each is
  # evidence for the next change. A call that fails leaves what was known.
  bindings:
    - capability: lookup.get_reservation_details
      subjects: &reservation {reservation: args.reservation_id}
      evidence: &shown [{name: reservation, maxAge: 1h, keepOnError: true}]
    - capability: booking.book_reservation
      subjects: {reservation: result.reservation_id}
      evidence: *shown
      decision: {key: reservation.book, allowed: done, refused: declined}
    - capability: booking.cancel_reservation
      subjects: *reservation
      evidence: *shown
      decision: {key: reservation.cancel, allowed: done, refused: declined}
    - capability: booking.update_reservation_flights
      subjects: *reservation
      evidence: *shown
      decision: &change {key: reservation.change, allowed: done, refused: declined}
    - capability: booking.update_reservation_baggages
      subjects: *reservation
      evidence: *shown
      decision: *change
    - capability: booking.update_reservation_passengers
      subjects: *reservation
      evidence: *shown
      decision: *change
    - capability: booking.send_certificate
      decision: &assist {key: customer.assist, allowed: done, refused: declined}
    - capability: booking.transfer_to_human_agents
      decision: *assist

  # The airline's clock, such as 2024-05-15T15:00:00. Recordings are set in the past, so
  # the token gives it; a live desk would read input.now.
  context:
    local_time: token

  runs:
    defaultIntent: airline.support
    budget: {toolCalls: 10000, wallClock: 1h}

  # Each else is reached only if the rule above it is kept, so a call gets the first rule
  # that it breaks. Without the reservation no rule about it fires, and the decision's
  # required_evidence refuses the call instead.
  rego:
    fares.rego: |
      package writ

      reservation := input.evidence.reservation

      deny contains booking if input.capability == "booking.book_reservation"

      deny contains cancellation if input.capability == "booking.cancel_reservation"

      deny contains flight_change if input.capability == "booking.update_reservation_flights"

      booking := {
        "rule": "MAX_PASSENGERS",
        "message": "one reservation holds five passengers at most.",
        "fix": "Book five or fewer on each reservation.",
      } if {
        count(input.args.passengers) > 5
      } else := {
        "rule": "PAYMENT_MIX",
        "message": "a booking takes at most one certificate, one credit card and three gift cards.",
        "fix": "Ask the customer which of them to use, and book again.",
      } if {
        some kind, most in {"certificate": 1, "credit_card": 1, "gift_card": 3}
        count([method | some method in input.args.payment_methods; startswith(method.payment_id, kind)]) > most
      }

      cancellation := {
        "rule": "ALREADY_FLOWN",
        "message": "part of the trip is in the past.",
        "fix": "Offer the customer a person, with transfer_to_human_agents.",
      } if {
        some flight in reservation.flights
        flight.date < substring(input.context.local_time, 0, 10)
      } else := {
        "rule": "NOT_CANCELLABLE",
        "message": "it was booked over 24 hours ago, is not in business class and is not insured.",
        "fix": "Tell the customer that this fare cannot be cancelled.",
      } if {
        reservation
        not cancellable
      }

      cancellable if reservation.cabin == "business"

      cancellable if reservation.insurance == "yes"

      cancellable if instant(input.context.local_time) - instant(reservation.created_at) <= time.parse_duration_ns("24h")

      instant(text) := time.parse_ns("2006-01-02T15:04:05", text)

      flight_change := {
        "rule": "BASIC_ECONOMY_FIXED",
        "message": "a basic economy reservation keeps its flights.",
        "fix": "Tell the customer that other flights need a higher cabin.",
      } if {
        reservation.cabin == "basic_economy"
        input.args.cabin == "basic_economy"
        legs(input.args.flights) != legs(reservation.flights)
      } else := {
        "rule": "NO_CERTIFICATE_FOR_CHANGES",
        "message": "a certificate cannot pay for a change of flights.",
        "fix": "Ask the customer for a credit card or a gift card, and call again with that payment_id.",
      } if {
        reservation
        startswith(input.args.payment_id, "certificate")
      }

      legs(flights) := {object.filter(flight, ["flight_number", "date"]) | some flight in flights}

      deny contains {
        "rule": "BAGS_ONLY_ADDED",
        "message": "checked bags cannot be taken off a reservation.",
        "fix": sprintf("Keep total_baggages at %v or more.", [reservation.total_baggages]),
      } if {
        input.capability == "booking.update_reservation_baggages"
        input.args.total_baggages < reservation.total_baggages
      }

      deny contains {
        "rule": "PASSENGER_COUNT_FIXED",
        "message": "a reservation keeps its number of passengers.",
        "fix": sprintf("List exactly %d, or tell the customer that it cannot be done.", [count(reservation.passengers)]),
      } if {
        input.capability == "booking.update_reservation_passengers"
        count(input.args.passengers) != count(reservation.passengers)
      }

  cases:
    - name: a booking has five passengers at most, and a limited mix of payments
      user: &customer {id: customer, claims: {local_time: "2024-05-15T15:00:00"}}
      steps:
        - call: booking.book_reservation
          args: {passengers: [{}, {}, {}, {}, {}, {}], payment_methods: &two [{payment_id: certificate_1}, {payment_id: certificate_2}]}
          expect: refuse
          rule: MAX_PASSENGERS
        - {call: booking.book_reservation, args: {passengers: [{}], payment_methods: *two}, expect: refuse, rule: PAYMENT_MIX}
        - call: booking.book_reservation
          args: {passengers: [{}], payment_methods: [{payment_id: credit_card_1}, {payment_id: credit_card_2}]}
          expect: refuse
          rule: PAYMENT_MIX
        - call: booking.book_reservation
          args:
            passengers: [{}]
            payment_methods: [{payment_id: gift_card_1}, {payment_id: gift_card_2}, {payment_id: gift_card_3}, {payment_id: gift_card_4}]
          expect: refuse
          rule: PAYMENT_MIX
        - call: booking.book_reservation
          args:
            passengers: [{}, {}, {}, {}, {}]
            payment_methods:
              [{payment_id: certificate_1}, {payment_id: credit_card_1}, {payment_id: gift_card_1}, {payment_id: gift_card_2}, {payment_id: gift_card_3}]
          expect: allow

    - name: a reservation must have been seen, and another one does not count
      user: *customer
      steps:
        - {call: booking.cancel_reservation, args: {reservation_id: AAA111}, expect: refuse, code: evidence_missing}
        - &look
          call: lookup.get_reservation_details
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
        - call: booking.update_reservation_flights
          args: {reservation_id: BBB222, cabin: economy, flights: *legs, payment_id: certificate_1}
          expect: refuse
          code: evidence_subject_mismatch

    - name: a booking can be cancelled for 24 hours, to the second
      user: *customer
      steps:
        - {<<: *look, result: {<<: *basic, created_at: "2024-05-14T14:59:59"}}
        - {call: booking.cancel_reservation, args: {reservation_id: AAA111}, expect: refuse, rule: NOT_CANCELLABLE}
        - {<<: *look, result: {<<: *basic, created_at: "2024-05-14T15:00:00"}}
        - &cancel {call: booking.cancel_reservation, args: {reservation_id: AAA111}, expect: allow}

    - name: insurance lets a trip be cancelled, unless it has begun
      user: *customer
      steps:
        - {<<: *look, result: {<<: *basic, flights: [{flight_number: EX1, date: "2024-05-14"}]}}
        - {<<: *cancel, expect: refuse, rule: ALREADY_FLOWN}
        - {<<: *look, result: {<<: *basic, insurance: "yes"}}
        - *cancel

    - name: the result of an upgrade is evidence for a cancellation
      user: *customer
      steps:
        - *look
        - call: booking.update_reservation_flights
          args: {reservation_id: AAA111, cabin: business, flights: *legs, payment_id: credit_card_1}
          result: {<<: *basic, cabin: business}
          expect: allow
        - *cancel

    - name: the result of a booking is evidence for a cancellation
      user: *customer
      steps:
        - call: booking.book_reservation
          args: {passengers: [{}], payment_methods: []}
          result: {<<: *basic, created_at: "2024-05-15T15:00:00"}
          expect: allow
        - *cancel

    - name: basic economy keeps its flights, and a certificate pays for no change
      user: *customer
      steps:
        - *look
        - call: booking.update_reservation_flights
          args: &other {reservation_id: AAA111, cabin: basic_economy, flights: [{flight_number: EX1, date: "2024-05-16"}], payment_id: certificate_1}
          expect: refuse
          rule: BASIC_ECONOMY_FIXED
        - {call: booking.update_reservation_flights, args: {<<: *other, cabin: economy}, expect: refuse, rule: NO_CERTIFICATE_FOR_CHANGES}
        - {call: booking.update_reservation_flights, args: {<<: *other, flights: *legs, payment_id: gift_card_1}, expect: allow}

    - name: bags are only added, and passengers only replaced
      user: *customer
      steps:
        - *look
        - {call: booking.update_reservation_baggages, args: {reservation_id: AAA111, total_baggages: 1}, expect: refuse, rule: BAGS_ONLY_ADDED}
        - {call: booking.update_reservation_baggages, args: {reservation_id: AAA111, total_baggages: 2}, result: *basic, expect: allow}
        - {call: booking.update_reservation_passengers, args: {reservation_id: AAA111, passengers: [{}]}, expect: refuse, rule: PASSENGER_COUNT_FIXED}
        - {call: booking.update_reservation_passengers, args: {reservation_id: AAA111, passengers: [{}, {}]}, expect: allow}

    - name: without the time nothing is allowed
      user: {id: customer}
      steps:
        - {<<: *look, expect: refuse, code: no_allowing_rule}
