package identity

import (
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net/http"
	"sync"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"github.com/go-jose/go-jose/v4"

	"github.com/writ-dev/writ/internal/core/idp"
)

const (
	// refreshAfter is how long a key that the issuer has withdrawn is normally still believed.
	refreshAfter = 5 * time.Minute
	// expireAfter is how long keys outlast an issuer that is down.
	expireAfter = time.Hour
	// retryAfter is the least time between fetches, whatever tokens arrive.
	retryAfter = 5 * time.Second

	fetchTimeout     = 10 * time.Second
	maxDocumentBytes = 1 << 20
)

// issuer holds the keys that OIDC discovery found. go-oidc's own key set would
// fetch for every bad token, and believe a withdrawn key for ever.
type issuer struct {
	url, caBundle string

	mu               sync.Mutex
	keys             idp.KeySet
	fetched, checked time.Time
	// failure is why the last fetch failed, if it did.
	failure error
	// fetching is closed when the fetch under way ends. It is nil if there is none.
	fetching chan struct{}
}

func (i *issuer) verify(ctx context.Context, token *jose.JSONWebSignature) ([]byte, error) {
	keys, age, _ := i.current()
	if payload, ok := keys.Verify(token); ok {
		if age > refreshAfter {
			i.refresh(ctx)
		}
		return payload, nil
	}
	// The issuer may have a new key.
	if done := i.refresh(ctx); done != nil {
		select {
		case <-done:
		case <-ctx.Done():
			return nil, fmt.Errorf("%w: %s: %w", ErrUnavailable, i.url, ctx.Err())
		}
	}
	keys, _, failure := i.current()
	if payload, ok := keys.Verify(token); ok {
		return payload, nil
	}
	if failure != nil {
		return nil, fmt.Errorf("%w: %s: %w", ErrUnavailable, i.url, failure)
	}
	return nil, errSignature
}

func (i *issuer) current() (keys idp.KeySet, age time.Duration, failure error) {
	i.mu.Lock()
	defer i.mu.Unlock()
	if age = time.Since(i.fetched); age <= expireAfter {
		keys = i.keys
	}
	return keys, age, i.failure
}

// refresh starts a fetch unless one is under way or has just ended, and returns
// what to wait on, if anything. The fetch outlives the caller, since others share it.
func (i *issuer) refresh(ctx context.Context) <-chan struct{} {
	i.mu.Lock()
	defer i.mu.Unlock()
	if i.fetching != nil || time.Since(i.checked) < retryAfter {
		return i.fetching
	}
	i.fetching = make(chan struct{})
	go func() {
		keys, err := i.fetch(context.WithoutCancel(ctx))
		i.mu.Lock()
		defer i.mu.Unlock()
		if i.checked, i.failure = time.Now(), err; err == nil {
			i.keys, i.fetched = keys, i.checked
		}
		close(i.fetching)
		i.fetching = nil
	}()
	return i.fetching
}

func (i *issuer) fetch(ctx context.Context) (idp.KeySet, error) {
	ctx, cancel := context.WithTimeout(ctx, fetchTimeout)
	defer cancel()
	pool, err := idp.Roots(i.caBundle)
	if err != nil {
		return nil, fmt.Errorf("identity.caBundle %w", err)
	}
	client := &http.Client{Transport: documentTransport{&http.Transport{
		Proxy:             http.ProxyFromEnvironment,
		TLSClientConfig:   &tls.Config{RootCAs: pool, MinVersion: tls.VersionTLS12},
		DisableKeepAlives: true,
	}}}
	provider, err := oidc.NewProvider(oidc.ClientContext(ctx, client), i.url)
	if err != nil {
		return nil, err
	}
	var discovered struct {
		KeysURL string `json:"jwks_uri"`
	}
	if err := provider.Claims(&discovered); err != nil {
		return nil, err
	}
	jwks, err := get(ctx, client, discovered.KeysURL)
	if err != nil {
		return nil, fmt.Errorf("jwks_uri: %w", err)
	}
	// An issuer may publish keys of kinds that are of no use here beside those that are.
	keys, faults := idp.ParseKeys(jwks)
	if len(keys) == 0 {
		return nil, fmt.Errorf("the document at jwks_uri: %w", faults)
	}
	return keys, nil
}

func get(ctx context.Context, client *http.Client, url string) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return nil, err
	}
	response, err := client.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	return io.ReadAll(response.Body)
}

// documentTransport fetches small documents from secure URLs. Any status but
// 200 is an error, so no redirect is followed and no error page reaches an agent.
type documentTransport struct{ next http.RoundTripper }

func (t documentTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	if _, err := idp.SecureURL(request.URL.String()); err != nil {
		return nil, err
	}
	response, err := t.next.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	if response.StatusCode != http.StatusOK {
		response.Body.Close()
		return nil, fmt.Errorf("the answer has status %d", response.StatusCode)
	}
	response.Body = http.MaxBytesReader(nil, response.Body, maxDocumentBytes)
	return response, nil
}
