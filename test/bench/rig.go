package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/prometheus/procfs"

	"github.com/writ-dev/writ/internal/store/storetest"
	"github.com/writ-dev/writ/test/harness"
)

const sqlite, postgres = "sqlite", "postgres"

// unlimitedRate lifts a ceiling of 2,000 calls a second, which 64 clients could reach. The check still runs.
const unlimitedRate = "--max-calls-per-second=1000000"

// rig is Writ on one database, and an upstream.
type rig struct {
	*harness.Cluster
	database string
	upstream server
	// postgres is nil on SQLite, and ledgerURL and databaseProcesses are empty.
	postgres          *storetest.Postgres
	ledgerURL         string
	databaseProcesses []process
	// twin is another rig, if any, that stops with this one.
	twin *rig
}

func (b *bench) startRig(ctx context.Context, database string, managerFlags ...string) (_ *rig, err error) {
	r := &rig{database: database}
	defer func() {
		if err != nil {
			err = r.stop(err)
		}
	}()
	if database == postgres {
		if err := r.startPostgres(ctx, b.Programs); err != nil {
			return nil, err
		}
	}
	r.Cluster, err = harness.StartWith(ctx, b.Programs, harness.ManagerOptions{
		Env: append([]string{"WRIT_DATABASE_URL=" + r.ledgerURL}, b.managerEnv...), Flags: slices.Concat(managerFlags, b.ManagerFlags),
	})
	if err != nil {
		return nil, err
	}
	r.upstream, err = startRole(ctx, r.Cluster, role{Name: upstreamRole})
	return r, err
}

func (r *rig) startPostgres(ctx context.Context, programs *harness.Programs) error {
	bin, err := programs.PostgreSQL(ctx)
	if err != nil {
		return err
	}
	if r.postgres, err = storetest.StartPostgres(ctx, bin); err != nil {
		return err
	}
	if r.ledgerURL, err = r.postgres.NewDatabase(ctx); err != nil {
		return err
	}
	connection, err := pgx.Connect(ctx, r.ledgerURL)
	if err != nil {
		return err
	}
	defer connection.Close(ctx)
	backend, err := procfs.NewProc(int(connection.PgConn().PID()))
	if err != nil {
		return err
	}
	stat, err := backend.Stat()
	r.databaseProcesses = []process{{name: postgres, pid: stat.PPID, withChildren: true}}
	return err
}

// stop ends the manager before its database.
func (r *rig) stop(failure error) error {
	if r.twin != nil {
		failure = r.twin.stop(failure)
	}
	if r.Cluster != nil {
		failure = r.Stop(failure)
	}
	if r.postgres != nil {
		failure = errors.Join(failure, r.postgres.Remove())
	}
	return failure
}

// newRefund returns the refund example in a namespace, pointed at the instant upstream.
func (r *rig) newRefund(ctx context.Context, namespace string) (*harness.Refund, error) {
	const origins = "writ.dev/allowed-origins"
	refund, err := r.NewRefund(ctx, namespace)
	if err != nil {
		return nil, err
	}
	for _, capability := range refund.Capabilities {
		connection := &capability.Spec.Connection
		connection.URL = strings.Replace(connection.URL, refund.Secret.Annotations[origins], r.upstream.url(), 1)
	}
	refund.Secret.Annotations[origins] = r.upstream.url()
	return refund, nil
}

// create is quicker than kubectl apply, and takes a pack of any size.
func (r *rig) create(ctx context.Context, refund *harness.Refund) error {
	for _, object := range refund.Objects {
		kind := object.GetObjectKind().GroupVersionKind()
		if err := r.Client.Create(ctx, object); err != nil {
			return err
		}
		object.GetObjectKind().SetGroupVersionKind(kind)
	}
	return r.AwaitReady(ctx, refund.Release)
}

// serveRefund has the example, after any changes, serve through a real gateway.
func (r *rig) serveRefund(ctx context.Context, namespace string, changes ...func(*harness.Refund) error) (*harness.Refund, error) {
	refund, err := r.newRefund(ctx, namespace)
	if err != nil {
		return nil, err
	}
	for _, change := range changes {
		if err := change(refund); err != nil {
			return nil, err
		}
	}
	if err := r.create(ctx, refund); err != nil {
		return nil, err
	}
	refund.Gateway, err = r.RunPod(ctx, refund.Pod)
	return refund, err
}

func (r *rig) target(name, address string, f front, processes ...process) *target {
	return &target{name: name, database: r.database, address: address, front: f, processes: append(processes,
		process{name: upstreamRole, pid: r.upstream.PID()}, process{name: "client", pid: os.Getpid()})}
}

func (r *rig) writTarget(name string, f *writFront) *target {
	processes := []process{{name: "manager", pid: r.Manager.PID()}, {name: "gateway", pid: f.agent.Gateway.PID()}}
	return r.target(name, strings.TrimPrefix(f.agent.Gateway.URL, "http://"), f, append(processes, r.databaseProcesses...)...)
}

func (r *rig) startFloor(ctx context.Context) (_ *target, err error) {
	rows := role{Name: storeRole, File: r.file("floor.db")}
	if r.postgres != nil {
		if rows.Database, err = r.postgres.NewDatabase(ctx); err != nil {
			return nil, err
		}
	}
	store, err := startRole(ctx, r.Cluster, rows)
	if err != nil {
		return nil, err
	}
	return r.startProxy(ctx, role{Name: floorRole, Store: store.url()}, process{name: storeRole, pid: store.PID()})
}

func (r *rig) startDIY(ctx context.Context) (*target, error) {
	program, err := harness.Output(exec.CommandContext(ctx, filepath.Join(r.Root, "hack", "opa.sh")))
	if err != nil {
		return nil, fmt.Errorf("fetching OPA, which only the target diy needs: %w", err)
	}
	address, err := harness.FreeAddress()
	if err != nil {
		return nil, err
	}
	policy := r.file("refunds.rego")
	if err := os.WriteFile(policy, []byte(diyPolicy), 0o600); err != nil {
		return nil, err
	}
	opa, err := r.Run(ctx, harness.Command{
		Name: "opa", Path: strings.TrimSpace(program), Ready: listening(address.String()),
		Args: []string{"run", "--server", "--addr", address.String(), "--log-level=error", "--skip-version-check", policy},
	})
	if err != nil {
		return nil, err
	}
	audit, err := r.postgres.NewDatabase(ctx)
	if err != nil {
		return nil, err
	}
	return r.startProxy(ctx, role{Name: diyRole, OPA: "http://" + address.String(), Database: audit}, process{name: "opa", pid: opa.PID()})
}

func (r *rig) startProxy(ctx context.Context, as role, peer process) (*target, error) {
	as.Upstream = r.upstream.url()
	started, err := startRole(ctx, r.Cluster, as)
	if err != nil {
		return nil, err
	}
	processes := append([]process{{name: "proxy", pid: started.PID()}, peer}, r.databaseProcesses...)
	return r.target(as.Name, started.address, plainFront{}, processes...), nil
}
