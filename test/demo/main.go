// Command demo governs the refund example on a local control plane, and says
// what happens at each step. It exits 0 only if it saw every outcome it names.
package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/writ-dev/writ/test/harness"
	"github.com/writ-dev/writ/test/narrator"
)

func main() {
	dev := flag.Bool("dev", false, "only set up, and keep running until interrupted")
	flag.Parse()

	scenes := []func(*story){
		setUp, paySmallRefund, approveLargeRefund, refuseCallers, refuseWithoutEvidence, refuseOverLimits,
		changeTheAmount, refundOverMCP, expireApproval, sumUp,
	}
	if *dev {
		scenes = []func(*story){widenPack, setUp, handOver}
	}
	if err := run(scenes); err != nil {
		fmt.Fprintf(os.Stderr, "\nThe demo did not finish: %v\n", err)
		os.Exit(1)
	}
}

func run(scenes []func(*story)) error {
	// With SIGPIPE among them, `make demo | head` cleans up too.
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGPIPE)
	defer stop()
	programs, err := harness.Prepare(ctx, os.Stderr)
	if err != nil {
		return err
	}

	s := &story{Narrator: narrator.Narrator{Ctx: ctx, Out: os.Stdout}}
	s.Scene("Start etcd, kube-apiserver and writ-manager on loopback")
	if s.cluster, err = harness.Start(ctx, programs); err != nil {
		return err
	}
	s.Confirm("the webhooks and the ledger API answer")
	if s.Refund, s.Err = s.cluster.NewShortRefund(ctx, "shop"); s.Err == nil {
		for _, scene := range scenes {
			scene(s)
		}
	}
	return s.cluster.Stop(s.Err)
}
