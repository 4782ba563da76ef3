// Package calls authorizes an agent's tool calls, and settles those that were sent.
//
// Package authorize makes each decision. This package reads the facts for it, and records it in a transaction
// that checks those facts again.
package calls

import (
	"context"

	"github.com/go-logr/logr"
	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/writ-dev/writ/internal/core/authorize"
	"github.com/writ-dev/writ/internal/core/graph"
	"github.com/writ-dev/writ/internal/core/model"
	"github.com/writ-dev/writ/internal/manager/catalog"
	"github.com/writ-dev/writ/internal/manager/dispatch"
	"github.com/writ-dev/writ/internal/manager/quota"
	"github.com/writ-dev/writ/internal/manager/records"
	"github.com/writ-dev/writ/internal/manager/sessions"
	"github.com/writ-dev/writ/internal/store"
)

// Checkpoint is what calls need of checkpoint.Guard.
type Checkpoint interface {
	Watch(store.Reader) func() error
	Misses(tenant string, keys []string, found []model.Stop) bool
	Publish(context.Context) error
}

// Keys is what calls need of keyring.Keys.
type Keys interface {
	SigningID() string
	Salt(tenant, digest string) string
}

// Graph finds the decisions that an agent cites as precedents.
type Graph interface {
	Get(ctx context.Context, tenant, decision string) (*graph.Summary, error)
}

// Observer is told of each decision and settlement once it is recorded. The call's run is locked meanwhile.
type Observer interface {
	Decided(authorize.DecisionPayload)
	Settled(authorize.DecisionPayload, authorize.SettlementPayload)
}

// Options are what a Service depends on.
type Options struct {
	DB         *store.Store
	Checkpoint Checkpoint
	Cluster    sessions.Gates
	Keys       Keys
	Graph      Graph
	Catalog    *catalog.Service
	Sessions   *sessions.Service
	Cache      *sessions.RunCache
	Dispatch   *dispatch.Service
	Limiter    *quota.Limiter
	Builtins   []sessions.Builtin
	Log        logr.Logger
	// Observer may be nil.
	Observer Observer
}

// Service is safe for concurrent use.
type Service struct {
	Options
	// claims keeps each claim until its gateway reports, so that settling it needs no read.
	claims  *lru.Cache[claimKey, openClaim]
	waiters *waiters
}

type claimKey struct{ tenant, attempt string }

// openClaim is a claim, with its entry as the base of its settlement's.
type openClaim struct {
	details *records.CallDetails
	base    store.Base
}

// New returns a Service.
func New(options Options) *Service {
	claims, _ := lru.New[claimKey, openClaim](2048) // It fails only for a size below 1.
	return &Service{Options: options, claims: claims, waiters: newWaiters(options.DB)}
}
