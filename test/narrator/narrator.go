// Package narrator tells a story on a terminal while it is acted out.
package narrator

import (
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/writ-dev/writ/test/harness"
)

// Narrator acts and narrates. After the first thing that goes wrong, its methods
// do nothing, so that a scene reads as a plain list of steps.
type Narrator struct {
	Ctx context.Context
	Out io.Writer
	// Observed counts the claims that have held.
	Observed int
	// Err is the first thing that went wrong.
	Err error

	scenes int
}

// Do takes a step.
func (n *Narrator) Do(step func() error) {
	if n.Err == nil {
		n.Err = step()
	}
}

// Print writes each line of text after indent.
func (n *Narrator) Print(indent, text string) {
	if n.Err != nil {
		return
	}
	for line := range strings.Lines(text) {
		fmt.Fprintln(n.Out, strings.TrimRight(indent+line, " \n"))
	}
}

// Scene starts the next scene.
func (n *Narrator) Scene(title string) {
	n.scenes++
	n.Print("", fmt.Sprintf("\n== %d. %s", n.scenes, title))
}

// Say explains what comes next.
func (n *Narrator) Say(text string) { n.Print("   ", "\n"+text) }

// Observe ends the story unless the claim holds.
func (n *Narrator) Observe(claim string, holds bool) {
	n.Do(func() error {
		if !holds {
			return fmt.Errorf("expected that %s", claim)
		}
		return nil
	})
	n.Confirm(claim)
}

// Confirm reports what the steps so far have shown by succeeding.
func (n *Narrator) Confirm(claim string) {
	n.Observed++
	n.Print("   ok  ", claim)
}

// Kubectl shows a command that must succeed, and its output.
func (n *Narrator) Kubectl(user *harness.User, args ...string) (out string) {
	n.Prompt(user, args...)
	n.Do(func() (err error) {
		out, err = user.Kubectl(n.Ctx, args...)
		return err
	})
	n.Print("     ", out)
	return out
}

// Prompt shows a kubectl command without running it.
func (n *Narrator) Prompt(user *harness.User, args ...string) {
	line := user.Name + "$ kubectl"
	for _, arg := range args {
		if strings.ContainsAny(arg, ` "`) {
			arg = "'" + arg + "'"
		}
		line += " " + arg
	}
	n.Print("   ", line)
}
