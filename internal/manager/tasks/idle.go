package tasks

import (
	"context"
	"math/rand/v2"
	"time"

	"github.com/writ-dev/writ/internal/core/record"
	"github.com/writ-dev/writ/internal/manager/sessions"
	"github.com/writ-dev/writ/internal/poll"
	"github.com/writ-dev/writ/internal/store"
	"github.com/writ-dev/writ/internal/uplink"
)

// heldWait is the longest wait in a namespace that awaits adoption, which will change its tenant.
const heldWait = 10 * time.Second

// Idle keeps the gateways that have nothing to do, and wakes one when its Release has a task or another pin.
// It looks for both in one round trip a second, however many gateways wait.
type Idle struct {
	// Gateways is exported for its Period.
	Gateways poll.Group[idleGateway]

	db       *store.Store
	sessions *sessions.Service
	// pins has what each waiting gateway's Release served at the last check.
	pins map[releaseKey]servingPin
}

type idleGateway struct {
	*sessions.Gateway
	pin     string
	hasTask bool
}

type releaseKey struct{ tenant, name string }

// servingPin is the digest that a history gives as of a head.
type servingPin struct {
	head   record.Head
	digest string
}

// NewIdle returns an Idle, which is safe for concurrent use.
func NewIdle(db *store.Store, sessions *sessions.Service) *Idle {
	i := &Idle{db: db, sessions: sessions}
	i.Gateways.Period, i.Gateways.Check = time.Second, i.check
	return i
}

// Hello accepts a gateway. If it asks to wait, the reply comes when there is news, after some minutes, or when ctx ends.
// That reply grants nothing, since the pod may have been refused meanwhile: the gateway has to ask for the task.
func (i *Idle) Hello(ctx context.Context, gateway sessions.Gateway, request uplink.HelloRequest) (uplink.Hello, error) {
	if !request.Wait {
		return i.sessions.Hello(ctx, gateway, uplink.Scope{})
	}
	longest := uplink.MaxHelloWait
	if held, err := i.sessions.Tenants.AwaitsAdoption(ctx, gateway.Tenant, gateway.Namespace); err != nil {
		return uplink.Hello{}, err
	} else if held {
		longest = heldWait
	}
	// Gateways that connected together must not keep asking together.
	ctx, cancel := context.WithTimeout(ctx, longest/2+rand.N(longest/2))
	defer cancel()
	news, woken := i.Gateways.Wait(ctx, idleGateway{Gateway: &gateway, pin: request.Pin})
	if !woken {
		news.pin = request.Pin
	}
	return uplink.Hello{Release: gateway.Release, Pin: news.pin, Waited: true, HasTask: news.hasTask}, nil
}

// check wakes as many gateways as there are tasks, and every gateway that has an old pin.
func (i *Idle) check(ctx context.Context, waiters []*poll.Waiter[idleGateway]) {
	due, heads := map[store.TaskQueue]int{}, map[releaseKey]*record.Head{}
	err := i.db.Peek(ctx, func(r store.Reader) {
		r.DueTasks(i.db.EstimateNow(), due)
		for _, waiter := range waiters {
			if key := (releaseKey{waiter.For.Tenant, waiter.For.Release}); heads[key] == nil {
				heads[key] = &record.Head{}
				r.Head(key.tenant, store.HistoryPrefix+key.name, heads[key])
			}
		}
	})
	if err != nil {
		// The next check tries again. The manager's other background work logs that the ledger is down.
		return
	}
	pins := make(map[releaseKey]servingPin, len(heads))
	for _, waiter := range waiters {
		news := waiter.For
		key := releaseKey{news.Tenant, news.Release}
		if head := heads[key]; head != nil {
			delete(heads, key)
			if pin, err := i.servingPin(ctx, *news.Gateway, *head); err == nil {
				pins[key] = pin
			}
		}
		if pin, known := pins[key]; known {
			news.pin = pin.digest
		}
		if news.hasTask = i.takeTask(ctx, *news.Gateway, due); news != waiter.For {
			waiter.Wake(news)
		}
	}
	i.pins = pins
}

func (i *Idle) servingPin(ctx context.Context, gateway sessions.Gateway, head record.Head) (servingPin, error) {
	if last, known := i.pins[releaseKey{gateway.Tenant, gateway.Release}]; known && last.head == head {
		return last, nil
	}
	hello, err := i.sessions.Hello(ctx, gateway, uplink.Scope{})
	return servingPin{head, hello.Pin}, err
}

// takeTask counts off a due task that a gateway may do. If the gateway never asks for it, the next check wakes another.
func (i *Idle) takeTask(ctx context.Context, gateway sessions.Gateway, due map[store.TaskQueue]int) bool {
	if len(due) == 0 {
		return false
	}
	for _, agent := range []string{"", gateway.Owner().Agent()} {
		if queue := (store.TaskQueue{Tenant: gateway.Tenant, Release: gateway.Release, Agent: agent}); due[queue] > 0 {
			if _, err := i.sessions.Admit(ctx, gateway); err != nil {
				return false
			}
			due[queue]--
			return true
		}
	}
	return false
}
