package gateway

import (
	"context"
	"net/http"
	"strings"
	"time"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/canon"
	"github.com/writ-dev/writ/internal/core/redact"
	"github.com/writ-dev/writ/internal/uplink"
	"github.com/writ-dev/writ/internal/upstream"
)

// outgoing is an order, with the parts of its call that only the gateway holds.
type outgoing struct {
	order *uplink.Dispatch
	// asked is when the gateway sent the request that got the order.
	asked time.Time
	args  []byte
	trace uplink.Trace
	// userToken is for a token exchange alone. It never goes to an upstream.
	userToken string
	progress  func(upstream.Progress)
}

// send carries out an order, and redacts its result. ctx cannot end a write.
func (g *Gateway) send(ctx context.Context, out outgoing) spec.Result {
	order := out.order
	sendBy := out.asked.Add(time.Duration(order.SendWithinMS) * time.Millisecond)
	if !time.Now().Before(sendBy) {
		return upstream.NotSent(codeNotSent, "The authorization ran out before the call could be sent.")
	}
	if order.Write {
		ctx = context.WithoutCancel(ctx)
	}
	redactor, err := redact.New(order.Redactions, order.Secrets)
	if err != nil {
		return upstream.NotSent(codeRedactionFailed, "The result could not have been redacted: %v.", err)
	}
	header := http.Header{}
	out.trace.Inject(header)
	for name, value := range order.Headers {
		header.Set(name, value)
	}
	ctx, cancel := context.WithTimeout(ctx, time.Duration(order.TimeoutMS)*time.Millisecond)
	defer cancel()
	result, err := redactor.Result(g.sender.Send(ctx, upstream.Call{
		URL: order.URL, CABundle: order.CABundle, HTTP: order.HTTP, MCP: order.MCP, Header: header, Args: out.args, Write: order.Write, SendBy: sendBy,
		Progress: out.progress,
		// A stateful server must not carry anything from one run, or one credential, to another.
		Session: canon.DigestText(strings.Join(append([]string{order.RunID, order.URL}, order.Secrets...), "\n")),
	}))
	if err != nil {
		result.Problem = &spec.Reason{Code: codeRedactionFailed, Message: "The result could not be redacted: " + err.Error() + "."}
	}
	return result
}
