package gateway

import (
	_ "embed" // For the OpenAPI description.
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/mcpwire"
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
	g.routeRuns(mux)
	mux.HandleFunc("/mcp", g.serveMCP)
	mux.HandleFunc("GET /readyz", g.ready)
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { writeJSON(w, http.StatusOK, struct{}{}) })
	mux.HandleFunc("GET /openapi.json", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		_, _ = w.Write(openAPI)
	})
	mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		writeError(w, refuse(http.StatusNotFound, "not_found", "There is no %.16s %.128q; /openapi.json lists the routes.", r.Method, r.URL.Path))
	})
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		// An agent may drive a browser, whose pages can reach loopback.
		origin, err := url.Parse(r.Header.Get("Origin"))
		if err != nil || !IsLoopback((&url.URL{Host: r.Host}).Hostname()) || (origin.String() != "" && origin.Host != r.Host) {
			writeError(w, refuse(http.StatusForbidden, "origin_refused", "The gateway serves only requests addressed to loopback, and none from a web page."))
			return
		}
		mux.ServeHTTP(w, r)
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

func readRequest(w http.ResponseWriter, r *http.Request) ([]byte, error) {
	tooLarge := refuse(http.StatusRequestEntityTooLarge, codeRequestTooLarge, "The request exceeds the limit of 4 MiB.")
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, uplink.MaxRequestBytes))
	if _, over := errors.AsType[*http.MaxBytesError](err); over {
		return nil, tooLarge
	}
	if err != nil {
		return nil, invalid("The request was cut off: %v.", err)
	}
	return body, nil
}

// userToken returns the bearer token of a request, if it has one.
func userToken(r *http.Request) (string, error) {
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if scheme != "" && !strings.EqualFold(scheme, "Bearer") {
		return "", refuse(http.StatusUnauthorized, "token_invalid", "Authorization must be: Bearer TOKEN.")
	}
	return strings.TrimSpace(token), nil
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
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_, _ = w.Write(append(body, '\n'))
}
