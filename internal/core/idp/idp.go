// Package idp checks the settings of a Release's identity provider, and parses its keys and CA bundle.
// It never contacts the provider.
package idp

import (
	"crypto/x509"
	"errors"
	"net/netip"
	"net/url"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/contract"
)

// Check lists what is wrong with an identity, without contacting its issuer.
func Check(cfg spec.Identity) contract.Faults {
	var faults contract.Faults
	if cfg.Audience == "" {
		faults.Addf("audience", "is required: the aud that tokens carry")
	}
	switch {
	case cfg.Issuer == "":
		faults.Addf("issuer", "is required: the iss that tokens carry")
	case cfg.JWKS == "":
		if err := checkIssuer(cfg.Issuer); err != nil {
			faults.Addf("issuer", "%v, or else set jwks", err)
		}
	}
	if cfg.JWKS != "" {
		_, keyFaults := ParseKeys([]byte(cfg.JWKS))
		faults = append(faults, keyFaults.Under("jwks")...)
	}
	if _, err := Roots(cfg.CABundle); err != nil {
		faults.Addf("caBundle", "%v", err)
	} else if cfg.CABundle != "" && cfg.JWKS != "" {
		faults.Addf("caBundle", "is only for discovery, which jwks replaces; remove one of them")
	}
	return faults
}

func checkIssuer(issuer string) error {
	u, err := SecureURL(issuer)
	if err == nil && (u.RawQuery != "" || u.Fragment != "") {
		return errors.New("must have no query or fragment")
	}
	return err
}

// SecureURL parses a URL that is safe to fetch keys from: https, or http on loopback.
func SecureURL(raw string) (*url.URL, error) {
	u, err := url.Parse(raw)
	if err != nil || u.Hostname() == "" || u.User != nil || !isSecure(u) {
		return nil, errors.New("must be an https URL without a user name (http only on loopback)")
	}
	return u, nil
}

func isSecure(u *url.URL) bool {
	address, err := netip.ParseAddr(u.Hostname())
	loopback := u.Hostname() == "localhost" || (err == nil && address.IsLoopback())
	return u.Scheme == "https" || (u.Scheme == "http" && loopback)
}

// Roots parses a CA bundle. For an empty bundle it returns nil, which means the system's roots.
func Roots(bundle string) (*x509.CertPool, error) {
	if bundle == "" {
		return nil, nil
	}
	pool := x509.NewCertPool()
	if !pool.AppendCertsFromPEM(trimBOM([]byte(bundle))) {
		return nil, errors.New("holds no PEM certificate; give the text that starts with -----BEGIN CERTIFICATE-----, not its base64")
	}
	return pool, nil
}
