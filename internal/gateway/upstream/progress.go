package upstream

import (
	"encoding/json"
	"sync"

	"github.com/writ-dev/writ/internal/gateway/mcpwire"
)

// Progress is a tool's progress notification. Its message is left out, because that is neither redacted nor recorded.
type Progress struct {
	Progress json.Number `json:"progress"`
	Total    json.Number `json:"total,omitempty"`
}

// progressRouter passes progress to the calls of a session. A server may send it on the call's stream or on the session's.
type progressRouter struct {
	mutex   sync.Mutex
	byToken map[string]func(Progress)
}

// add calls receive for a token's progress, and never after remove has returned.
func (r *progressRouter) add(token json.RawMessage, receive func(Progress)) (remove func()) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if r.byToken == nil {
		r.byToken = map[string]func(Progress){}
	}
	r.byToken[string(token)] = receive
	return func() {
		r.mutex.Lock()
		defer r.mutex.Unlock()
		delete(r.byToken, string(token))
	}
}

func (r *progressRouter) notify(message mcpwire.Message) {
	var params mcpwire.Params
	if mcpwire.Decode(message.Params, &params) != nil || number(params.Progress) == "" {
		return
	}
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if receive := r.byToken[plainID(params.ProgressToken)]; receive != nil {
		receive(Progress{Progress: number(params.Progress), Total: number(params.Total)})
	}
}

// number returns the value if it is a number no longer than a float64, and otherwise the empty string.
func number(value json.RawMessage) json.Number {
	if !mcpwire.IsNumber(value) || len(value) > 32 {
		return ""
	}
	return json.Number(value)
}
