package apiserver

import (
	"encoding/json"
	"regexp"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/uplink"
)

// remember leaves a fact about an invoice in review. Nothing may have been published before, since it changes the pack.
func (f *fixture) remember() {
	f.pack.Document = regexp.MustCompile(`"write_classes_allowed":\s*\[\]`).ReplaceAll(f.pack.Document, []byte(`"write_classes_allowed":["preference"]`))
	f.pack.Runs.Subjects = map[string]string{"invoice": "evidence.invoice"}
	f.pack.Memory = &spec.Memory{ReviewGate: "treasury", Predicates: []spec.Predicate{{Name: "terms", NotPersonal: true}}}
	a := f.agent("accounts", "payouts")
	a.lookUp("inv-0")
	proposal := uplink.Posted{Scope: uplink.Scope{RunID: a.run}, Body: json.RawMessage(`{"predicate":"terms","value":"private-value"}`)}
	must(f.runs.Remember(f.t.Context(), a.gateway, proposal))(f.t)
}
