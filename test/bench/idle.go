package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"strconv"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/writ-dev/writ/api/v1alpha1"
	"github.com/writ-dev/writ/internal/core/model"
	"github.com/writ-dev/writ/internal/inflight"
	"github.com/writ-dev/writ/internal/manager/sessions"
	"github.com/writ-dev/writ/test/harness"
)

const (
	idleReplicas = 3
	// The goals: requests to the API server each second, and seconds until a pod that lost its label is refused.
	idleRequestBound, refusalBound = 10, 15
)

// idleFleet is a fleet that is spread over several managers.
type idleFleet struct {
	fleet
	managers []*harness.Process
}

// idle measures what gateways cost while no agent calls. Only PostgreSQL allows several managers.
func (b *bench) idle(ctx context.Context, database string) (found findings, err error) {
	if database != postgres {
		return found, nil
	}
	b.managerEnv = []string{fmt.Sprint(inflight.LimitVariable, "=", managerBoundMiB*mebibyte)}
	r, err := b.startRig(ctx, database)
	if err != nil {
		return found, err
	}
	defer func() { err = r.stop(err) }()
	f := &idleFleet{fleet{rig: r}, []*harness.Process{r.Manager}}
	if err := f.enlist(ctx, b.Releases, b.Gateways); err != nil {
		return found, err
	}
	for len(f.managers) < idleReplicas {
		replica, err := r.AddReplica(ctx)
		if err != nil {
			return found, err
		}
		f.managers = append(f.managers, replica)
	}
	rest := func(ctx context.Context) error { return pause(ctx, b.Duration) }
	for _, phase := range []struct {
		name string
		run  func(context.Context) error
	}{{"before", rest}, {"connect", f.connect}, {"steady", rest}, {"unlabel", f.unlabel}, {"restart", f.restart}} {
		figures, err := f.measure(ctx, phase.name, phase.run)
		if err != nil {
			return found, fmt.Errorf("%s: %w", phase.name, err)
		}
		peak, err := f.peak()
		if err != nil {
			return found, err
		}
		figures = append(figures, atMost("idle_"+phase.name+"_manager_peak_mib", peak, managerBoundMiB))
		// A run is long, so it shows each phase as it ends.
		(&findings{Figures: figures}).print(b.out)
		found.Figures = append(found.Figures, figures...)
	}
	return found, nil
}

// peak returns the most resident memory that any manager has had since it started.
func (f *idleFleet) peak() (highest float64, _ error) {
	for _, manager := range f.managers {
		_, peak, err := resident(manager.PID())
		if err != nil {
			return 0, err
		}
		highest = max(highest, peak)
	}
	return highest, nil
}

func (f *idleFleet) measure(ctx context.Context, phase string, run func(context.Context) error) ([]figure, error) {
	before, err := f.readCounters(ctx)
	if err != nil {
		return nil, err
	}
	began := time.Now()
	if err := run(ctx); err != nil {
		return nil, err
	}
	key, seconds := "idle_"+phase, time.Since(began).Seconds()
	if phase == "unlabel" {
		return []figure{atMost(key+"_seconds", seconds, refusalBound)}, nil
	}
	after, err := f.readCounters(ctx)
	proofs := figure{Key: key + "_api_proof_requests_per_second", Value: (after.proofs - before.proofs) / seconds}
	if phase == "connect" || phase == "restart" {
		return []figure{{Key: key + "_seconds", Value: seconds}, proofs}, err
	}
	return []figure{
		atMost(proofs.Key, proofs.Value, idleRequestBound),
		{Key: key + "_api_requests_per_second", Value: (after.requests - before.requests) / seconds},
		{Key: key + "_transactions_per_second", Value: (after.transactions - before.transactions) / seconds},
		{Key: key + "_managers_cores", Value: (after.cpu["manager"] - before.cpu["manager"]).Seconds() / seconds},
		{Key: key + "_postgres_cores", Value: (after.cpu[postgres] - before.cpu[postgres]).Seconds() / seconds},
	}, err
}

// counters only grow.
type counters struct {
	// requests are all that the API server has served, and proofs those of the kinds that prove pods.
	requests, proofs float64
	transactions     float64
	cpu              map[string]time.Duration
}

var (
	requestCount = regexp.MustCompile(`(?m)^apiserver_request_total\{(.*)\} (\S+)$`)
	// The controllers get namespaces too, so those requests are not counted here. Each would come with a review.
	proofLabels = regexp.MustCompile(
		`resource="(tokenreviews|pods|serviceaccounts|jobs)"|resource="namespaces".*verb="(LIST|WATCH)"|/openid/v1/jwks`)
)

func (f *idleFleet) readCounters(ctx context.Context) (c counters, _ error) {
	metrics, err := f.Admin.Kubectl(ctx, "get", "--raw", "/metrics")
	if err != nil {
		return c, err
	}
	for _, line := range requestCount.FindAllStringSubmatch(metrics, -1) {
		count, err := strconv.ParseFloat(line[2], 64)
		if err != nil {
			return c, err
		}
		if c.requests += count; proofLabels.MatchString(line[1]) {
			c.proofs += count
		}
	}
	var processes []process
	for _, manager := range f.managers {
		processes = append(processes, process{name: "manager", pid: manager.PID()})
	}
	if c.cpu, err = cpuTimes(append(processes, f.databaseProcesses...)); err != nil {
		return c, err
	}
	connection, err := pgx.Connect(ctx, f.ledgerURL)
	if err != nil {
		return c, err
	}
	defer connection.Close(ctx)
	const query = `SELECT xact_commit + xact_rollback FROM pg_stat_database WHERE datname = current_database()`
	err = connection.QueryRow(ctx, query).Scan(&c.transactions)
	return c, err
}

// connect starts the gateways in waves, as a cluster starts pods. Each wave is a process, and the managers take turns.
func (f *idleFleet) connect(ctx context.Context) error {
	const waves = 10 * idleReplicas
	for n := range waves {
		wave := f.sidecars[n*len(f.sidecars)/waves : (n+1)*len(f.sidecars)/waves]
		for i := range wave {
			wave[i].UplinkURL = "https://" + f.Uplinks[n%idleReplicas]
		}
		if _, err := f.rig.host(ctx, wave...); err != nil {
			return err
		}
		if err := accepted(ctx, wave); err != nil {
			return err
		}
	}
	return nil
}

// restart restarts every manager, and ends when each gateway has been served again.
func (f *idleFleet) restart(ctx context.Context) error {
	for _, manager := range f.managers {
		if err := manager.Restart(ctx); err != nil {
			return err
		}
	}
	// The first gateway has lost its label.
	return each(ctx, len(f.agents)-1, manyClients, func(ctx context.Context, i int) error {
		return harness.Eventually(ctx, "an answer", func(ctx context.Context) error { return f.wantRefusal(ctx, i+1, model.CodeNotFound) })
	})
}

func (f *idleFleet) unlabel(ctx context.Context) error {
	pod := f.sidecars[0].pod
	if _, err := f.Admin.Kubectl(ctx, "label", "pod", "-n", pod.Namespace, pod.Name, v1alpha1.LabelRelease+"-"); err != nil {
		return err
	}
	return harness.Eventually(ctx, "a refusal", func(ctx context.Context) error {
		return f.wantRefusal(ctx, 0, sessions.CodeGatewayRefused)
	})
}

// wantRefusal has an agent ask for a run that does not exist, which stores nothing.
func (f *idleFleet) wantRefusal(ctx context.Context, agent int, code string) error {
	err := f.agents[agent].Do(ctx, http.MethodGet, harness.Run{ID: "run-none"}.Path(), nil, new(struct{}))
	if refusal, ok := errors.AsType[*harness.Refusal](err); ok && refusal.Code == code {
		return nil
	}
	return errors.Join(fmt.Errorf("the answer is not %s", code), err)
}
