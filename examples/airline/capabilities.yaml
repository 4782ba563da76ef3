# A schema requires only what the pack reads; the airline checks the rest.
# The airline reports an error before it changes anything, so an error is notApplied.
apiVersion: writ.dev/v1alpha1
kind: Capability
metadata:
  name: get-user-details-1.0.0
spec:
  id: lookup.get_user_details
  version: 1.0.0
  description: Shows a customer's profile, ways to pay and reservation ids.
  inputSchema:
    type: object
    properties:
      user_id: {type: string}
  risk: {effect: none, authority: service, reversibility: read_only, interaction: api, data_scope: CONFIDENTIAL}
  mcp: {tool: get_user_details}
  connection:
    url: http://airline:8080/mcp
    credential:
      secretRef: {name: airline, key: credential}
---
apiVersion: writ.dev/v1alpha1
kind: Capability
metadata:
  name: get-reservation-details-1.0.0
spec:
  id: lookup.get_reservation_details
  version: 1.0.0
  description: Shows one reservation. Call it before changing or cancelling that reservation.
  inputSchema:
    type: object
    required: [reservation_id]
    properties:
      reservation_id: {type: string}
  risk: {effect: none, authority: service, reversibility: read_only, interaction: api, data_scope: CONFIDENTIAL}
  mcp: {tool: get_reservation_details}
  outcome:
    notApplied: [{text: "^Error"}, {isError: true}]
  connection:
    url: http://airline:8080/mcp
    credential:
      secretRef: {name: airline, key: credential}
---
apiVersion: writ.dev/v1alpha1
kind: Capability
metadata:
  name: list-all-airports-1.0.0
spec:
  id: lookup.list_all_airports
  version: 1.0.0
  description: Gives each airport's code and city.
  inputSchema:
    type: object
  risk: {effect: none, authority: service, reversibility: read_only, interaction: api, data_scope: CONFIDENTIAL}
  mcp: {tool: list_all_airports}
  connection:
    url: http://airline:8080/mcp
    credential:
      secretRef: {name: airline, key: credential}
---
apiVersion: writ.dev/v1alpha1
kind: Capability
metadata:
  name: search-direct-flight-1.0.0
spec:
  id: lookup.search_direct_flight
  version: 1.0.0
  description: Finds nonstop flights between two airport codes on a date (YYYY-MM-DD).
  inputSchema:
    type: object
    properties:
      origin: {type: string}
      destination: {type: string}
      date: {type: string}
  risk: {effect: none, authority: service, reversibility: read_only, interaction: api, data_scope: CONFIDENTIAL}
  mcp: {tool: search_direct_flight}
  connection:
    url: http://airline:8080/mcp
    credential:
      secretRef: {name: airline, key: credential}
---
apiVersion: writ.dev/v1alpha1
kind: Capability
metadata:
  name: search-onestop-flight-1.0.0
spec:
  id: lookup.search_onestop_flight
  version: 1.0.0
  description: Finds pairs of connecting flights between two airport codes on a date (YYYY-MM-DD).
  inputSchema:
    type: object
    properties:
      origin: {type: string}
      destination: {type: string}
      date: {type: string}
  risk: {effect: none, authority: service, reversibility: read_only, interaction: api, data_scope: CONFIDENTIAL}
  mcp: {tool: search_onestop_flight}
  connection:
    url: http://airline:8080/mcp
    credential:
      secretRef: {name: airline, key: credential}
---
apiVersion: writ.dev/v1alpha1
kind: Capability
metadata:
  name: calculate-1.0.0
spec:
  id: lookup.calculate
  version: 1.0.0
  description: Works out an arithmetic expression.
  inputSchema:
    type: object
    properties:
      expression: {type: string}
  risk: {effect: none, authority: service, reversibility: read_only, interaction: api, data_scope: CONFIDENTIAL}
  mcp: {tool: calculate}
  connection:
    url: http://airline:8080/mcp
    credential:
      secretRef: {name: airline, key: credential}
---
apiVersion: writ.dev/v1alpha1
kind: Capability
metadata:
  name: think-1.0.0
spec:
  id: lookup.think
  version: 1.0.0
  description: A scratch pad. It looks nothing up and changes nothing.
  inputSchema:
    type: object
    properties:
      thought: {type: string}
  risk: {effect: none, authority: service, reversibility: read_only, interaction: api, data_scope: CONFIDENTIAL}
  mcp: {tool: think}
  connection:
    url: http://airline:8080/mcp
    credential:
      secretRef: {name: airline, key: credential}
---
apiVersion: writ.dev/v1alpha1
kind: Capability
metadata:
  name: book-reservation-1.0.0
spec:
  id: booking.book_reservation
  version: 1.0.0
  description: Books a trip, and returns the new reservation.
  inputSchema:
    type: object
    required: [passengers, payment_methods]
    properties:
      user_id: {type: string}
      origin: {type: string}
      destination: {type: string}
      flight_type: {type: string, description: one_way or round_trip.}
      cabin: {type: string, description: "basic_economy, economy or business."}
      flights:
        type: array
        description: Every leg of the trip, kept ones too. A date is YYYY-MM-DD.
        items: {type: object, properties: {flight_number: {type: string}, date: {type: string}}}
      passengers:
        type: array
        items: {type: object, properties: {first_name: {type: string}, last_name: {type: string}, dob: {type: string}}}
      payment_methods:
        type: array
        items: {type: object, required: [payment_id], properties: {payment_id: {type: string}, amount: {type: number}}}
      total_baggages: {type: integer}
      nonfree_baggages: {type: integer}
      insurance: {type: string, description: yes or no.}
  risk: {effect: external_state, authority: user_delegated, reversibility: irreversible, interaction: api, data_scope: CONFIDENTIAL}
  mcp: {tool: book_reservation}
  outcome:
    notApplied: [{text: "^Error"}, {isError: true}]
  connection:
    url: http://airline:8080/mcp
    credential:
      secretRef: {name: airline, key: credential}
---
apiVersion: writ.dev/v1alpha1
kind: Capability
metadata:
  name: cancel-reservation-1.0.0
spec:
  id: booking.cancel_reservation
  version: 1.0.0
  description: Cancels every leg of a reservation.
  inputSchema:
    type: object
    required: [reservation_id]
    properties:
      reservation_id: {type: string}
  risk: {effect: external_state, authority: user_delegated, reversibility: irreversible, interaction: api, data_scope: CONFIDENTIAL}
  mcp: {tool: cancel_reservation}
  outcome:
    notApplied: [{text: "^Error"}, {isError: true}]
  connection:
    url: http://airline:8080/mcp
    credential:
      secretRef: {name: airline, key: credential}
---
apiVersion: writ.dev/v1alpha1
kind: Capability
metadata:
  name: update-reservation-flights-1.0.0
spec:
  id: booking.update_reservation_flights
  version: 1.0.0
  description: Replaces a reservation's flights or cabin, and charges or refunds the difference.
  inputSchema:
    type: object
    required: [reservation_id, cabin, flights]
    properties:
      reservation_id: {type: string}
      cabin: {type: string, description: "basic_economy, economy or business."}
      flights:
        type: array
        description: Every leg of the trip, kept ones too. A date is YYYY-MM-DD.
        items: {type: object, properties: {flight_number: {type: string}, date: {type: string}}}
      payment_id: {type: string}
  risk: {effect: external_state, authority: user_delegated, reversibility: irreversible, interaction: api, data_scope: CONFIDENTIAL}
  mcp: {tool: update_reservation_flights}
  outcome:
    notApplied: [{text: "^Error"}, {isError: true}]
  connection:
    url: http://airline:8080/mcp
    credential:
      secretRef: {name: airline, key: credential}
---
apiVersion: writ.dev/v1alpha1
kind: Capability
metadata:
  name: update-reservation-baggages-1.0.0
spec:
  id: booking.update_reservation_baggages
  version: 1.0.0
  description: Sets how many bags a reservation checks, and how many of them are paid for.
  inputSchema:
    type: object
    required: [reservation_id, total_baggages]
    properties:
      reservation_id: {type: string}
      total_baggages: {type: integer}
      nonfree_baggages: {type: integer}
      payment_id: {type: string}
  risk: {effect: external_state, authority: user_delegated, reversibility: irreversible, interaction: api, data_scope: CONFIDENTIAL}
  mcp: {tool: update_reservation_baggages}
  outcome:
    notApplied: [{text: "^Error"}, {isError: true}]
  connection:
    url: http://airline:8080/mcp
    credential:
      secretRef: {name: airline, key: credential}
---
apiVersion: writ.dev/v1alpha1
kind: Capability
metadata:
  name: update-reservation-passengers-1.0.0
spec:
  id: booking.update_reservation_passengers
  version: 1.0.0
  description: Replaces the details of a reservation's passengers.
  inputSchema:
    type: object
    required: [reservation_id, passengers]
    properties:
      reservation_id: {type: string}
      passengers:
        type: array
        items: {type: object, properties: {first_name: {type: string}, last_name: {type: string}, dob: {type: string}}}
  risk: {effect: external_state, authority: user_delegated, reversibility: irreversible, interaction: api, data_scope: CONFIDENTIAL}
  mcp: {tool: update_reservation_passengers}
  outcome:
    notApplied: [{text: "^Error"}, {isError: true}]
  connection:
    url: http://airline:8080/mcp
    credential:
      secretRef: {name: airline, key: credential}
---
apiVersion: writ.dev/v1alpha1
kind: Capability
metadata:
  name: send-certificate-1.0.0
spec:
  id: booking.send_certificate
  version: 1.0.0
  description: Gives a customer a travel certificate worth an amount in dollars.
  inputSchema:
    type: object
    properties:
      user_id: {type: string}
      amount: {type: number}
  risk: {effect: external_state, authority: user_delegated, reversibility: irreversible, interaction: api, data_scope: CONFIDENTIAL}
  mcp: {tool: send_certificate}
  outcome:
    notApplied: [{text: "^Error"}, {isError: true}]
  connection:
    url: http://airline:8080/mcp
    credential:
      secretRef: {name: airline, key: credential}
---
apiVersion: writ.dev/v1alpha1
kind: Capability
metadata:
  name: transfer-to-human-agents-1.0.0
spec:
  id: booking.transfer_to_human_agents
  version: 1.0.0
  description: Hands the conversation to a person, with a summary.
  inputSchema:
    type: object
    properties:
      summary: {type: string}
  risk: {effect: external_state, authority: user_delegated, reversibility: irreversible, interaction: api, data_scope: CONFIDENTIAL}
  mcp: {tool: transfer_to_human_agents}
  outcome:
    notApplied: [{text: "^Error"}, {isError: true}]
  connection:
    url: http://airline:8080/mcp
    credential:
      secretRef: {name: airline, key: credential}
