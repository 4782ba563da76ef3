package upstream_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/writ-dev/writ/api/spec"
)

func TestAWriteIsSentAgainOnlyIfItsTermsWereRefused(t *testing.T) {
	failure := func(id string, code int, message string) string {
		return fmt.Sprintf(`{"jsonrpc":"2.0","id":%s,"error":{"code":%d,"message":%q}}`, id, code, message)
	}
	const paid, noSession = `{"jsonrpc":"2.0","id":OWN,"result":{"content":[],"isError":true}}`, "Bad Request: No valid session ID provided"
	for name, c := range map[string]struct {
		status          int
		body            string
		stateless, read bool
		want            spec.Delivery
		sends           int
	}{
		"404 in a session":              {status: 404, want: spec.Answered, sends: 2},
		"no session, with no id":        {status: 400, body: failure("null", -32000, noSession), want: spec.Answered, sends: 2},
		"no session, with its id":       {status: 400, body: failure("OWN", -32000, noSession), want: spec.Answered, sends: 1},
		"a read with no session":        {status: 400, body: failure("OWN", -32000, noSession), read: true, want: spec.Answered, sends: 2},
		"another revision":              {status: 400, body: failure("null", -32022, "No."), stateless: true, want: spec.Answered, sends: 2},
		"a tool's own revision":         {status: 400, body: failure("OWN", -32022, "No."), stateless: true, want: spec.Answered, sends: 1},
		"a tool's own header":           {status: 400, body: failure("OWN", -32020, "No."), want: spec.Answered, sends: 1},
		"a tool that was refused roots": {status: 200, body: failure("OWN", -32601, "Method not found"), want: spec.Answered, sends: 1},
		"the same with 404":             {status: 404, body: failure("OWN", -32601, "Method not found"), want: spec.Answered, sends: 1},
		"a tool that was forbidden":     {status: 403, body: failure("OWN", -32603, "Forbidden"), want: spec.Answered, sends: 1},
		"a server that forbids":         {status: 403, body: failure("null", -32000, "Forbidden"), want: spec.NotSent, sends: 1},
		"a server that broke":           {status: 500, body: failure("null", -32603, "Oops."), want: spec.Lost, sends: 1},
		"a proxy that broke":            {status: 502, body: failure("null", -32601, "Oops."), want: spec.Lost, sends: 1},
		"a read":                        {status: 400, read: true, want: spec.Answered, sends: 2},
		"a result with 400":             {status: 400, body: paid, want: spec.Answered, sends: 1},
		"a result with 404":             {status: 404, body: paid, want: spec.Answered, sends: 1},
		"a tool's error with 400":       {status: 400, body: failure("OWN", -32000, "The checkout session is paid."), want: spec.Answered, sends: 1},
		"a tool's error with 404":       {status: 404, body: failure("OWN", -32603, "No such receipt."), want: spec.Answered, sends: 1},
		"a tool's own session":          {status: 404, body: failure("OWN", -32000, "Session not found"), stateless: true, want: spec.Answered, sends: 1},
		"404 with no session":           {status: 404, stateless: true, want: spec.Lost, sends: 1},
		"a bare 400":                    {status: 400, want: spec.Lost, sends: 1},
		"an error that shows nothing":   {status: 400, body: failure("null", -32603, "Oops."), want: spec.Lost, sends: 1},
		"a request that was not read":   {status: 400, body: failure("null", -32700, "Parse error"), want: spec.NotSent, sends: 1},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScripted(t)
			if c.stateless {
				s.on("initialize", func(t turn) { t.result(`{"protocolVersion":"2025-11-25"}`) })
			}
			s.sender.Send(t.Context(), s.pay(true))
			s.on("tools/call", func(t turn) {
				s.on("tools/call", func(t turn) { t.result(`{"content":[]}`) })
				t.w.WriteHeader(c.status)
				fmt.Fprint(t.w, strings.Replace(c.body, "OWN", string(t.ID), 1))
			})
			got := s.sender.Send(t.Context(), s.pay(!c.read))
			if sends := s.count("tools/call") - 1; got.Delivery != c.want || sends != c.sends {
				t.Errorf("got %s (%v) after %d sends, want %s after %d", got.Delivery, got.Problem, sends, c.want, c.sends)
			}
		})
	}
}
