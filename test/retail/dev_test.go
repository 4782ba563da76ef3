package retail

import (
	"context"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/writ-dev/writ/test/harness"
)

func TestOnALaptop(t *testing.T) {
	t.Parallel()
	s := startShop(t)
	built, address := must(programs()), must(harness.FreeAddress()).String()
	log := must(os.Create(filepath.Join(t.TempDir(), "dev.log")))
	defer log.Close()
	dev := exec.Command(filepath.Join(built.Bin(), "kubectl-writ"), "dev", "examples/retail", "--url", s.url, "--listen", address)
	dev.Dir, dev.Env, dev.Stdout, dev.Stderr = built.Root, []string{}, log, log
	if err := dev.Start(); err != nil {
		t.Fatal(err)
	}
	running, exited := context.WithCancel(t.Context())
	ended := make(chan error, 1)
	go func() {
		ended <- dev.Wait()
		exited()
	}()
	defer func() {
		_ = dev.Process.Signal(syscall.SIGTERM)
		if err := <-ended; err != nil {
			t.Errorf("kubectl writ dev: %v\n%.2000s", err, must(os.ReadFile(log.Name())))
		}
	}()
	err := harness.Eventually(running, "kubectl writ dev", func(ctx context.Context) error {
		connection, err := new(net.Dialer).DialContext(ctx, "tcp", address)
		if err != nil {
			return err
		}
		return connection.Close()
	})
	if err != nil {
		t.Fatal(err)
	}
	client := must(harness.Agent{Gateway: &harness.Gateway{MCPURL: "http://" + address + "/mcp"}}.ConnectMCP(t.Context()))
	defer client.Close()
	playAll(t, s, client)
}
