// Command agent is the refund example's agent, for a pod with the label writ.dev/release.
package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"os/signal"
	"strconv"
	"syscall"

	"github.com/writ-dev/writ/examples/refund/agent"
)

const usage = `Usage:
  agent ORDER RUPEES   ask for a refund, as the user whose token is in USER_TOKEN
  agent                wait, so that the above can be run with kubectl exec`

func main() {
	log.SetFlags(0)
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, os.Interrupt)
	defer stop()
	support, err := agent.FromEnvironment()
	if err != nil {
		log.Fatal(err)
	}
	if len(os.Args) == 1 {
		<-ctx.Done()
		return
	}
	amount, err := strconv.ParseInt(os.Args[len(os.Args)-1], 10, 64)
	if err != nil || len(os.Args) != 3 {
		log.Fatal(usage)
	}
	results, err := support.Refund(ctx, os.Args[1], amount)
	for _, result := range results {
		fmt.Println(result)
	}
	if err != nil {
		log.Fatal(err)
	}
}
