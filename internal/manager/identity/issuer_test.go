package identity

import (
	"context"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-jose/go-jose/v4"

	"github.com/writ-dev/writ/api/spec"
)

// provider is an OIDC issuer on loopback, with a Verifier that trusts it.
type provider struct {
	*Verifier
	cfg spec.Identity
	// keys answers at jwks_uri.
	keys    atomic.Pointer[http.HandlerFunc]
	fetches atomic.Int32
}

func newProvider(t *testing.T) *provider {
	p := &provider{Verifier: NewVerifier()}
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/.well-known/openid-configuration" {
			fmt.Fprintf(w, `{"issuer":"https://%s","jwks_uri":"https://%[1]s/keys"}`, r.Host)
			return
		}
		p.fetches.Add(1)
		(*p.keys.Load())(w, r)
	}))
	t.Cleanup(server.Close)
	ca := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	p.cfg = spec.Identity{Issuer: server.URL, Audience: "shop", CABundle: string(ca)}
	return p
}

func (p *provider) answer(handler http.HandlerFunc) { p.keys.Store(&handler) }

func (p *provider) publish(key jose.JSONWebKey) {
	p.answer(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, `{"keys":[{"kty":"future"},%s]}`, must(json.Marshal(key.Public())))
	})
}

func (p *provider) expect(t *testing.T, key jose.JSONWebKey, want error) error {
	t.Helper()
	_, err := p.Verify(t.Context(), p.cfg, sign(key, claims{"iss": p.cfg.Issuer}), nil)
	if !errors.Is(err, want) {
		t.Errorf("key %s: got %v, want %v", key.KeyID, err, want)
	}
	return err
}

// age waits for any fetch to end, and then makes the last one seem that long ago.
func (p *provider) age(by time.Duration) {
	source := p.issuers.Values()[0]
	source.mu.Lock()
	done := source.fetching
	source.mu.Unlock()
	if done != nil {
		<-done
	}
	source.mu.Lock()
	defer source.mu.Unlock()
	source.checked, source.fetched = time.Now().Add(-by), source.fetched.Add(-by)
}

func TestKeysAreFetchedOnceAndFollowRotation(t *testing.T) {
	p, first, second := newProvider(t), newKey("first"), newKey("second")
	p.publish(first)
	var calls sync.WaitGroup
	for range 16 {
		calls.Go(func() { _ = p.expect(t, first, nil) })
	}
	calls.Wait()
	p.publish(second)
	p.age(-time.Minute)
	_ = p.expect(t, second, ErrInvalid)
	if n := p.fetches.Load(); n != 1 {
		t.Errorf("the keys were fetched %d times", n)
	}
	p.age(retryAfter)
	_ = p.expect(t, second, nil)
	_ = p.expect(t, first, ErrInvalid)
}

func TestAWithdrawnKeyStopsWorking(t *testing.T) {
	p, key := newProvider(t), newKey("withdrawn")
	p.publish(key)
	_ = p.expect(t, key, nil)
	p.publish(newKey("next"))
	p.age(refreshAfter + time.Second)
	_ = p.expect(t, key, nil)
	p.age(0)
	_ = p.expect(t, key, ErrInvalid)
}

func TestAnOutageIsOutlastedForAWhile(t *testing.T) {
	p, key := newProvider(t), newKey("k")
	p.publish(key)
	_ = p.expect(t, key, nil)
	p.answer(http.NotFound)
	p.age(refreshAfter + time.Second)
	_ = p.expect(t, key, nil)
	p.age(expireAfter)
	_ = p.expect(t, key, ErrUnavailable)

	p.age(-time.Minute)
	before := p.fetches.Load()
	_ = p.expect(t, key, ErrUnavailable)
	if p.fetches.Load() != before {
		t.Error("the failing issuer was asked again at once")
	}
	p.publish(key)
	p.age(retryAfter)
	_ = p.expect(t, key, nil)
}

func TestBadAnswers(t *testing.T) {
	for want, handler := range map[string]http.HandlerFunc{
		"status 500":     func(w http.ResponseWriter, _ *http.Request) { http.Error(w, "private", http.StatusInternalServerError) },
		"status 302":     func(w http.ResponseWriter, r *http.Request) { http.Redirect(w, r, "/moved", http.StatusFound) },
		"too large":      func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, strings.Repeat(" ", maxDocumentBytes+1)) },
		"no signing key": func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, `{"private":1}`) },
	} {
		p := newProvider(t)
		p.answer(handler)
		if message := fmt.Sprint(p.expect(t, newKey("k"), ErrUnavailable)); !strings.Contains(message, want) || strings.Contains(message, "private") {
			t.Errorf("got %s, want %q", message, want)
		}
	}
}

func TestKeysAreNotSharedAcrossTrust(t *testing.T) {
	p, key := newProvider(t), newKey("k")
	p.publish(key)
	_ = p.expect(t, key, nil)
	p.cfg.CABundle = ""
	_ = p.expect(t, key, ErrUnavailable)
}

func TestACallerThatLeavesDoesNotEndTheFetch(t *testing.T) {
	p, key := newProvider(t), newKey("k")
	ctx, leave := context.WithCancel(t.Context())
	left := make(chan struct{})
	p.answer(func(w http.ResponseWriter, _ *http.Request) {
		leave()
		<-left
		fmt.Fprint(w, jwks(key.Public()))
	})
	_, err := p.Verify(ctx, p.cfg, sign(key, nil), nil)
	close(left)
	if !errors.Is(err, ErrUnavailable) {
		t.Errorf("got %v", err)
	}
	_ = p.expect(t, key, nil)
}
