package console

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/oauth2"
	"k8s.io/client-go/rest"
)

const (
	sessionCookie = "writ-session"
	// attemptCookie is followed by the state, so that two tabs can sign in at once.
	attemptCookie = "writ-sign-in-"
	attemptTTL    = 10 * time.Minute
	callbackPath  = "/oidc/callback"
)

// oidcDoor admits those whom an OIDC provider vouches for.
type oidcDoor struct {
	Settings
	origin string
	jar    jar
	client *http.Client
	// provider is found on first use, so that the manager starts while it is down.
	provider atomic.Pointer[oidc.Provider]
}

// attempt is what a browser keeps while it is at the provider.
type attempt struct {
	Nonce    string `json:"nonce"`
	Verifier string `json:"verifier"`
	Next     string `json:"next"`
}

// NewShared returns a console that impersonates whoever signs in. Replicas with the same secret share sessions.
func NewShared(config *rest.Config, settings Settings, secret []byte) (*Console, error) {
	origin, err := settings.check()
	if err != nil {
		return nil, err
	}
	door := &oidcDoor{Settings: settings, origin: origin.String()}
	if door.client, err = settings.providerClient(); err != nil {
		return nil, err
	}
	// A change in who is believed, or in what they are called, ends every session.
	purpose := fmt.Sprintf("%q %q", []string{
		door.origin, door.Issuer, door.ClientID, door.ClientSecret, door.UsernameClaim, door.UsernamePrefix, door.GroupsClaim, door.GroupsPrefix,
	}, door.Groups)
	if door.jar, err = newJar(secret, purpose, origin.Scheme == "https"); err != nil {
		return nil, err
	}
	c, err := newConsole(config, door, origin.Host)
	if err != nil {
		return nil, err
	}
	c.mux.HandleFunc("GET "+callbackPath, door.callback)
	c.mux.HandleFunc("POST /sign-out", door.signOut)
	return c, nil
}

func (d *oidcDoor) admit(w http.ResponseWriter, r *http.Request) (*person, bool) {
	var who person
	if d.jar.get(r, sessionCookie, &who) {
		return &who, true
	}
	if r.Method == http.MethodPost {
		back := "/"
		if strings.HasPrefix(r.Referer(), d.origin+"/") {
			back = r.Referer()
		}
		tell(w, http.StatusUnauthorized, message{Title: "Your session has ended", Text: "Nothing was recorded.", Link: back, LinkText: "Sign in and look again"})
	} else if err := d.begin(w, r); err != nil {
		refuseSignIn(w, http.StatusBadGateway, err)
	}
	return nil, false
}

func (d *oidcDoor) discover(ctx context.Context) (*oidc.Provider, *oauth2.Config, error) {
	provider := d.provider.Load()
	if provider == nil {
		var err error
		if provider, err = oidc.NewProvider(oidc.ClientContext(ctx, d.client), d.Issuer); err != nil {
			return nil, nil, fmt.Errorf("the provider %s did not answer as one: %w", d.Issuer, err)
		}
		d.provider.Store(provider)
	}
	return provider, &oauth2.Config{
		ClientID: d.ClientID, ClientSecret: d.ClientSecret, Endpoint: provider.Endpoint(), RedirectURL: d.origin + callbackPath,
		Scopes: append([]string{oidc.ScopeOpenID}, strings.Fields(d.Scopes)...),
	}, nil
}

func (d *oidcDoor) begin(w http.ResponseWriter, r *http.Request) error {
	_, flow, err := d.discover(r.Context())
	if err != nil {
		return err
	}
	state, begun := rand.Text(), attempt{Nonce: rand.Text(), Verifier: oauth2.GenerateVerifier(), Next: r.URL.RequestURI()}
	if err := d.jar.put(w, attemptCookie+state, begun, attemptTTL); err != nil {
		return err
	}
	http.Redirect(w, r, flow.AuthCodeURL(state, oidc.Nonce(begun.Nonce), oauth2.S256ChallengeOption(begun.Verifier)), http.StatusSeeOther)
	return nil
}

func (d *oidcDoor) callback(w http.ResponseWriter, r *http.Request) {
	var begun attempt
	cookie := attemptCookie + r.FormValue("state")
	if !d.jar.get(r, cookie, &begun) {
		refuseSignIn(w, http.StatusBadRequest, errors.New("this sign-in was not begun in this browser, or was begun too long ago"))
		return
	}
	d.jar.drop(w, cookie)
	who, err := d.redeem(r, begun)
	if err == nil {
		err = d.jar.put(w, sessionCookie, who, d.SessionTTL)
	}
	if err != nil {
		refuseSignIn(w, http.StatusForbidden, err)
		return
	}
	http.Redirect(w, r, d.origin+begun.Next, http.StatusSeeOther)
}

func (d *oidcDoor) redeem(r *http.Request, begun attempt) (person, error) {
	if refusal := r.FormValue("error"); refusal != "" {
		return person{}, fmt.Errorf("the provider answered %s %s", refusal, r.FormValue("error_description"))
	}
	ctx := oidc.ClientContext(r.Context(), d.client)
	provider, flow, err := d.discover(ctx)
	if err != nil {
		return person{}, err
	}
	tokens, err := flow.Exchange(ctx, r.FormValue("code"), oauth2.VerifierOption(begun.Verifier))
	// The provider's whole answer is not shown, since it might repeat the client's secret.
	if refused, ok := errors.AsType[*oauth2.RetrieveError](err); ok {
		return person{}, fmt.Errorf("the provider did not take the code: %s %s", refused.Response.Status, refused.ErrorCode)
	} else if err != nil {
		return person{}, err
	}
	raw, _ := tokens.Extra("id_token").(string)
	token, err := provider.Verifier(&oidc.Config{ClientID: d.ClientID}).Verify(ctx, raw)
	if err != nil {
		return person{}, fmt.Errorf("the provider's ID token is not valid: %w", err)
	}
	if !same(token.Nonce, begun.Nonce) {
		return person{}, errors.New("the provider's ID token has the nonce of another sign-in")
	}
	var claims map[string]json.RawMessage
	if err := token.Claims(&claims); err != nil {
		return person{}, err
	}
	return d.person(claims)
}

func (d *oidcDoor) signOut(w http.ResponseWriter, _ *http.Request) {
	d.jar.drop(w, sessionCookie)
	tell(w, http.StatusOK, message{Title: "You have signed out", Text: "You may still be signed in at your provider.", Link: "/", LinkText: "Sign in again"})
}

func refuseSignIn(w http.ResponseWriter, status int, err error) {
	tell(w, status, message{Title: "You are not signed in", Text: sentence(err.Error()), Link: "/", LinkText: "Try again"})
}
