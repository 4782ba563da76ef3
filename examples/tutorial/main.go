// Command tutorial is the MCP server of docs/tutorial.md, and a client that stands in for an agent.
package main

import (
	"context"
	"errors"
	"log"
	"os"
	"os/signal"
	"syscall"
)

const usage = `usage:
  tutorial serve ADDRESS    serve the shop to callers that have SHOP_TOKEN
  tutorial call TOOL JSON   call a tool at WRIT_MCP_URL, in the conversation that CONVERSATION names
  tutorial wait             wait, so that call can be run with kubectl exec`

func main() {
	log.SetFlags(0)
	if err := run(os.Args[1:]); err != nil {
		log.Fatal(err)
	}
}

func run(args []string) error {
	switch {
	case len(args) == 2 && args[0] == "serve":
		return serve(args[1])
	case len(args) == 3 && args[0] == "call":
		return call(context.Background(), args[1], args[2])
	case len(args) == 1 && args[0] == "wait":
		ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, os.Interrupt)
		defer stop()
		<-ctx.Done()
		return nil
	}
	return errors.New(usage)
}
