package dev

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/uplink"
)

// transport carries the gateway's requests to the manager without a socket. The manager's replies hold credentials,
// and any user of this machine could connect to a port.
type transport struct {
	manager http.Handler
	traffic *traffic
	printer *printer
}

// RoundTrip implements http.RoundTripper.
func (t *transport) RoundTrip(request *http.Request) (_ *http.Response, err error) {
	defer request.Body.Close()
	// As net/http does, this keeps a handler's panic to its own request.
	defer func() {
		if failure := recover(); failure != nil {
			err = fmt.Errorf("the manager failed: %v", failure)
		}
	}()
	verb := strings.TrimPrefix(request.URL.Path, uplink.Prefix)
	// A reload waits for the calls in flight, so it must not keep them from settling. A hello may wait for minutes.
	if verb != uplink.VerbSettle && verb != uplink.VerbHello {
		t.traffic.requests.RLock()
		defer t.traffic.requests.RUnlock()
	}
	// The request's own context holds the gateway's lease of memory.
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	defer context.AfterFunc(request.Context(), cancel)()

	reply := &reply{header: http.Header{}, status: http.StatusOK}
	t.manager.ServeHTTP(reply, request.WithContext(ctx)) //nolint:contextcheck // See above.
	if reply.status != http.StatusOK {
		t.printError(verb, request, reply.Bytes())
	}
	return &http.Response{
		StatusCode: reply.status, Header: reply.header, ContentLength: int64(reply.Len()), Body: io.NopCloser(reply),
	}, nil
}

// printError shows a request that was refused before anything was decided, such as a call with no conversation id.
func (t *transport) printError(verb string, request *http.Request, reply []byte) {
	body, err := request.GetBody()
	if err != nil || request.Context().Err() != nil {
		return
	}
	defer body.Close()
	var call uplink.AuthorizeRequest
	var reason spec.Reason
	if json.NewDecoder(body).Decode(&call) == nil && json.Unmarshal(reply, &reason) == nil {
		t.printer.undecided(verb, call, reason)
	}
}

// reply is an http.ResponseWriter that keeps what is written.
type reply struct {
	bytes.Buffer
	header http.Header
	status int
}

func (r *reply) Header() http.Header    { return r.header }
func (r *reply) WriteHeader(status int) { r.status = status }
