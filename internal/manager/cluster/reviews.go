package cluster

import (
	"context"

	lru "github.com/hashicorp/golang-lru/v2"
	"golang.org/x/sync/semaphore"

	"github.com/writ-dev/writ/internal/core/model"
)

const (
	// maxReviews protects the API server when many gateways reconnect at once. The webhooks need it too.
	maxReviews = 32
	// These limit one namespace's reviews: the running ones, and the running and waiting ones together.
	maxNamespaceReviews, maxNamespaceQueue = 16, 256
	// maxUnsignedReviews is for tokens that no known key has signed. They never wait.
	maxUnsignedReviews = 2
)

var errReviewsBusy = model.Errorf(model.Unavailable, model.CodeUnavailable, "Too many gateways' tokens are waiting to be reviewed.").
	WithFix("This is not a denial. Repeat the identical call later.")

// reviewLimiter orders the tokens that wait for a TokenReview, so that invalid tokens or one namespace cannot delay the rest.
type reviewLimiter struct {
	all, unsigned *semaphore.Weighted
	namespaces    *lru.Cache[string, reviewQueue]
}

type reviewQueue struct{ admitted, running *semaphore.Weighted }

func newReviewLimiter() *reviewLimiter {
	namespaces, _ := lru.New[string, reviewQueue](4096) // It fails only for a size below 1.
	return &reviewLimiter{
		all: semaphore.NewWeighted(maxReviews), unsigned: semaphore.NewWeighted(maxUnsignedReviews), namespaces: namespaces,
	}
}

// acquire waits until a token may be reviewed, and returns the function to call afterwards.
// While the cluster's keys cannot be read, tokens have no namespace, and share one queue.
func (l *reviewLimiter) acquire(ctx context.Context, token tokenClaims) (release func(), err error) {
	if token.forged {
		// Review it anyway, because its key may be newer than the cached keys.
		if !l.unsigned.TryAcquire(1) {
			return nil, errReviewsBusy
		}
		return func() { l.unsigned.Release(1) }, nil
	}
	queue := l.queue(token.Namespace)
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
