package upstream

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"strings"
	"sync/atomic"
	"time"
	"unicode/utf8"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/canon"
	"github.com/writ-dev/writ/internal/gateway/mcpwire"
	"github.com/writ-dev/writ/internal/inflight"
	"github.com/writ-dev/writ/internal/version"
)

// MaxResultBytes bounds an answer, after any decompression.
const MaxResultBytes = 16 << 20

// The codes of a Result's Problem.
const (
	CodeUnavailable       = "upstream_unavailable"
	CodeTimeout           = "upstream_timeout"
	CodeRefused           = "upstream_refused"
	CodeArgumentsUnusable = "arguments_unusable"
	CodeResultTooLarge    = "result_too_large"
	CodeResultInvalid     = "result_invalid"
	CodeOverloaded        = "overloaded"
)

var errTooLarge = errors.New("the answer exceeds the limit of 16 MiB")

func problem(code, format string, args ...any) *spec.Reason {
	return &spec.Reason{Code: code, Message: fmt.Sprintf(format, args...)}
}

// NotSent is the result of a call that is proven not to have reached a tool.
func NotSent(code, format string, args ...any) spec.Result {
	return spec.Result{Delivery: spec.NotSent, Problem: problem(code, format, args...)}
}

// failed is the result of a request that got no whole answer.
func failed(delivery spec.Delivery, err error) spec.Result {
	if errors.Is(err, context.DeadlineExceeded) {
		return spec.Result{Delivery: delivery, Problem: problem(CodeTimeout, "The upstream did not answer within the Capability's timeout.")}
	}
	if errors.Is(err, inflight.ErrOverloaded) {
		return spec.Result{Delivery: delivery, Problem: &spec.Reason{
			Code: CodeOverloaded, Message: "The answer was dropped, because the pod has too many large results in flight.",
			Fix: "Wait a few seconds, and call again. Make fewer large reads at once.",
		}}
	}
	cause := quotableCause(err)
	if delivery == spec.NotSent {
		cause = err.Error()
	}
	return spec.Result{Delivery: delivery, Problem: problem(CodeUnavailable, "The upstream is unavailable: %s.", cause)}
}

// quotableCause words an error. One about a malformed answer quotes it, and
// only one about connecting is sure to hold nothing of the server's.
func quotableCause(err error) string {
	_, isNetwork := errors.AsType[*net.OpError](err)
	_, isUntrusted := errors.AsType[*tls.CertificateVerificationError](err)
	if isNetwork || isUntrusted || errors.Is(err, context.DeadlineExceeded) {
		return err.Error()
	}
	return "the connection broke"
}

// refusedCertificate reports whether the server ended the handshake over the client's certificate. In TLS 1.3 the
// client learns that only after it has begun to send, but the server has read none of it. crypto/tls exports no alerts.
func refusedCertificate(err error) bool {
	alert, ok := errors.AsType[*net.OpError](err)
	return ok && alert.Op == "remote error" && strings.Contains(alert.Err.Error(), "certificate")
}

func newRequest(ctx context.Context, method, url string, header http.Header, body []byte) (*http.Request, error) {
	request, err := http.NewRequestWithContext(ctx, method, url, bytes.NewReader(body))
	if err != nil {
		return nil, errors.New("the URL is not valid")
	}
	request.Header.Set("User-Agent", "writ-gateway/"+version.String())
	if body != nil {
		request.Header.Set("Content-Type", "application/json")
	}
	for name, values := range header {
		request.Header[name] = values
	}
	return request, nil
}

// roundTrip returns a response, or else the result of a call that has none.
func roundTrip(transport *http.Transport, request *http.Request, call Call) (*http.Response, spec.Result) {
	var connected, reused, late atomic.Bool
	request = request.WithContext(httptrace.WithClientTrace(request.Context(), &httptrace.ClientTrace{
		GotConn: func(got httptrace.GotConnInfo) {
			// This is the last moment before any byte leaves. A process that was paused until now must not send.
			if call.Write && !call.SendBy.IsZero() && time.Now().After(call.SendBy) {
				late.Store(true)
				_ = got.Conn.Close()
			}
			connected.Store(true)
			reused.Store(got.Reused)
		},
	}))
	if call.Write {
		// When a reused connection drops, Go resends a GET, and any request with an
		// Idempotency-Key, unless it has a body that cannot be read twice.
		request.Body, request.GetBody = io.NopCloser(request.Body), nil
	}
	response, err := transport.RoundTrip(request)
	switch {
	case err == nil:
		hear(request.Context(), response)
		response.Body = inflight.Meter(request.Context(), response.Body, min(response.ContentLength, MaxResultBytes))
		return response, spec.Result{}
	case late.Load():
		return nil, NotSent(CodeTimeout, "The authorization ran out while the gateway was connecting.")
	case connected.Load() && (reused.Load() || !refusedCertificate(err)):
		return nil, failed(spec.Lost, err)
	}
	return nil, failed(spec.NotSent, err)
}

func readBody(response *http.Response) ([]byte, error) {
	if response.ContentLength > MaxResultBytes {
		return nil, errTooLarge
	}
	body, err := io.ReadAll(io.LimitReader(response.Body, MaxResultBytes+1))
	if len(body) > MaxResultBytes {
		return nil, errTooLarge
	}
	return body, err
}

// valueOf returns text as the JSON that it is, or else as a JSON string.
func valueOf(text []byte, isJSON bool) (json.RawMessage, *spec.Reason) {
	if isJSON || json.Valid(text) {
		if err := canon.Check(text); err != nil {
			return nil, invalidResult(err)
		}
		return bytes.TrimSpace(text), nil
	}
	if !utf8.Valid(text) {
		return nil, problem(CodeResultInvalid, "The answer is neither JSON nor UTF-8 text.")
	}
	if escapedLength(text) > 2*MaxResultBytes {
		return nil, TooLargeEncoded()
	}
	value, _ := mcpwire.Encode(string(text))
	return value, nil
}

// escapedLength counts the control characters that JSON spells with six bytes.
func escapedLength(text []byte) int {
	length := len(text)
	for _, c := range text {
		if c < ' ' && c != '\n' && c != '\r' && c != '\t' {
			length += len(`\u0000`) - 1
		}
	}
	return length
}

// TooLargeEncoded is the problem of an answer that escaping or redaction makes too long to record.
func TooLargeEncoded() *spec.Reason {
	return &spec.Reason{Code: CodeResultTooLarge, Message: "The answer is too long to record once it is escaped and redacted.", Fix: "Ask for less."}
}

// invalidResult leaves out where in the answer the fault is, since that would quote what has not been checked.
func invalidResult(err error) *spec.Reason {
	for _, known := range []error{canon.ErrTooDeep, canon.ErrDuplicateKey} {
		if errors.Is(err, known) {
			return problem(CodeResultInvalid, "The answer cannot be used: %v.", known)
		}
	}
	return problem(CodeResultInvalid, "The answer is not valid JSON.")
}

func tooLarge() *spec.Reason {
	reason := problem(CodeResultTooLarge, "The answer exceeds the limit of 16 MiB.")
	reason.Fix = "Ask for less."
	return reason
}
