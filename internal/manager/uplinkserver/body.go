package uplinkserver

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"strconv"
	"time"

	jsonv1 "github.com/go-json-experiment/json/v1"

	"github.com/writ-dev/writ/internal/core/authorize"
	"github.com/writ-dev/writ/internal/core/model"
	"github.com/writ-dev/writ/internal/gateway/mcpwire"
	"github.com/writ-dev/writ/internal/inflight"
	"github.com/writ-dev/writ/internal/manager/quota"
	"github.com/writ-dev/writ/internal/uplink"
)

// CodeRequestTooLarge refuses a request that would take more memory than one may have.
const CodeRequestTooLarge = "request_too_large"

// transferTimeout bounds the transfer of a large message, since other namespaces may be waiting for its memory.
const transferTimeout = 20 * time.Second

// carriesResult reports whether a verb reports on a call that was sent.
func carriesResult(verb string) bool { return verb == uplink.VerbSettle || verb == uplink.VerbReport }

// read reserves the memory for a request before it reads the body.
func (s *Server) read(ctx context.Context, w http.ResponseWriter, r *http.Request, verb string, into any) error {
	// An agent's request grows a little in its envelope, and by escaping.
	limit := int64(6*uplink.MaxRequestBytes + 1<<20)
	if carriesResult(verb) {
		limit = uplink.MaxMessageBytes
	}
	lease, length := inflight.From(ctx), r.ContentLength
	if length < 0 || length > limit {
		return model.Invalidf("The %s request must declare its length, which may be at most %d bytes.", verb, limit)
	}
	if err := lease.Grow(ctx, length*inflight.TextCost); err != nil {
		return err
	}
	if length > inflight.SmallText || lease.Exclusive() {
		control := http.NewResponseController(w)
		_ = control.SetReadDeadline(time.Now().Add(transferTimeout))
		defer func() { _ = control.SetReadDeadline(time.Time{}) }()
	}
	body := make([]byte, length)
	if _, err := io.ReadFull(r.Body, body); err != nil {
		return model.Errorf(model.Unavailable, model.CodeUnavailable, "The %s request was cut off: %v.", verb, err).WithFix(repeatLater)
	}
	if !carriesResult(verb) {
		cost := authorize.ArgumentsCost(body)
		if !s.services.Limiter.Fits(length, cost) {
			return model.Errorf(model.TooLarge, CodeRequestTooLarge,
				"The request holds too many values to be checked within the manager's memory limit.").
				WithFix("Send fewer values at a time.")
		}
		if err := lease.Grow(ctx, cost); err != nil {
			return err
		}
	}
	unmarshal := json.Unmarshal
	if carriesResult(verb) {
		// This is several times faster over a large raw value, but does not know json.Number, which a report has none of.
		unmarshal = jsonv1.Unmarshal
	}
	if err := unmarshal(body, into); err != nil {
		return model.Invalidf("The %s request cannot be read: %v.", verb, err)
	}
	return nil
}

// overloaded refuses a request that waited too long for memory. A gateway keeps a result, and sends it until it is taken.
func overloaded(verb string) error {
	const message = "The namespace has too many large requests or results in flight."
	if carriesResult(verb) {
		return model.Errorf(model.Unavailable, model.CodeUnavailable, message).WithFix(repeatLater)
	}
	return model.Errorf(model.Overloaded, quota.CodeOverloaded, message).
		WithFix("This is not a denial, and nothing was sent. Wait a few seconds, and call again.")
}

func write(ctx context.Context, w http.ResponseWriter, status int, reply any) {
	body, err := mcpwire.Encode(reply)
	lease := inflight.From(ctx)
	if err == nil && len(body) > inflight.SmallText {
		err = lease.Grow(ctx, int64(len(body)))
	}
	if err != nil {
		// A gateway that misses a reply asks again.
		panic(http.ErrAbortHandler)
	}
	if len(body) > inflight.SmallText || lease.Exclusive() {
		_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(transferTimeout))
	}
	w.Header().Set("Content-Type", "application/json")
	// The gateway takes the memory for a reply by its length.
	w.Header().Set("Content-Length", strconv.Itoa(len(body)))
	w.WriteHeader(status)
	_, _ = w.Write(body)
}
