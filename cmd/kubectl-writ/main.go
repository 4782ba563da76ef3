// Command kubectl-writ is Writ's kubectl plugin.
package main

import (
	"context"
	"os"

	"github.com/writ-dev/writ/internal/cli"
)

func main() {
	os.Exit(cli.Run(context.Background(), os.Args[1:], os.Stdin, os.Stdout, os.Stderr))
}
