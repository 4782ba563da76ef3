package cli

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/writ-dev/writ/internal/cli/importer"
	"github.com/writ-dev/writ/internal/client"
	"github.com/writ-dev/writ/internal/gateway/bridge"
	"github.com/writ-dev/writ/internal/version"
)

// addStdioFlags lets a command take DIR and a server's command, in place of URL and DIR.
func (i *importing) addStdioFlags(cmd *cobra.Command) {
	var isStdio bool
	var stdio importer.Stdio
	flags := cmd.Flags()
	flags.BoolVar(&isStdio, "stdio", false, "run the command after --, which speaks MCP on its standard input and output")
	flags.StringArrayVar(&stdio.Env, "env", nil,
		"with --stdio, a variable for the server: NAME=VALUE, or the NAME of one that holds a secret, which is never written down")
	flags.IntVar(&stdio.Processes, "processes", 0,
		fmt.Sprintf("with --stdio, the most processes of the server, which has one for each run (default %d)", bridge.DefaultProcesses))
	flags.StringVar(&stdio.Image, "image", "", "with --stdio, an image that has the command, for the server's Deployment")
	flags.StringVar(&stdio.BridgeImage, "bridge-image", "", "with --image, Writ's gateway image (default: the one that the cluster uses)")
	withURL := cmd.Args
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		switch {
		case !isStdio && slices.ContainsFunc([]string{"env", "processes", "image", "bridge-image"}, flags.Changed):
			return errors.New("--env, --processes, --image and --bridge-image are for a server that --stdio runs")
		case !isStdio && cmd.ArgsLenAtDash() == 1:
			return errors.New("add --stdio to run the command after --")
		case !isStdio:
			return withURL(cmd, args)
		case cmd.ArgsLenAtDash() != 1 || len(args) < 2:
			return fmt.Errorf("name the directory, and then the server's command: %s DIR --stdio -- COMMAND", cmd.CommandPath())
		case flags.Changed("processes") && stdio.Processes < 1:
			return errors.New("--processes must be 1 or more")
		}
		i.Dir, stdio.Command, i.Settings.Stdio = args[0], args[1:], &stdio
		return checkProgram(args[1])
	}
}

// checkProgram refuses what only a shell could run. It quotes nothing, since that may hold a secret.
func checkProgram(program string) error {
	if _, err := exec.LookPath(program); err == nil {
		return nil
	}
	name, _, assigns := strings.Cut(program, "=")
	switch {
	case assigns && !strings.ContainsAny(name, `/\ `):
		return errors.New("no shell runs the command, so give its variables with --env, before --")
	case strings.Contains(program, " "):
		return errors.New("no program has that name, which holds a space; do not put the whole command in quotes")
	}
	return nil
}

// findBridgeImage sets that of a server which is to run in a pod, unless it is known.
func (i *importing) findBridgeImage(ctx context.Context) {
	stdio := i.Settings.Stdio
	if stdio == nil || stdio.Image == "" || stdio.BridgeImage != "" {
		return
	}
	var err error
	if stdio.BridgeImage, err = i.gatewayImage(ctx); err != nil {
		// A build that is not a release has a version that no tag can hold.
		stdio.BridgeImage = "writ-gateway:" + strings.NewReplacer("(", "", ")", "", "+", "-").Replace(version.String())
		i.notice("The cluster did not say which gateway image it uses (%v).", err)
		i.notice("So the bridge comes from %s. To change that, import again with --bridge-image.", stdio.BridgeImage)
	}
}

// gatewayImage looks only in the namespace that Writ's webhook names, since anyone can label a pod as the manager's.
func (i *importing) gatewayImage(ctx context.Context) (string, error) {
	api, err := i.connect(i.kube)
	if err != nil {
		return "", err
	}
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	injection, err := client.Injection.Get(ctx, api, "writ")
	if err != nil {
		return "", err
	}
	if len(injection.Webhooks) == 0 || injection.Webhooks[0].ClientConfig.Service == nil {
		return "", errors.New("the manager runs outside it")
	}
	api.Namespace = injection.Webhooks[0].ClientConfig.Service.Namespace
	pods, err := client.Pods.ListAll(ctx, api, client.ListOptions{Labels: "app.kubernetes.io/name=writ-manager"})
	if err != nil {
		return "", err
	}
	for _, pod := range pods {
		for _, variable := range pod.Spec.Containers[0].Env {
			if variable.Name == "GATEWAY_IMAGE" && variable.Value != "" {
				return variable.Value, nil
			}
		}
	}
	return "", fmt.Errorf("no manager in %s has GATEWAY_IMAGE", api.Namespace)
}

// checkRememberedEnv refuses variables that only the directory asks for. One such as NODE_OPTIONS can run any code.
func (i *importing) checkRememberedEnv(s importer.Settings) error {
	if s.Stdio == nil || i.Settings.Stdio.Env != nil || len(s.Stdio.Variables()) == 0 {
		return nil
	}
	sources, err := importer.Sources(i.Dir)
	if err != nil {
		return err
	}
	for _, last := range sources {
		if last.Source == s.Source && last.Stdio != nil {
			if _, ok := trusted(i.Dir, last.Stdio); ok {
				return nil
			}
		}
	}
	flags := ""
	for _, text := range s.Stdio.Env {
		flags += " --env " + shellWord(text)
	}
	return fmt.Errorf("%s remembers variables that you have not given the server on this machine; check them, and add:%s", i.Dir, flags)
}

// trustCommand lets dev run what the user has just run.
func (i *importing) trustCommand() {
	if i.Settings.Stdio == nil {
		return
	}
	if err := trust(i.Dir, i.Settings.Stdio); err != nil {
		i.notice("kubectl writ dev will need --trust to run this command: %v.", err)
	}
}

func (p *page) importEnvSecret(s importer.Settings) {
	if s.Stdio == nil {
		return
	}
	literals := ""
	for _, variable := range s.Stdio.Variables() {
		if variable.Secret {
			literals += fmt.Sprintf(` --from-literal=%s="${%[1]s:?}"`, variable.Name)
		}
	}
	if literals != "" {
		p.line("  kubectl create secret generic %s%s", s.EnvSecretName(), literals)
	}
}
