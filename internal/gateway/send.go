package gateway

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/canon"
	"github.com/writ-dev/writ/internal/core/redact"
	"github.com/writ-dev/writ/internal/gateway/upstream"
	"github.com/writ-dev/writ/internal/inflight"
	"github.com/writ-dev/writ/internal/uplink"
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
		// Its answer is the only proof of what happened, so it is never shed.
		inflight.From(ctx).MarkCritical()
	}
	ctx, cancel := inflight.WithTimeout(ctx, time.Duration(order.TimeoutMS)*time.Millisecond)
	defer cancel()
	call, secrets := out.call(sendBy), order.Secrets
	if order.OAuth != nil {
		grant := out.grant()
		token, failure := g.sender.Token(ctx, call.TLS(), grant)
		if failure != nil {
			return spec.Result{Delivery: spec.NotSent, Problem: failure}
		}
		call.Token, secrets = token, slices.Concat(secrets, grant.Secrets(), []string{token.Value})
		call.Header.Set(spec.CredentialHeader(order.OAuth.Header, token.Value))
		call.Session = canon.DigestText(fmt.Sprintf("%s %#v", call.Session, grant))
	}
	redactor, err := redact.New(order.Redactions, secrets)
	if err != nil {
		return upstream.NotSent(codeRedactionFailed, "The result could not have been redacted: %v.", err)
	}
	result, err := redactor.Result(g.sender.Send(ctx, call))
	if err != nil {
		result.Problem = &spec.Reason{Code: codeRedactionFailed, Message: "The result could not be redacted: " + err.Error() + "."}
	}
	if len(result.Value)+len(result.Content) > uplink.MaxResultBytes {
		result.Value, result.Content, result.Problem = nil, nil, upstream.TooLargeEncoded()
	}
	return result
}

// call returns all of the call but its access token.
func (out outgoing) call(sendBy time.Time) upstream.Call {
	order := out.order
	call := upstream.Call{
		URL: order.URL, CABundle: order.CABundle, HTTP: order.HTTP, MCP: order.MCP, Header: http.Header{},
		Args: out.args, Write: order.Write, SendBy: sendBy, Progress: out.progress,
	}
	out.trace.Inject(call.Header)
	for name, value := range order.Headers {
		call.Header.Set(name, value)
	}
	if order.Certificate != nil {
		call.CertificateChain, call.PrivateKey = order.Certificate.Chain, order.Certificate.Key
	}
	// A stateful server must not carry anything from one run, or one credential, to another.
	call.Session = canon.DigestText(strings.Join(append([]string{order.RunID, order.URL, call.CertificateChain}, order.Secrets...), "\n"))
	return call
}

func (out outgoing) grant() upstream.Grant {
	grant := upstream.Grant{OAuth: out.order.OAuth.OAuth, ClientSecret: out.order.OAuth.ClientSecret}
	if grant.Grant == spec.TokenExchange {
		grant.UserToken = out.userToken
	}
	return grant
}
