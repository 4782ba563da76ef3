package main

import (
	"context"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/signal"
	"syscall"

	"github.com/writ-dev/writ/test/harness"
)

// roleVariable holds a role as JSON. With it, this program is one of the servers that it measures.
const roleVariable = "WRIT_BENCH_ROLE"

const upstreamRole, floorRole, storeRole, diyRole, gatewaysRole = "upstream", "floor", "store", "diy", "gateways"

// role is what a process of this program is to be, and where its peers are.
type role struct {
	Name, Listen         string
	Upstream, Store, OPA string
	// Database is a PostgreSQL URL. Without one, File is a SQLite database.
	Database, File string
	// Sidecars is a file that lists the gateways to host.
	Sidecars string
}

// playRole returns at once if this process has no role, and otherwise never.
func playRole() {
	text := os.Getenv(roleVariable)
	if text == "" {
		return
	}
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	var r role
	err := json.Unmarshal([]byte(text), &r)
	if err == nil {
		err = r.serve(ctx)
	}
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	os.Exit(0)
}

func (r role) serve(ctx context.Context) error {
	handler, err := map[string]func(context.Context) (http.Handler, error){
		upstreamRole: r.upstream, floorRole: r.floor, storeRole: r.store, diyRole: r.diy, gatewaysRole: r.gateways,
	}[r.Name](ctx)
	if err != nil {
		return err
	}
	failed := make(chan error, 1)
	go func() { failed <- http.ListenAndServe(r.Listen, handler) }()
	select {
	case err = <-failed:
	case <-ctx.Done():
	}
	return err
}

// server is a process and where it listens.
type server struct {
	*harness.Process
	address string
}

func (s server) url() string { return "http://" + s.address }

func startRole(ctx context.Context, cluster *harness.Cluster, r role) (server, error) {
	self, err := os.Executable()
	if err != nil {
		return server{}, err
	}
	address, err := harness.FreeAddress()
	if err != nil {
		return server{}, err
	}
	r.Listen = address.String()
	process, err := cluster.Run(ctx, harness.Command{
		Name: r.Name, Path: self, Env: []string{roleVariable + "=" + string(encode(r))}, Ready: listening(r.Listen),
	})
	return server{process, r.Listen}, err
}

func listening(address string) func(context.Context) error {
	return func(ctx context.Context) error {
		connection, err := new(net.Dialer).DialContext(ctx, "tcp", address)
		if err != nil {
			return err
		}
		return connection.Close()
	}
}

// encode is for values of this program's own types, which always have a JSON form.
func encode(value any) []byte {
	data, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return data
}
