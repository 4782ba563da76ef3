// Package identity verifies an end user's bearer token, and reads from it who they are.
package identity

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"time"

	"github.com/go-jose/go-jose/v4"
	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/idp"
)

const (
	maxTokenBytes = 64 << 10
	maxKeySources = 256
)

var (
	// ErrInvalid is for a token that proves nothing. No message holds the token.
	ErrInvalid = errors.New("the user's token is not valid")
	// ErrUnavailable is for a token that cannot be judged without keys that are out of reach.
	ErrUnavailable = errors.New("the issuer's keys are unavailable")

	errSignature = invalidf("none of the issuer's keys signed it")
)

func invalidf(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrInvalid, fmt.Sprintf(format, args...))
}

// Verifier verifies tokens, and remembers the keys of the identities that it
// used last. It is safe for concurrent use.
type Verifier struct {
	inline  *lru.Cache[string, idp.KeySet]
	issuers *lru.Cache[issuerID, *issuer]
	proofs  *lru.Cache[[sha256.Size]byte, proof]
}

// proofLifetime is how long a signature that was checked is believed, and so how long a key outlasts its removal.
const proofLifetime = 10 * time.Second

// proof is what one token was found to prove, and under what.
type proof struct {
	cfg   spec.Identity
	names []string
	user  *spec.User
	until time.Time
}

// issuerID includes the CA, so that keys fetched under one Release's trust never serve another's.
type issuerID struct{ url, caBundle string }

// NewVerifier returns a Verifier that knows no keys yet.
func NewVerifier() *Verifier {
	// New fails only for a size that is not positive.
	inline, _ := lru.New[string, idp.KeySet](maxKeySources)
	issuers, _ := lru.New[issuerID, *issuer](maxKeySources)
	proofs, _ := lru.New[[sha256.Size]byte, proof](4096)
	return &Verifier{inline, issuers, proofs}
}

// Verify returns the user whom a token proves. names are what the pack reads
// from the token; no other claim is kept. An error is ErrInvalid or ErrUnavailable.
// The caller must not change the user.
func (v *Verifier) Verify(ctx context.Context, cfg spec.Identity, token string, names []string) (*spec.User, error) {
	if len(token) > maxTokenBytes {
		return nil, invalidf("it exceeds the limit of %d KiB", maxTokenBytes>>10)
	}
	key, now := sha256.Sum256([]byte(token)), time.Now()
	known, ok := v.proofs.Get(key)
	if ok && now.Before(known.until) && slices.Equal(known.names, names) && reflect.DeepEqual(known.cfg, cfg) {
		return known.user, nil
	}
	signed, err := jose.ParseSignedCompact(token, idp.Algorithms)
	if err != nil {
		return nil, invalidf("it is not a JWT signed with one of %v", idp.Algorithms)
	}
	payload, err := v.payload(ctx, cfg, signed)
	if err != nil {
		return nil, err
	}
	claims, expiry, err := readClaims(payload, cfg, time.Now())
	if err != nil {
		return nil, err
	}
	user, err := claims.user(cfg, names)
	if err == nil {
		v.proofs.Add(key, proof{cfg, names, user, now.Add(min(proofLifetime, expiry.Sub(now)))})
	}
	return user, err
}

func (v *Verifier) payload(ctx context.Context, cfg spec.Identity, token *jose.JSONWebSignature) ([]byte, error) {
	if cfg.JWKS == "" {
		id := issuerID{cfg.Issuer, cfg.CABundle}
		source, known := v.issuers.Get(id)
		if !known {
			source = &issuer{url: cfg.Issuer, caBundle: cfg.CABundle}
			if earlier, raced, _ := v.issuers.PeekOrAdd(id, source); raced {
				source = earlier
			}
		}
		return source.verify(ctx, token)
	}
	keys, known := v.inline.Get(cfg.JWKS)
	if !known {
		parsed, faults := idp.ParseKeys([]byte(cfg.JWKS))
		if len(faults) > 0 {
			return nil, fmt.Errorf("%w: %w", ErrUnavailable, faults.Under("identity.jwks"))
		}
		keys = parsed
		v.inline.Add(cfg.JWKS, keys)
	}
	if payload, ok := keys.Verify(token); ok {
		return payload, nil
	}
	return nil, errSignature
}
