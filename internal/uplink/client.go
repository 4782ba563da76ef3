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
)

// CodeUnavailable is the code of a request that the manager could not be asked, or could not serve.
const CodeUnavailable = "unavailable"

// Client is a gateway's end of the uplink.
type Client struct {
	url, tokenFile string
	http           *http.Client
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
	return &Client{url: strings.TrimSuffix(url, "/") + Prefix, tokenFile: tokenFile, http: &http.Client{Transport: &http.Transport{
		DialContext:         (&net.Dialer{Timeout: 3 * time.Second}).DialContext,
		TLSClientConfig:     &tls.Config{RootCAs: roots, ServerName: ServerName, MinVersion: tls.VersionTLS13},
		TLSHandshakeTimeout: 10 * time.Second, ForceAttemptHTTP2: true, DisableCompression: true,
		// A manager that vanishes closes no connection.
		HTTP2: &http.HTTP2Config{SendPingTimeout: 10 * time.Second, PingTimeout: 10 * time.Second},
	}}}, nil
}

// Request is one exchange with the manager.
type Request struct {
	Verb        string
	Body, Reply any
	Trace       Trace
	// Patience is for how long it is sent again while the manager is unavailable. With none, it is sent once.
	Patience time.Duration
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
	giveUp := time.Now().Add(request.Patience)
	var written atomic.Bool
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { written.Store(true) }})
	unsure := false
	for delay := firstDelay; ; delay = min(2*delay, longestDelay) {
		sent := time.Now()
		failure := c.once(ctx, request, body.Bytes())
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

func (c *Client) once(ctx context.Context, request Request, body []byte) *Error {
	// A call may wait half of this for an approver.
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	// The kubelet replaces the file as the token nears its end.
	token, err := os.ReadFile(c.tokenFile)
	if err != nil {
		return unavailable(err)
	}
	post, err := http.NewRequestWithContext(ctx, http.MethodPost, c.url+request.Verb, bytes.NewReader(body))
	if err != nil {
		return unavailable(err)
	}
	post.Header.Set("Authorization", "Bearer "+strings.TrimSpace(string(token)))
	post.Header.Set(FeaturesHeader, strings.Join(Features(), ","))
	request.Trace.Inject(post.Header)
	response, err := c.http.Do(post)
	if err != nil {
		return unavailable(err)
	}
	defer response.Body.Close()
	decoder := json.NewDecoder(io.LimitReader(response.Body, MaxMessageBytes))
	if response.StatusCode == http.StatusOK {
		if err := decoder.Decode(request.Reply); err != nil {
			return unavailable(err)
		}
		return nil
	}
	refused := &Error{Status: response.StatusCode}
	if decoder.Decode(refused) != nil || refused.Code == "" {
		return unavailable(errors.New(response.Status))
	}
	return refused
}

func unavailable(cause error) *Error {
	return &Error{Status: http.StatusServiceUnavailable, Reason: spec.Reason{
		Code: CodeUnavailable, Message: fmt.Sprintf("Writ's manager did not answer: %v.", cause),
		Fix: "This is not a denial. Repeat the identical call later.",
	}}
}
