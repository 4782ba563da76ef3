// Package runs opens runs, and authorizes and settles their calls. It joins
// the pure decisions of package authorize to the ledger and the cluster.
package runs

import (
	"context"
	"errors"

	"github.com/go-logr/logr"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/ledger"
	"github.com/writ-dev/writ/internal/manager/checkpoint"
	"github.com/writ-dev/writ/internal/manager/identity"
)

var (
	// ErrUnauthenticated is what a Cluster wraps for a token that proves no governed pod.
	ErrUnauthenticated = errors.New("not a governed pod")
	// ErrNotFound is what a Cluster wraps for an object that does not exist.
	ErrNotFound = errors.New("not found")
)

// Workload is the pod that a gateway has proved itself to be in.
type Workload struct {
	// Tenant is whose records in the ledger are the namespace's.
	Tenant, Namespace, Release, ServiceAccount, Pod string
	// Contained says that the pod was admitted under Network containment.
	Contained bool
	// Secrets names those that the pod's own containers can read.
	Secrets []string
	Job     Job
}

// Cluster is what runs need of Kubernetes.
type Cluster interface {
	Authenticate(ctx context.Context, podToken string) (Workload, error)
	Release(ctx context.Context, namespace, name string) (spec.Release, error)
	// Gates returns a namespace's ApprovalGates with their ids filled in. live bypasses any cache.
	Gates(ctx context.Context, namespace string, live bool) ([]spec.Gate, error)
	// Credential returns what a connection's Secrets hold, if they allow its origins.
	Credential(ctx context.Context, namespace string, connection spec.Connection) (Credential, error)
	// Exposure says how a service account could get a connection's Secrets from Kubernetes, or returns "".
	Exposure(ctx context.Context, namespace, account string, connection spec.Connection) (string, error)
}

// Options are what a Service works with.
type Options struct {
	Ledger   *ledger.Ledger
	Guard    *checkpoint.Guard
	Cluster  Cluster
	Verifier *identity.Verifier
	// Limits that are 0 take their defaults.
	Limits Limits
	Log    logr.Logger
}

// Service is safe for concurrent use.
type Service struct {
	ledger   *ledger.Ledger
	guard    *checkpoint.Guard
	cluster  Cluster
	verifier *identity.Verifier
	log      logr.Logger
	metrics  *metrics
	limiter  *limiter
	// turns has one call of a run decided at a time. The ledger would catch a race
	// anyway; this keeps parallel calls from retrying against each other.
	turns  turns
	recall *recall
}

// New returns a Service.
func New(options Options) *Service {
	return &Service{
		ledger: options.Ledger, guard: options.Guard, cluster: options.Cluster, verifier: options.Verifier, log: options.Log,
		limiter: newLimiter(options.Limits), metrics: newMetrics(), recall: newRecall(),
	}
}
