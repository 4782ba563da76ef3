// Package authorize decides tool calls. Live calls, pack cases and replay all run it.
//
// It maps a call and the facts that a store holds to a decision and the changes
// that the store must make:
//
//	action := Prepare(pin, request)
//	facts := store.Load(action.Query())
//	decision, changes := action.Decide(ctx, facts)
//	// If the call is allowed, it is sent, and then:
//	observation := Examine(pin, DecisionPayload{request, facts, decision}, result, nil)
//	settlement, changes := observation.Settle(state)
//
// The types with JSON tags are stored in the ledger. Later releases must read
// them, so a field may be added but not renamed or given another meaning.
package authorize
