package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"os"
	"os/signal"
	"sync"
	"syscall"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"
	"golang.org/x/term"

	"github.com/writ-dev/writ/internal/dev"
	"github.com/writ-dev/writ/internal/gateway"
	"github.com/writ-dev/writ/internal/gateway/bridge"
)

// devSession is one use of kubectl writ dev.
type devSession struct {
	env
	dir, listen, release string
	transcripts, cases   string
	recursive, trust     bool
	// urlFlags are the values of --url, and urls has them by source.
	urlFlags []string
	urls     map[string]string
	// bridges are those of the stdio servers, by stdioServer.key. They are nil once the session has ended.
	bridgesMutex sync.Mutex
	bridges      map[string]*bridge.Local
}

func devCommand(e env) *cobra.Command {
	d := &devSession{env: e, bridges: map[string]*bridge.Local{}}
	cmd := &cobra.Command{
		Use:   "dev DIR",
		Short: "Serve a directory's Release on this machine, and show each decision",
		Long: `Serve the Release in DIR over MCP and HTTP on loopback, with no cluster, until
interrupted. It prints each decision, asks for approvals in the terminal, and
reloads when a file is saved. Promotion gates and containment do not apply.

A credential comes from the variable WRIT_SECRET_<NAME>_<KEY>, such as
WRIT_SECRET_SHOP_TOKEN for the key token of the Secret shop, or else from a
Secret among the files. With neither, calls go out without it.

It starts the stdio servers that you imported on this machine. For a directory
that comes from elsewhere, it shows their commands and needs --trust.`,
		Example: `  kubectl writ dev tickets --url http://127.0.0.1:3001/mcp
  kubectl writ dev tickets --transcripts seen.jsonl --cases seen.yaml`,
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) != 1 || args[0] == stdinArg {
				return fmt.Errorf("name one directory; see %s --help", cmd.CommandPath())
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			d.dir = args[0]
			return d.run(cmd.Context())
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&d.listen, "listen", "127.0.0.1:7411", "The loopback address to serve on")
	flags.StringArrayVar(&d.urlFlags, "url", nil, "Send calls to this URL instead of each Capability's; SOURCE=URL is for one source")
	flags.BoolVar(&d.trust, "trust", false, "Run the commands of the directory's stdio servers, now and until they change")
	flags.StringVar(&d.release, "release", "", "The Release to serve, if the directory has several")
	flags.StringVar(&d.transcripts, "transcripts", "", "On exit, write the conversations to this file, for simulate")
	flags.StringVar(&d.cases, "cases", "", "On exit, write the decisions to this file, as cases for the pack")
	addRecursiveFlag(cmd, &d.recursive)
	return cmd
}

func (d *devSession) run(ctx context.Context) (err error) {
	var mutex sync.Mutex
	d.out, d.err = lockedWriter{&mutex, d.out}, lockedWriter{&mutex, d.err}
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	// A closed standard output would otherwise end the process, and leave its ledger behind.
	signal.Ignore(syscall.SIGPIPE)
	if err := d.checkFlags(); err != nil {
		return err
	}
	loaded := d.snapshot()
	defer d.stopAllServers()
	config, err := d.load(ctx)
	if err != nil {
		return err
	}
	// It was given for the commands as they are now, and not for what a later edit or pull may bring.
	d.trust = false
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", d.listen)
	if err != nil {
		return fmt.Errorf("%w; choose another address with --listen", err)
	}
	defer listener.Close()
	// An interrupt must not cut short the opening or the saving.
	steady := context.WithoutCancel(ctx)
	server, err := dev.Open(steady, config.Config, d.out, slog.New(slog.NewTextHandler(d.err, &slog.HandlerOptions{Level: slog.LevelWarn})))
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, server.Close()) }()

	fmt.Fprintf(d.out, "Serving %s at http://%s/mcp (MCP) and http://%[2]s/v1 (HTTP). Press Ctrl-C to stop.\n",
		config.Pin.Pack.Version, listener.Addr())
	group, running := errgroup.WithContext(ctx)
	group.Go(func() error { return server.Serve(running, listener) })
	group.Go(func() error { return d.watch(running, server, config, loaded) })
	if file, ok := d.in.(*os.File); ok && term.IsTerminal(int(file.Fd())) {
		group.Go(func() error { return server.Ask(running, file) })
	} else {
		fmt.Fprintln(d.err, "Standard input is not a terminal, so requests for approval stay pending.")
	}
	err = d.awaitStop(running, group.Wait)
	return errors.Join(err, d.save(steady, server))
}

// awaitStop waits for the calls in flight once ctx has ended, unless it is interrupted again.
func (d *devSession) awaitStop(ctx context.Context, wait func() error) error {
	stopped := make(chan error, 1)
	go func() { stopped <- wait() }()
	<-ctx.Done()
	// A wrapper such as timeout may deliver one interrupt twice.
	select {
	case err := <-stopped:
		return err
	case <-time.After(time.Second):
	}
	again, stop := signal.NotifyContext(context.WithoutCancel(ctx), os.Interrupt, syscall.SIGTERM)
	defer stop()
	fmt.Fprintln(d.err, "Waiting for the calls in flight. Press Ctrl-C again to stop at once.")
	select {
	case err := <-stopped:
		return err
	case <-again.Done():
		return errors.New("stopped with calls in flight, whose outcome is not known")
	}
}

func (d *devSession) checkFlags() error {
	host, port, err := net.SplitHostPort(d.listen)
	if err == nil && host == "" {
		host, d.listen = "127.0.0.1", net.JoinHostPort("127.0.0.1", port)
	}
	if err != nil || !gateway.IsLoopback(host) {
		return fmt.Errorf("--listen is %q; it must be a loopback address and a port, such as 127.0.0.1:7411, "+
			"since whoever connects can use the tools", d.listen)
	}
	if d.urls, err = parseURLs(d.urlFlags); err != nil {
		return err
	}
	if d.cases != "" && d.cases == d.transcripts {
		return errors.New("--cases and --transcripts name the same file; give each its own")
	}
	return errors.Join(checkOutputFile("--transcripts", d.transcripts), checkOutputFile("--cases", d.cases))
}

// lockedWriter lets several goroutines write to the streams that share its mutex.
type lockedWriter struct {
	mutex  *sync.Mutex
	writer io.Writer
}

func (w lockedWriter) Write(data []byte) (int, error) {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	return w.writer.Write(data)
}
