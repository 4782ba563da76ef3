package manager

import (
	"context"
	"fmt"
	"net"
	"os"
	"strings"

	"github.com/writ-dev/writ/internal/console"
	"github.com/writ-dev/writ/internal/manager/chain/keyring"
)

// EnvConsoleClientSecret holds the console's secret at its OIDC provider. A public client has none.
const EnvConsoleClientSecret = "WRIT_CONSOLE_CLIENT_SECRET"

// addConsole serves the console, if it is turned on. Its sessions are sealed with a key derived from one that all replicas have.
func (p *process) addConsole(ctx context.Context) error {
	if p.Console.Issuer == "" {
		return nil
	}
	p.Console.URL, p.Console.ClientSecret = p.ConsoleURL, strings.TrimSpace(os.Getenv(EnvConsoleClientSecret))
	pages, err := console.NewShared(p.manager.GetConfig(), p.Console, p.keys.ledger.Data()[keyring.EncryptionKeyName])
	if err != nil {
		return err
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", p.Console.Address)
	if err != nil {
		return fmt.Errorf("--console-bind-address: %w", err)
	}
	return p.manager.Add(onEveryReplica(func(ctx context.Context) error { return pages.Serve(ctx, listener) }))
}
