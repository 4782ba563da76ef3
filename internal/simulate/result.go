package simulate

import (
	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/authorize"
	"github.com/writ-dev/writ/internal/core/replay"
	"github.com/writ-dev/writ/internal/gateway/upstream"
	"github.com/writ-dev/writ/internal/transcript"
)

// failed reports whether a call has no result, or an error for one.
func (s *Simulator) failed(recorded *transcript.Result) bool {
	switch {
	case recorded == nil:
		return true
	case recorded.IsError != nil:
		return *recorded.IsError
	}
	return s.options.Errors != nil && s.options.Errors.MatchString(recorded.Text)
}

// result returns what a gateway would report of a recorded result.
func (s *Simulator) result(call authorize.Call, recorded *transcript.Result) spec.Result {
	if recorded == nil {
		return spec.Result{Delivery: spec.Lost}
	}
	result := replay.Answered(s.pin.Tool(call.Capability), s.failed(recorded))
	result.Value, result.Problem = upstream.TextValue(recorded.Text)
	result, err := s.redactor.Result(result)
	if err != nil {
		result.Problem = upstream.NotRedacted(err)
	}
	return result
}
