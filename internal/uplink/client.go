package uplink

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"net/http/httptrace"
	"os"
	"strings"
	"sync/atomic"
	"time"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/inflight"
)

// CodeUnavailable is the code of a request that the manager could not be asked, or could not serve.
const CodeUnavailable = "unavailable"

// Client is a gateway's end of the uplink.
type Client struct {
	url, tokenFile string
	transport      *http.Transport
	token          atomic.Pointer[podToken]
}

type podToken struct {
	text   string
	readAt time.Time
}

// NewClient returns a client of the manager at url, whose certificate comes from ca.
func NewClient(url, ca, tokenFile string) (*Client, error) {
	roots := x509.NewCertPool()
	if !roots.AppendCertsFromPEM([]byte(ca)) {
		return nil, errors.New("the uplink's CA holds no PEM certificate")
	}
	if !strings.HasPrefix(url, "https://") {
		return nil, fmt.Errorf("the uplink's URL %q is not https", url)
	}
	return &Client{url: strings.TrimSuffix(url, "/") + Prefix, tokenFile: tokenFile, transport: &http.Transport{
		DialContext:         (&net.Dialer{Timeout: 3 * time.Second}).DialContext,
		TLSClientConfig:     &tls.Config{RootCAs: roots, ServerName: ServerName, MinVersion: tls.VersionTLS13},
		TLSHandshakeTimeout: 10 * time.Second, DisableCompression: true, IdleConnTimeout: time.Minute, ForceAttemptHTTP2: true,
		// A manager that vanishes closes no connection.
		HTTP2: &http.HTTP2Config{SendPingTimeout: 10 * time.Second, PingTimeout: 10 * time.Second, MaxReceiveBufferPerStream: 4 * streamWindow},
		// Otherwise each request that finds every connection full makes one of its own. A full one no longer counts.
		MaxConnsPerHost: 2,
	}}, nil
}

// Request is one exchange with the manager.
type Request struct {
	Verb        string
	Body, Reply any
	Trace       Trace
	// Timeout is for how long it is sent again while the manager is unavailable. With none, it is sent once.
	Timeout time.Duration
}

// Do makes a request, and returns when the copy that was answered was sent. Its error is always an *Error.
func (c *Client) Do(ctx context.Context, request Request) (time.Time, error) {
	const firstDelay, longestDelay = 50 * time.Millisecond, 2 * time.Second
	var body bytes.Buffer
	encoder := json.NewEncoder(&body)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(request.Body); err != nil {
		return time.Time{}, unavailable(err)
	}
	giveUp := time.Now().Add(request.Timeout)
	var written atomic.Bool
	unsure := false
	for delay := firstDelay; ; delay = min(2*delay, longestDelay) {
		sent := time.Now()
		failure := c.once(ctx, request, body.Bytes(), &written)
		if failure == nil {
			return sent, nil
		}
		unsure = unsure || (failure.Code == CodeUnavailable && written.Load())
		if failure.Unsure = unsure; failure.Code != CodeUnavailable || !time.Now().Before(giveUp) {
			return sent, failure
		}
		select {
		case <-ctx.Done():
			return sent, failure
		// The jitter keeps a fleet of gateways from returning all at once.
		case <-time.After(delay/2 + rand.N(delay/2)):
		}
	}
}

// once sets written as soon as the request may have left.
func (c *Client) once(ctx context.Context, request Request, body []byte, written *atomic.Bool) *Error {
	var status int
	var reply []byte
	err := inflight.From(ctx).Retry(ctx, func() (err error) {
		status, reply, err = c.send(ctx, request, body, written)
		return err
	})
	if err == nil && status == http.StatusOK {
		if err = json.Unmarshal(reply, request.Reply); err == nil {
			return nil
		}
	}
	if err != nil {
		return unavailable(err)
	}
	refused := &Error{Status: status}
	if json.Unmarshal(reply, refused) != nil || refused.Code == "" {
		return unavailable(fmt.Errorf("HTTP %d", status))
	}
	return refused
}

var featureList = strings.Join(Features(), ",")

func (c *Client) send(ctx context.Context, request Request, body []byte, written *atomic.Bool) (status int, reply []byte, err error) {
	token, err := c.podToken()
	if err != nil {
		return 0, nil, err
	}
	// A call may wait half of this for an approver, or for the manager's memory.
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { written.Store(true) }})
	post, err := http.NewRequestWithContext(ctx, http.MethodPost, c.url+request.Verb, bytes.NewReader(body))
	if err != nil {
		return 0, nil, err
	}
	post.Header.Set("Authorization", "Bearer "+token)
	post.Header.Set(FeaturesHeader, featureList)
	request.Trace.Inject(post.Header)
	response, err := c.transport.RoundTrip(post)
	if err != nil {
		return 0, nil, err
	}
	defer response.Body.Close()
	if err := reserveReply(ctx, request, response.ContentLength); err != nil {
		return 0, nil, err
	}
	reply, err = io.ReadAll(io.LimitReader(response.Body, MaxMessageBytes))
	return response.StatusCode, reply, err
}

// reserveReply takes the memory for a large reply, such as a repeat's result. The manager holds memory until its reply
// is read, and the calls ahead of this one may need that. So if the request can be sent again, it waits without the reply.
func reserveReply(ctx context.Context, request Request, length int64) error {
	switch lease := inflight.From(ctx); {
	case length <= inflight.SmallText:
		return nil
	case request.Timeout > 0:
		return lease.TryGrow(length * inflight.TextCost)
	default:
		return lease.Grow(ctx, length*inflight.TextCost)
	}
}

// podToken reads the file at most once a second. The kubelet replaces it minutes before the token ends.
func (c *Client) podToken() (string, error) {
	if known := c.token.Load(); known != nil && time.Since(known.readAt) < time.Second {
		return known.text, nil
	}
	data, err := os.ReadFile(c.tokenFile)
	token := &podToken{strings.TrimSpace(string(data)), time.Now()}
	if err == nil {
		c.token.Store(token)
	}
	return token.text, err
}

func unavailable(cause error) *Error {
	return &Error{Status: http.StatusServiceUnavailable, Reason: spec.Reason{
		Code: CodeUnavailable, Message: fmt.Sprintf("Writ's manager did not answer: %v.", cause),
		Fix: "This is not a denial. Repeat the identical call later.",
	}}
}
