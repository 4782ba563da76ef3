package upstream

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"net"
	"net/http"
	"net/http/httptrace"
	"strconv"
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

func problem(code, format string, args ...any) *spec.Reason {
	return &spec.Reason{Code: code, Message: fmt.Sprintf(format, args...)}
}

// NotSent is the result of a call that is proven not to have reached a tool.
func NotSent(code, format string, args ...any) spec.Result {
	return spec.Result{Delivery: spec.NotSent, Problem: problem(code, format, args...)}
}

// failed is the result of a request that got no complete answer.
func failed(delivery spec.Delivery, err error) spec.Result {
	result := spec.Result{Delivery: delivery}
	switch {
	case errors.Is(err, context.DeadlineExceeded):
		result.Problem = problem(CodeTimeout, "The upstream did not answer within the Capability's timeout.")
	case errors.Is(err, inflight.ErrOverloaded):
		result.Problem = problem(CodeOverloaded, "The answer was dropped, because the pod has too many large results in flight.")
		result.Problem.Fix = "Wait a few seconds, and call again. Make fewer large reads at once."
	case delivery == spec.NotSent:
		result.Problem = problem(CodeUnavailable, "The upstream is unavailable: %v.", err)
	default:
		result.Problem = problem(CodeUnavailable, "The upstream is unavailable: %s.", safeCause(err))
	}
	return result
}

// safeCause describes an error without any text from the server, which has not been redacted.
// Only errors about the connection are safe, because one about a malformed answer quotes that answer.
func safeCause(err error) string {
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
	maps.Copy(request.Header, header)
	return request, nil
}

// exchange makes the HTTP requests of one call. An MCP call has several, one after another.
type exchange struct {
	transport *http.Transport
	call      Call
	// unauthorized is set by any response with the status 401.
	unauthorized bool
	// retryAfterSeconds comes from the last response.
	retryAfterSeconds int64
}

// roundTrip returns the response, or else a result that says why there is none. A write is never resent.
func (e *exchange) roundTrip(request *http.Request, write bool) (*http.Response, spec.Result) {
	var connected, reused, late atomic.Bool
	request = request.WithContext(httptrace.WithClientTrace(request.Context(), &httptrace.ClientTrace{
		GotConn: func(got httptrace.GotConnInfo) {
			// This is the last moment before any byte leaves. A process that was paused until now must not send.
			if write && !e.call.SendBy.IsZero() && time.Now().After(e.call.SendBy) {
				late.Store(true)
				_ = got.Conn.Close()
			}
			connected.Store(true)
			reused.Store(got.Reused)
		},
	}))
	if write {
		preventResending(request)
	}
	response, err := e.transport.RoundTrip(request)
	switch {
	case err == nil:
		e.unauthorized = e.unauthorized || response.StatusCode == http.StatusUnauthorized
		e.retryAfterSeconds = retryAfter(response)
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
		return nil, mcpwire.ErrTooLarge
	}
	body, err := io.ReadAll(io.LimitReader(response.Body, MaxResultBytes+1))
	if len(body) > MaxResultBytes {
		return nil, mcpwire.ErrTooLarge
	}
	return body, err
}

// valueOf returns text as the JSON that it is, or else as a JSON string.
func valueOf(text []byte, isJSON bool) (json.RawMessage, *spec.Reason) {
	if repaired, err := canon.Repair(text); err == nil {
		return bytes.TrimSpace(repaired), nil
	} else if isJSON {
		return nil, invalidResult(err)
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

// TextValue returns the value of an answer that is this text, or the problem for which it would be dropped.
func TextValue(text string) (json.RawMessage, *spec.Reason) {
	if len(text) > MaxResultBytes {
		return nil, tooLarge()
	}
	return valueOf([]byte(text), false)
}

// CodeRedactionFailed is the code of a result that the pack's redactions cannot be applied to.
const CodeRedactionFailed = "redaction_failed"

// NotRedacted is the problem of an answer whose redaction failed.
func NotRedacted(err error) *spec.Reason {
	return problem(CodeRedactionFailed, "The result could not be redacted: %v.", err)
}

// escapedLength estimates the length of text in JSON, where a control character takes six bytes.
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
	return &spec.Reason{
		Code: CodeResultTooLarge, Message: "The answer is too long to record once it is escaped and redacted.", Fix: "Ask for less.",
	}
}

// invalidResult does not say where the error is, because that would quote text that has not been redacted.
func invalidResult(err error) *spec.Reason {
	if errors.Is(err, canon.ErrTooDeep) {
		return problem(CodeResultInvalid, "The answer cannot be used: %v.", canon.ErrTooDeep)
	}
	return problem(CodeResultInvalid, "The answer is not valid JSON.")
}

func tooLarge() *spec.Reason {
	return &spec.Reason{Code: CodeResultTooLarge, Message: "The answer exceeds the limit of 16 MiB.", Fix: "Ask for less."}
}

// retryAfter returns the Retry-After of an error or a 202 in seconds, or 0.
func retryAfter(response *http.Response) int64 {
	const maxSeconds = 7 * 24 * 60 * 60
	if response.StatusCode < http.StatusBadRequest && response.StatusCode != http.StatusAccepted {
		return 0
	}
	text := response.Header.Get("Retry-After")
	seconds, _ := strconv.ParseInt(text, 10, 64)
	if until, err := http.ParseTime(text); err == nil {
		seconds = int64(math.Ceil(time.Until(until).Seconds()))
	}
	return min(max(seconds, 0), maxSeconds)
}
