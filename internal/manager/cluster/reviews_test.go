package cluster

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"encoding/json"
	"errors"
	"testing"
	"testing/synctest"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"
	authenticationv1 "k8s.io/api/authentication/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

var errReviewed = errors.New("the token reached the API server")

// slowReviews is an API server that answers the review of one token, and of no other.
type slowReviews struct {
	client.Client
	answered string
}

func (s slowReviews) Create(ctx context.Context, object client.Object, _ ...client.CreateOption) error {
	if object.(*authenticationv1.TokenReview).Spec.Token != s.answered {
		<-ctx.Done()
	}
	return errReviewed
}

// newIssuer returns a function that signs a new token for a namespace, and the keys that verify it.
func newIssuer(t *testing.T) (func(namespace string) string, SigningKeys) {
	t.Helper()
	private, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		t.Fatal(err)
	}
	signer, err := jose.NewSigner(jose.SigningKey{Algorithm: jose.ES256, Key: jose.JSONWebKey{Key: private, KeyID: "k"}}, nil)
	if err != nil {
		t.Fatal(err)
	}
	sign := func(namespace string) string {
		token, _ := jwt.Signed(signer).Claims(map[string]any{"kubernetes.io": binding{Namespace: namespace}, "jti": rand.Text()}).Serialize()
		return token
	}
	return sign, func(context.Context) ([]byte, error) {
		return json.Marshal(jose.JSONWebKeySet{Keys: []jose.JSONWebKey{{Key: private.Public(), KeyID: "k"}}})
	}
}

func TestJunkTokensDoNotQueueAheadOfAPod(t *testing.T) {
	sign, keys := newIssuer(t)
	forge, _ := newIssuer(t)
	for name, junk := range map[string]func() string{
		"random text":                rand.Text,
		"signed with another key":    func() string { return forge("shop") },
		"another namespace's tokens": func() string { return sign("noisy") },
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				token := sign("shop")
				c := New(slowReviews{answered: token}, nil, nil, keys, "")
				for range 2 * maxReviews {
					go func() { _, _ = c.Authenticate(t.Context(), junk()) }()
				}
				synctest.Wait()
				var err error
				go func() { _, err = c.Authenticate(t.Context(), token) }()
				if synctest.Wait(); !errors.Is(err, errReviewed) {
					t.Errorf("the pod's token was not reviewed: %v", err)
				}
			})
		})
	}
}

func TestATokenIsReviewedWhenItsKeyIsNotKnown(t *testing.T) {
	sign, _ := newIssuer(t)
	_, older := newIssuer(t)
	for name, keys := range map[string]SigningKeys{
		"the key is new":          older,
		"the keys cannot be read": func(context.Context) ([]byte, error) { return nil, errors.New("forbidden") },
	} {
		token := sign("shop")
		if _, err := New(slowReviews{answered: token}, nil, nil, keys, "").Authenticate(t.Context(), token); !errors.Is(err, errReviewed) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}
