package cli

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"
	"k8s.io/cli-runtime/pkg/genericclioptions"

	"github.com/writ-dev/writ/internal/console"
)

func uiCommand(e env) *cobra.Command {
	var port uint16
	cmd := &cobra.Command{
		Use:   "ui",
		Short: "Serve the console on this machine, as your kubeconfig's user",
		Long: `Serve the console on 127.0.0.1 until interrupted. It can see and do what your
kubeconfig's user can. The link that it prints lets in one browser, once.`,
		Example: `  kubectl writ ui -n shop`,
		Args:    cobra.NoArgs,
	}
	cmd.Flags().Uint16Var(&port, "port", 0, "the port to listen on (default: any that is free)")
	kube := addKubeFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM)
		defer stop()
		return e.ui(ctx, kube, int(port))
	}
	return cmd
}

func (e env) ui(ctx context.Context, kube *genericclioptions.ConfigFlags, port int) error {
	api, err := e.connect(kube)
	if err != nil {
		return fmt.Errorf("reading the kubeconfig: %w", err)
	}
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: port})
	if err != nil {
		return fmt.Errorf("%w; choose another --port", err)
	}
	defer listener.Close()
	pages, link, err := console.NewLocal(api, listener.Addr())
	if err != nil {
		return err
	}
	fmt.Fprintln(e.err, "Open this link. It lets in one browser, once. Press Ctrl-C to stop.")
	fmt.Fprintln(e.out, link)
	return pages.Serve(ctx, listener)
}
