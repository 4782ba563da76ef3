package uplink

import (
	"net/http"
	"regexp"
	"strings"
)

var (
	traceparentPattern = regexp.MustCompile(`^00-[0-9a-f]{32}-[0-9a-f]{16}-[0-9a-f]{2}$`)
	tracestatePattern  = regexp.MustCompile(`^[ -~]{1,512}$`)
)

// Trace is a W3C trace context that is known to be well formed, or else empty.
type Trace struct{ parent, state string }

// ParseTrace drops what is not well formed, as the standard asks.
func ParseTrace(parent, state string) Trace {
	if !traceparentPattern.MatchString(parent) || strings.HasPrefix(parent, "00-"+strings.Repeat("0", 32)) {
		return Trace{}
	}
	if !tracestatePattern.MatchString(state) {
		state = ""
	}
	return Trace{parent, state}
}

// TraceOf reads the trace context of a request.
func TraceOf(header http.Header) Trace {
	return ParseTrace(header.Get("Traceparent"), header.Get("Tracestate"))
}

// ID returns the trace's id, or nothing.
func (t Trace) ID() string {
	if t.parent == "" {
		return ""
	}
	return t.parent[3:35]
}

// Inject sets the trace context of a request.
func (t Trace) Inject(header http.Header) {
	if t.parent != "" {
		header.Set("Traceparent", t.parent)
	}
	if t.state != "" {
		header.Set("Tracestate", t.state)
	}
}
