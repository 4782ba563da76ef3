package harness

import (
	"crypto/rand"
	"encoding/json"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync"

	"golang.org/x/oauth2"
)

const loginPage = `<!doctype html><title>Sign in</title>
<form method="post"><label>Username <input name="username" autofocus></label> <button>Sign in</button></form>`

// Login is an OIDC provider on loopback, with the code flow and PKCE, for one client. It asks for no password.
type Login struct {
	*httptest.Server
	// Issuer is on localhost, which to a browser is another site than 127.0.0.1.
	Issuer, ClientID, ClientSecret string

	signer *Issuer
	// people holds the claims of each username.
	people map[string]map[string]any
	// grants holds, by code, the request that each answered.
	grants sync.Map
}

// ServeLogin starts a provider, which the caller closes. A person's claims win over those that it would give.
func ServeLogin(people map[string]map[string]any) (*Login, error) {
	mux := http.NewServeMux()
	l := &Login{Server: httptest.NewUnstartedServer(mux), ClientID: "writ-console", ClientSecret: rand.Text(), people: people}
	l.Issuer = strings.Replace("http://"+l.Listener.Addr().String(), "127.0.0.1", "localhost", 1)
	var err error
	if l.signer, err = NewIssuer(l.Issuer, l.ClientID); err != nil {
		l.Close()
		return nil, err
	}
	mux.HandleFunc("GET /.well-known/openid-configuration", func(w http.ResponseWriter, _ *http.Request) {
		writeJSON(w, map[string]any{
			"issuer": l.Issuer, "jwks_uri": l.Issuer + "/keys", "authorization_endpoint": l.Issuer + "/authorize",
			"token_endpoint": l.Issuer + "/token", "id_token_signing_alg_values_supported": []string{"ES256"},
		})
	})
	mux.HandleFunc("GET /keys", func(w http.ResponseWriter, _ *http.Request) { writeJSON(w, json.RawMessage(l.signer.Identity.JWKS)) })
	mux.HandleFunc("GET /authorize", func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, loginPage) })
	mux.HandleFunc("POST /authorize", l.authorize)
	mux.HandleFunc("POST /token", l.token)
	l.Start()
	return l, nil
}

func writeJSON(w http.ResponseWriter, value any) {
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(value)
}

func (l *Login) authorize(w http.ResponseWriter, r *http.Request) {
	if r.FormValue("client_id") != l.ClientID || r.FormValue("response_type") != "code" || r.FormValue("code_challenge_method") != "S256" {
		http.Error(w, "this is not the code flow with PKCE, for the one client", http.StatusBadRequest)
		return
	}
	answer := url.Values{"state": {r.FormValue("state")}}
	if l.people[r.FormValue("username")] == nil {
		answer.Set("error", "access_denied")
	} else {
		answer.Set("code", rand.Text())
		l.grants.Store(answer.Get("code"), r.Form)
	}
	http.Redirect(w, r, r.FormValue("redirect_uri")+"?"+answer.Encode(), http.StatusSeeOther)
}

func (l *Login) token(w http.ResponseWriter, r *http.Request) {
	id, secret, _ := r.BasicAuth()
	stored, _ := l.grants.LoadAndDelete(r.FormValue("code"))
	grant, granted := stored.(url.Values)
	if !granted || id != l.ClientID || secret != l.ClientSecret || r.FormValue("redirect_uri") != grant.Get("redirect_uri") ||
		oauth2.S256ChallengeFromVerifier(r.FormValue("code_verifier")) != grant.Get("code_challenge") {
		http.Error(w, `{"error": "invalid_grant"}`, http.StatusBadRequest)
		return
	}
	claims := map[string]any{"sub": grant.Get("username"), "nonce": grant.Get("nonce")}
	maps.Copy(claims, l.people[grant.Get("username")])
	writeJSON(w, map[string]string{"token_type": "Bearer", "access_token": rand.Text(), "id_token": l.signer.Token(claims)})
}
