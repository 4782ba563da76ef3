package apiserver

import (
	"context"
	"errors"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/writ-dev/writ/internal/inflight"
)

// withMemory serves a request that may load large payloads within its namespace's share of the manager's memory.
func (s subresource) withMemory(ctx context.Context, tenant tenant, serve func(context.Context) (runtime.Object, error)) (object runtime.Object, err error) {
	ctx, lease := s.tenants.ledger.Memory().Lease(ctx, tenant.uid)
	// The object is encoded after this returns, and the request's context ends after that.
	defer context.AfterFunc(ctx, lease.Release)
	err = lease.Retry(ctx, func() (err error) {
		object, err = serve(ctx)
		return err
	})
	if errors.Is(err, inflight.ErrOverloaded) {
		const retryAfterSeconds = 5
		err = apierrors.NewTooManyRequests("the namespace has too many large requests or results in flight; try again shortly", retryAfterSeconds)
	}
	return object, err
}
