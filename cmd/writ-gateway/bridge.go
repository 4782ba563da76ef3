package main

import (
	"context"
	"flag"
	"fmt"
	"log/slog"
	"net"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/writ-dev/writ/internal/gateway/bridge"
	"github.com/writ-dev/writ/internal/version"
)

// bridgeDrain is the longest timeout of a call. The pod's grace period usually ends first.
const bridgeDrain = 10 * time.Minute

func serveBridge(args []string, log *slog.Logger) (err error) {
	config := bridge.Config{Log: log, Output: func(line string) { log.Info("The server wrote", "line", line) }}
	flags := flag.NewFlagSet("writ-gateway bridge", flag.ExitOnError)
	address := flags.String("listen", ":8080", "the `address` to serve on")
	flags.IntVar(&config.Processes, "processes", bridge.DefaultProcesses, "the most processes of the server; each session has one")
	flags.Func("secret", "a `variable` whose value is removed from all that the server writes; may be repeated", func(name string) error {
		config.Secrets = append(config.Secrets, os.Getenv(name))
		return nil
	})
	if err := flags.Parse(args); err != nil {
		return err
	}
	if os.Getenv(bridge.CredentialVariable) != "" {
		return fmt.Errorf("%s is set, so the server could read it; give it only to writ-gateway install-bridge", bridge.CredentialVariable)
	}
	config.Command = flags.Args()
	if config.Credential, err = bridge.InstalledCredential(); err != nil {
		return err
	}
	b, err := bridge.New(config)
	if err != nil {
		return err
	}
	listener, err := net.Listen("tcp", *address)
	if err != nil {
		return err
	}
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, os.Interrupt)
	defer stop()
	// A second signal ends the process at once.
	context.AfterFunc(ctx, stop)
	log.Info("Serving", "address", listener.Addr().String(), "program", config.Command[0], "version", version.String())
	return b.Serve(ctx, listener, bridgeDrain)
}
