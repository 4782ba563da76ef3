package authorize

import (
	"bytes"
	"encoding/json"
	"maps"
	"slices"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/canon"
	"github.com/writ-dev/writ/internal/core/compile"
	"github.com/writ-dev/writ/internal/core/contract"
	"github.com/writ-dev/writ/internal/core/model"
	"github.com/writ-dev/writ/internal/core/pack"
)

// gather builds what the rules see, taking each context key from its one source.
func (j *judge) gather() *finding {
	if found := j.selectEvidence(); found != nil {
		return found
	}
	j.context = runContext(j.pack, j.User, j.Opening)
	maps.Copy(j.context, j.bound)
	for key, source := range j.pack.Sources {
		if source.Kind == pack.FromEvidence {
			if value, _ := canon.Get(j.evidence[source.Name].value, source.Fields); value != nil {
				j.context[key] = value
			}
		}
	}
	for _, key := range slices.Sorted(maps.Keys(j.context)) {
		value, source := j.context[key], j.pack.Sources[key].Kind
		j.decision.Context = append(j.decision.Context, ContextValue{Key: key, Value: mustJSON(value), Source: source})
		if want := j.pack.Types[key]; !fits(value, want) {
			return find(spec.Fail, CodeContextMistyped, key, "The rules need %s to be %s, and the %s gives something else.", key, want, source).
				fix("Nothing was sent. Tell the pack's owner.")
		}
	}
	j.noteIgnored()
	var err error
	if j.data, err = compile.RuleData(j.Run.Intent, invokeRequest(j.Run, j.Opening, j.context), RunContext(j.Run, j.User, j.Progress, j.Now)); err != nil {
		return policyError("", err)
	}
	return nil
}

// runContext returns the keys that do not depend on a call: those from the token and the caller.
func runContext(p *pack.Pack, user *spec.User, opening *Opening) map[string]any {
	context := map[string]any{}
	for key, source := range p.Sources {
		var raw json.RawMessage
		switch {
		case source.Kind == pack.FromCaller:
			raw = opening.Stated[key]
		case source.Kind == pack.FromToken && user != nil:
			raw = user.Claims[source.Name]
		}
		if value, _ := canon.Decode(raw); value != nil {
			context[key] = value
		}
	}
	return context
}

func (j *judge) noteIgnored() {
	for _, key := range slices.Sorted(maps.Keys(j.pack.Sources)) {
		stated, isStated := j.Opening.Stated[key]
		_, applies := j.context[key]
		if !isStated || (j.pack.Bound(key) && !applies) {
			continue
		}
		if encoded, _ := canon.Marshal(stated); !bytes.Equal(encoded, mustJSON(j.context[key])) {
			j.decision.Ignored = append(j.decision.Ignored, key)
		}
	}
}

// invokeRequest returns the run's InvokeRequest, with a context that can be believed.
func invokeRequest(r *model.Run, opening *Opening, context map[string]any) contract.InvokeRequest {
	return contract.InvokeRequest{
		RequestID: r.RequestID, SessionID: r.SessionID, TenantID: r.Owner.Namespace, ContextPackRefs: []string{r.Pack},
		Input: contract.Input{Intent: r.Intent, Message: opening.Message, Channel: r.Channel, Locale: r.Locale, Context: mustJSON(context)},
	}
}
