package runs

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"time"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/authorize"
	"github.com/writ-dev/writ/internal/inflight"
	"github.com/writ-dev/writ/internal/uplink"
)

// The codes of work that would take more memory than one request may have.
const (
	CodeRequestTooLarge  = "request_too_large"
	CodeEvidenceTooLarge = "evidence_too_large"
)

// transferTimeout bounds the transfer of a large message, since other namespaces may be waiting for its memory.
const transferTimeout = 20 * time.Second

// carriesResult reports whether a verb reports on a call that was sent.
func carriesResult(verb string) bool { return verb == uplink.VerbSettle || verb == uplink.VerbReport }

// readRequest waits for a request's memory, and only then has its body sent.
func (s *Service) readRequest(ctx context.Context, w http.ResponseWriter, r *http.Request, verb string, into any) error {
	// An agent's request grows a little in its envelope, and by escaping.
	limit := int64(6*uplink.MaxRequestBytes + 1<<20)
	if carriesResult(verb) {
		limit = uplink.MaxMessageBytes
	}
	lease, length := inflight.From(ctx), r.ContentLength
	if length < 0 || length > limit {
		return invalid("The %s request must declare its length, which may be at most %d bytes.", verb, limit)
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
		return failure(http.StatusServiceUnavailable, uplink.CodeUnavailable, repeatLater, "The %s request was cut off: %v.", verb, err)
	}
	if !carriesResult(verb) {
		cost := authorize.ArgumentsCost(body)
		if !s.fits(length, cost) {
			return failure(http.StatusRequestEntityTooLarge, CodeRequestTooLarge, "Send fewer values at a time.",
				"The request holds too many values to be checked within the manager's memory limit.")
		}
		if err := lease.Grow(ctx, cost); err != nil {
			return err
		}
	}
	if err := json.Unmarshal(body, into); err != nil {
		return invalid("The %s request cannot be read: %v.", verb, err)
	}
	return nil
}

// fits reports whether one request may hold a text and what is decoded from it. The text's later copies are made once that is freed.
func (s *Service) fits(text, decoded int64) bool {
	return max(text*inflight.TextCost, text*inflight.TextCost/2+decoded) <= s.ledger.Memory().MaxRequest()
}

// shed turns a wait for memory that failed into a refusal. A gateway keeps a result, and sends it until it is taken.
func shed(verb string, err error) error {
	const message = "The namespace has too many large requests or results in flight."
	switch {
	case !errors.Is(err, inflight.ErrOverloaded):
		return err
	case carriesResult(verb):
		return failure(http.StatusServiceUnavailable, uplink.CodeUnavailable, repeatLater, message)
	}
	return failure(http.StatusTooManyRequests, CodeOverloaded, "This is not a denial, and nothing was sent. Wait a few seconds, and call again.", message)
}

// reserveResult takes the memory to examine a result. One that could never have it loses its body, so its call still settles.
func (s *Service) reserveResult(ctx context.Context, account *CallDetails, result *spec.Result, resolved bool) error {
	pin, err := s.ledger.Pin(ctx, account.Tenant, account.Run.Pin)
	if err != nil {
		return err
	}
	cost := authorize.ResultCost(pin.Tool(account.Decided.Request.Call.Capability), result.Value, resolved)
	if !s.fits(int64(len(result.Value)+len(result.Content)), cost) {
		*result = authorize.Oversized(*result)
		return nil
	}
	return inflight.From(ctx).TryGrow(cost)
}

func evidenceTooLarge() error {
	return failure(http.StatusRequestEntityTooLarge, CodeEvidenceTooLarge, "Read the evidence again in a new run, and ask for less of it.",
		"The results that this request rests on are together too large for the manager's memory limit.")
}

// reserveEvidence takes the memory to decide on evidence.
func (a *attempt) reserveEvidence(ctx context.Context, evidence []authorize.Evidence) error {
	cost := authorize.EvidenceCost(a.pin.Pack, evidence)
	if !a.fits(0, cost) {
		return evidenceTooLarge()
	}
	return inflight.From(ctx).TryGrow(cost)
}

// limitEvidence stops the loading of results as evidence once they are together more than a request may hold.
func (s *Service) limitEvidence(payload func(int64, any) error) func(int64, any) error {
	var loaded int64
	return func(seq int64, into any) error {
		if err := payload(seq, into); err != nil {
			return err
		}
		if transcript, ok := into.(*authorize.SettlementPayload); ok {
			loaded += int64(len(transcript.Result.Value))
		}
		if !s.fits(loaded, 0) {
			return evidenceTooLarge()
		}
		return nil
	}
}
