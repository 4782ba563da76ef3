// Package notify tells a gate's people that a request waits for them. It sends
// each message in the ledger's outbox at least once, while its request is pending.
package notify

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/go-logr/logr"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/ledger"
)

const (
	// An attempt ends well within its lease, so that two replicas do not send a message at once.
	attemptTimeout = 20 * time.Second
	lease          = time.Minute

	firstPause   = 2 * time.Second
	longestPause = 5 * time.Minute
)

// Cluster is what a Notifier reads of Kubernetes.
type Cluster interface {
	Tenant(ctx context.Context, namespace string) (string, error)
	// GateToNotify returns nil unless exactly one gate has the id.
	GateToNotify(ctx context.Context, namespace, id string) (*spec.Gate, error)
	SecretText(ctx context.Context, namespace string, ref spec.SecretKeyRef) (string, error)
}

// Notifier is safe for concurrent use, and several may share a ledger.
type Notifier struct {
	Ledger  *ledger.Ledger
	Cluster Cluster
	Origins Origins
	// ConsoleURL has no final slash. Without it, a message gives a command in place of a link.
	ConsoleURL string
	Log        logr.Logger

	// busy holds each ledger.Route that has a worker.
	busy    sync.Map
	workers sync.WaitGroup
}

// Dispatch starts to send what is due, and does not wait. Each route has a worker of its own, so a dead one holds up no other.
func (n *Notifier) Dispatch(ctx context.Context) error {
	routes, err := n.Ledger.DueRoutes(ctx)
	for _, route := range routes {
		if _, taken := n.busy.LoadOrStore(route, true); taken {
			continue
		}
		n.workers.Go(func() {
			defer n.busy.Delete(route)
			if err := n.drain(ctx, route); err != nil && ctx.Err() == nil {
				n.Log.Info("A notification was not sent, and will be tried again",
					"namespace", route.Namespace, "gate", route.Gate, "destination", route.Destination, "cause", err.Error())
			}
		})
	}
	return err
}

// Wait returns when all that Dispatch has started has ended.
func (n *Notifier) Wait() { n.workers.Wait() }

// drain stops at the first failure, so a destination that is down gets one attempt for each Dispatch, however many messages wait.
func (n *Notifier) drain(ctx context.Context, route ledger.Route) error {
	for {
		message, err := n.Ledger.ClaimMessage(ctx, route, lease)
		if errors.Is(err, ledger.ErrNotFound) {
			return nil
		}
		if err != nil {
			return err
		}
		if err := n.attempt(ctx, message); err != nil {
			return errors.Join(err, n.postpone(ctx, message, err))
		}
	}
}

func (n *Notifier) attempt(ctx context.Context, m ledger.Message) error {
	ctx, cancel := context.WithTimeout(ctx, attemptTimeout)
	defer cancel()
	recipients, err := n.recipients(ctx, &m)
	if err != nil {
		return err
	}
	var names []string
	for _, recipient := range recipients {
		names = append(names, recipient.Name)
	}
	if m.Destination == "" {
		return n.record(ctx, func(tx *ledger.Tx) error { return tx.AddressMessage(m, names) })
	}
	i := slices.Index(names, m.Destination)
	if i < 0 {
		return n.record(ctx, func(tx *ledger.Tx) error { return tx.FinishMessage(m) })
	}
	to, err := n.resolve(ctx, m.Namespace, recipients[i])
	if err != nil {
		return err
	}
	if err := to.send(ctx, newNotice(m, n.ConsoleURL)); err != nil {
		return err
	}
	return n.record(ctx, func(tx *ledger.Tx) error {
		return errors.Join(tx.FinishMessage(m), tx.SetDeliveryFailure(m.Route, ""))
	})
}

// recipients returns who is to be told of a request now, and brings its expiry forward if the gate's ttl was shortened.
func (n *Notifier) recipients(ctx context.Context, m *ledger.Message) ([]spec.Recipient, error) {
	// A namespace that has taken a deleted one's name is told nothing of that one's requests.
	if tenant, err := n.Cluster.Tenant(ctx, m.Namespace); err != nil || tenant != m.Tenant {
		return nil, err
	}
	gate, err := n.Cluster.GateToNotify(ctx, m.Namespace, m.Gate)
	if err != nil {
		return nil, err
	}
	if gate == nil {
		return nil, fmt.Errorf("no single ApprovalGate has the id %q", m.Gate)
	}
	request := &m.Request
	ttl := request.ExpiresAt.Sub(request.RequestedAt)
	if request.ExpiresAt = request.RequestedAt.Add(min(ttl, gate.TTL.Or(ttl))); !m.ClaimedAt.Before(request.ExpiresAt) {
		return nil, nil
	}
	return gate.Notify, nil
}

func (n *Notifier) postpone(ctx context.Context, m ledger.Message, cause error) error {
	const mostDoublings = 16
	pause := firstPause << min(m.Attempt-1, mostDoublings)
	// What is wrong with a gate or a Secret is not stored: Check finds it, for just as long as it lasts.
	failure, sent := errors.AsType[*deliveryError](cause)
	if sent {
		pause = max(pause, failure.retryAfter)
	}
	return n.record(ctx, func(tx *ledger.Tx) error {
		if err := tx.PostponeMessage(m, min(pause, longestPause)); err != nil || !sent || ctx.Err() != nil {
			return err
		}
		return tx.SetDeliveryFailure(m.Route, failure.Error())
	})
}

// record stores how an attempt ended even during a shutdown, which would otherwise repeat or delay the message.
func (n *Notifier) record(ctx context.Context, write func(*ledger.Tx) error) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 5*time.Second)
	defer cancel()
	return n.Ledger.Update(ctx, write)
}
