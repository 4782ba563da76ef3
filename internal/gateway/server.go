package gateway

import (
	_ "embed" // For the OpenAPI description.
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/canon"
	"github.com/writ-dev/writ/internal/gateway/mcpwire"
	"github.com/writ-dev/writ/internal/gateway/upstream"
	"github.com/writ-dev/writ/internal/inflight"
	"github.com/writ-dev/writ/internal/uplink"
)

//go:embed openapi.json
var openAPI []byte

const (
	codeRequestInvalid  = "request_invalid"
	codeRequestTooLarge = "request_too_large"
)

func (g *Gateway) handler() http.Handler {
	mux := http.NewServeMux()
	g.routeAPI(mux)
	for _, path := range []string{"/mcp", "/mcp/{$}"} {
		mux.HandleFunc(path, g.serveMCP)
		mux.HandleFunc("DELETE "+path, g.leaveConversation)
	}
	mux.HandleFunc("GET /readyz", g.ready)
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { writeJSON(w, http.StatusOK, struct{}{}) })
	mux.HandleFunc("GET /openapi.json", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		_, _ = w.Write(openAPI)
	})
	mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		writeError(w, refuse(http.StatusNotFound, "not_found",
			"There is no %.16s %.128q; /openapi.json lists the routes.", r.Method, r.URL.Path))
	})
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		// An agent may drive a browser, whose pages can reach loopback.
		origin, err := url.Parse(r.Header.Get("Origin"))
		if err != nil || !IsLoopback((&url.URL{Host: r.Host}).Hostname()) || (origin.String() != "" && origin.Host != r.Host) {
			writeError(w, refuse(http.StatusForbidden, "origin_refused",
				"The gateway serves only requests addressed to loopback, and none from a web page."))
			return
		}
		ctx, lease := g.memory.Lease(r.Context(), "")
		defer lease.Release()
		mux.ServeHTTP(w, r.WithContext(ctx))
	})
}

// IsLoopback reports whether a host is this machine, or this pod.
func IsLoopback(host string) bool { return host == "localhost" || net.ParseIP(host).IsLoopback() }

func refuse(status int, code, format string, args ...any) *uplink.Error {
	return &uplink.Error{Status: status, Reason: spec.Reason{Code: code, Message: fmt.Sprintf(format, args...)}}
}

func invalid(format string, args ...any) error {
	return refuse(http.StatusBadRequest, codeRequestInvalid, format, args...)
}

// readRequest returns the user's bearer token, if there is one, and the body.
func readRequest(w http.ResponseWriter, r *http.Request) (userToken string, body []byte, err error) {
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if scheme != "" && !strings.EqualFold(scheme, "Bearer") {
		return "", nil, refuse(http.StatusUnauthorized, "token_invalid", "Authorization must be: Bearer TOKEN.")
	}
	body, err = readBody(w, r)
	return strings.TrimSpace(token), body, err
}

func readBody(w http.ResponseWriter, r *http.Request) ([]byte, error) {
	// A tiny request is not metered. It takes no more memory than its connection, and may listen for hours.
	const tiny = 4 << 10
	reader := http.MaxBytesReader(w, r.Body, uplink.MaxRequestBytes)
	if r.ContentLength < 0 || r.ContentLength > tiny {
		reader = inflight.Meter(r.Context(), reader, min(r.ContentLength, uplink.MaxRequestBytes))
	}
	body, err := io.ReadAll(reader)
	if err == nil && len(body) > tiny {
		cost := canon.Measure(body).Bytes
		lease := inflight.From(r.Context())
		if cost > lease.MaxRequest()/2 {
			failure := refuse(http.StatusRequestEntityTooLarge, codeRequestTooLarge,
				"The request holds too many values for the gateway's memory limit.")
			failure.Fix = "Send fewer values at a time."
			return nil, failure
		}
		err = lease.Grow(r.Context(), cost)
	}
	switch _, over := errors.AsType[*http.MaxBytesError](err); {
	case over:
		return nil, refuse(http.StatusRequestEntityTooLarge, codeRequestTooLarge, "The request exceeds the limit of 4 MiB.")
	case errors.Is(err, inflight.ErrOverloaded):
		failure := refuse(http.StatusTooManyRequests, upstream.CodeOverloaded, "The pod has too many large requests or results in flight.")
		failure.Fix = "This is not a denial, and nothing was sent. Wait a few seconds, and call again."
		return nil, failure
	case err != nil:
		return nil, invalid("The request was cut off: %v.", err)
	}
	return body, nil
}

func asRefusal(err error) *uplink.Error {
	if refused, ok := errors.AsType[*uplink.Error](err); ok {
		return refused
	}
	return refuse(http.StatusInternalServerError, "internal", "%v.", err)
}

func writeError(w http.ResponseWriter, err error) {
	refused := asRefusal(err)
	switch refused.Status {
	case http.StatusUnauthorized:
		w.Header().Set("WWW-Authenticate", `Bearer error="invalid_token"`)
	case http.StatusTooManyRequests, http.StatusServiceUnavailable:
		w.Header().Set("Retry-After", "1")
	}
	writeJSON(w, refused.Status, refused)
}

func writeJSON(w http.ResponseWriter, status int, value any) {
	body, err := mcpwire.Encode(value)
	if err != nil {
		writeError(w, err)
		return
	}
	if len(body) > inflight.SmallText {
		// Other large calls may be waiting for this one's memory.
		_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(memoryTimeout / 2))
	}
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Content-Length", strconv.Itoa(len(body)+1))
	w.WriteHeader(status)
	_, _ = w.Write(body)
	_, _ = io.WriteString(w, "\n")
}
