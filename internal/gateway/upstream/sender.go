// Package upstream sends one authorized call to an HTTP API or an MCP server,
// once, and reports what happened. The manager decides what that proves.
package upstream

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"net"
	"net/http"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"github.com/hashicorp/golang-lru/v2/simplelru"
	"golang.org/x/sync/singleflight"

	"github.com/writ-dev/writ/api/spec"
)

// Call is one call to send.
type Call struct {
	URL, CABundle string
	// CertificateChain and PrivateKey, in PEM, are set for mutual TLS.
	CertificateChain, PrivateKey string
	// Token is the access token in Header, if there is one. A response of 401 removes it from the cache.
	Token *Token
	// Exactly one of HTTP and MCP is set.
	HTTP *spec.HTTPOperation
	MCP  *spec.MCPOperation
	// Header goes with every request, and an argument cannot replace any of it.
	Header http.Header
	// Session is the same for the calls that may share a session with an MCP server.
	Session string
	// Owner is the run that the call belongs to, if there is one.
	Owner Owner
	Args  json.RawMessage
	Write bool
	// SendBy, if it is set, is the latest time at which a write may be sent, however long connecting took.
	SendBy time.Time
	// Progress, if it is set, receives an MCP tool's progress notifications.
	Progress func(Progress)
}

// TLS is a connection's trusted CAs and client certificate.
type TLS struct{ caBundle, chain, key string }

// TLS returns the TLS settings of the call's connections.
func (c Call) TLS() TLS { return TLS{c.CABundle, c.CertificateChain, c.PrivateKey} }

// Sender sends calls, and caches connections, MCP sessions and access tokens. It is safe for concurrent use.
type Sender struct {
	transports *lru.Cache[transportKey, *http.Transport]
	sessions   sessionPool
	tokens     *lru.Cache[string, *Token]
	fetches    singleflight.Group
}

type transportKey struct {
	TLS
	// A session's stream has connections of its own, so that it does not take the one that calls keep alive.
	write, stream bool
}

// NewSender returns a Sender.
func NewSender() *Sender {
	// These fail only for a size below 1.
	transports, _ := lru.NewWithEvict(48, func(_ transportKey, transport *http.Transport) { transport.CloseIdleConnections() })
	tokens, _ := lru.New[string, *Token](4096)
	sessions, _ := simplelru.NewLRU[string, *mcpSession](maxSessions, nil)
	return &Sender{transports: transports, tokens: tokens, sessions: sessionPool{byKey: sessions}}
}

// Send makes the call. ctx bounds it, and must not end just because the agent has left.
func (s *Sender) Send(ctx context.Context, call Call) spec.Result {
	began := time.Now()
	transport, err := s.transport(transportKey{TLS: call.TLS(), write: call.Write})
	if err != nil {
		return NotSent(CodeUnavailable, "%v.", err)
	}
	exchange := &exchange{transport: transport, call: call}
	var result spec.Result
	if call.MCP != nil {
		result = s.callMCP(ctx, exchange)
	} else {
		result = callHTTP(ctx, exchange)
	}
	if call.Token != nil && exchange.unauthorized {
		s.evictToken(call.Token)
	}
	result.RetryAfterSeconds = exchange.retryAfterSeconds
	result.LatencyMS = time.Since(began).Milliseconds()
	return result
}

// transport follows no redirect and uses no proxy. It speaks only HTTP/1.1, because roundTrip relies on how that resends.
func (s *Sender) transport(key transportKey) (*http.Transport, error) {
	if transport, ok := s.transports.Get(key); ok {
		return transport, nil
	}
	transport := &http.Transport{
		DialContext:     (&net.Dialer{Timeout: 10 * time.Second}).DialContext,
		TLSClientConfig: &tls.Config{MinVersion: tls.VersionTLS12}, TLSHandshakeTimeout: 10 * time.Second,
		MaxIdleConnsPerHost: 64, IdleConnTimeout: 30 * time.Second, MaxResponseHeaderBytes: 64 << 10,
	}
	if key.write {
		// A write that is sent just as the server closes an idle connection has
		// an unknown outcome. Common servers wait 2 s or more before they close one.
		transport.IdleConnTimeout = time.Second
	}
	if key.caBundle != "" {
		transport.TLSClientConfig.RootCAs = x509.NewCertPool()
		if !transport.TLSClientConfig.RootCAs.AppendCertsFromPEM([]byte(key.caBundle)) {
			return nil, errors.New("the Capability's caBundle holds no usable certificate")
		}
	}
	if key.chain != "" {
		certificate, err := tls.X509KeyPair([]byte(key.chain), []byte(key.key))
		if err != nil {
			return nil, errors.New("the Capability's clientCertificate is not a certificate with its key")
		}
		transport.TLSClientConfig.Certificates = []tls.Certificate{certificate}
	}
	s.transports.Add(key, transport)
	return transport, nil
}
