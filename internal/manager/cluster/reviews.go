package cluster

import (
	"context"
	"encoding/json"
	"strings"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"
	lru "github.com/hashicorp/golang-lru/v2"
	"golang.org/x/sync/semaphore"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/writ-dev/writ/internal/core/model"
	"github.com/writ-dev/writ/internal/memo"
)

const (
	// maxReviews protects the API server when many gateways reconnect at once. The webhooks need it too.
	maxReviews = 32
	// These limit one namespace's reviews: the running ones, and the running and waiting ones together.
	maxNamespaceReviews, maxNamespaceQueue = 16, 256
	// maxUnsignedReviews is for tokens that no known key has signed. They never wait.
	maxUnsignedReviews  = 2
	signingKeysLifetime = 10 * time.Second
)

var errReviewsBusy = model.Errorf(model.Unavailable, model.CodeUnavailable, "Too many gateways' tokens are waiting to be reviewed.").
	WithFix("This is not a denial. Repeat the identical call later.")

// SigningKeys returns the JWKS with which the API server signs service account tokens.
type SigningKeys func(context.Context) ([]byte, error)

// SigningKeysOf reads the keys from an API server. Every service account is allowed to.
func SigningKeysOf(config *rest.Config) SigningKeys {
	api, err := discovery.NewDiscoveryClientForConfig(config)
	return func(ctx context.Context) ([]byte, error) {
		if err != nil {
			return nil, err
		}
		return api.RESTClient().Get().AbsPath("/openid/v1/jwks").Timeout(3 * time.Second).DoRaw(ctx)
	}
}

// reviewLimiter orders the tokens that wait for a TokenReview, so that invalid tokens or one namespace cannot delay the rest.
// A token's signature only picks its queue. Whether the token is accepted is always the API server's decision.
type reviewLimiter struct {
	fetchKeys     SigningKeys
	keys          *memo.Cache[struct{}, jose.JSONWebKeySet]
	all, unsigned *semaphore.Weighted
	namespaces    *lru.Cache[string, reviewQueue]
}

type reviewQueue struct{ admitted, running *semaphore.Weighted }

func newReviewLimiter(keys SigningKeys) *reviewLimiter {
	namespaces, _ := lru.New[string, reviewQueue](4096) // It fails only for a size below 1.
	return &reviewLimiter{
		fetchKeys: keys, keys: memo.New[struct{}, jose.JSONWebKeySet](1, signingKeysLifetime), namespaces: namespaces,
		all: semaphore.NewWeighted(maxReviews), unsigned: semaphore.NewWeighted(maxUnsignedReviews),
	}
}

// acquire waits until a token may be reviewed, and returns the function to call afterwards.
func (l *reviewLimiter) acquire(ctx context.Context, token string) (release func(), err error) {
	keys, err := l.keys.Get(ctx, struct{}{}, func() (jose.JSONWebKeySet, error) { return l.loadKeys(ctx), ctx.Err() })
	if err != nil {
		return nil, err
	}
	// Without keys, tokens cannot be told apart, and share one queue.
	namespace, signed := signedNamespace(token, keys)
	if !signed && len(keys.Keys) > 0 {
		// Review it anyway, because its key may be newer than the cached keys.
		if !l.unsigned.TryAcquire(1) {
			return nil, errReviewsBusy
		}
		return func() { l.unsigned.Release(1) }, nil
	}
	queue := l.queue(namespace)
	if !queue.admitted.TryAcquire(1) {
		return nil, errReviewsBusy
	}
	if err = queue.running.Acquire(ctx, 1); err == nil {
		if err = l.all.Acquire(ctx, 1); err == nil {
			return func() { l.all.Release(1); queue.running.Release(1); queue.admitted.Release(1) }, nil
		}
		queue.running.Release(1)
	}
	queue.admitted.Release(1)
	return nil, err
}

func (l *reviewLimiter) queue(namespace string) reviewQueue {
	queue := reviewQueue{admitted: semaphore.NewWeighted(maxNamespaceQueue), running: semaphore.NewWeighted(maxNamespaceReviews)}
	if known, found, _ := l.namespaces.PeekOrAdd(namespace, queue); found {
		return known
	}
	return queue
}

// loadKeys returns no keys if they cannot be read, so that the failure is cached too.
func (l *reviewLimiter) loadKeys(ctx context.Context) (keys jose.JSONWebKeySet) {
	data, err := l.fetchKeys(ctx)
	if err == nil {
		err = json.Unmarshal(data, &keys)
	}
	if err != nil {
		log.FromContext(ctx).Error(err, "Reading /openid/v1/jwks failed, so all gateways' tokens share one queue for review")
	}
	return keys
}

// signedNamespace returns the namespace of a service account's token, if one of the keys has signed it.
func signedNamespace(token string, keys jose.JSONWebKeySet) (namespace string, signed bool) {
	parsed, err := jwt.ParseSigned(token, []jose.SignatureAlgorithm{jose.RS256, jose.ES256, jose.ES384, jose.ES512})
	if err != nil {
		return "", false
	}
	for _, key := range keys.Keys {
		var claims jwt.Claims
		if id := parsed.Headers[0].KeyID; (id == "" || id == key.KeyID) && parsed.Claims(key, &claims) == nil {
			namespace, _, _ = strings.Cut(strings.TrimPrefix(claims.Subject, "system:serviceaccount:"), ":")
			return namespace, true
		}
	}
	return "", false
}
