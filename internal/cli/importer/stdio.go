package importer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"slices"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/writ-dev/writ/internal/gateway/bridge"
)

// Stdio is an MCP server that speaks only stdio.
type Stdio struct {
	Command []string `json:"command"`
	// Env holds NAME=VALUE, or only the NAME of a secret, whose value is never kept.
	Env []string `json:"env,omitempty"`
	// Processes is 0 for the bridge's default.
	Processes int `json:"processes,omitempty"`
	// Image has the command. BridgeImage is Writ's gateway.
	Image       string `json:"image,omitempty"`
	BridgeImage string `json:"bridgeImage,omitempty"`
}

func (s *Stdio) or(others *Stdio) *Stdio {
	if s == nil || others == nil {
		return s
	}
	merged := *s
	if s.Env == nil {
		merged.Env = others.Env
	}
	merged.Processes, merged.Image = cmp.Or(s.Processes, others.Processes), cmp.Or(s.Image, others.Image)
	merged.BridgeImage = cmp.Or(s.BridgeImage, others.BridgeImage)
	return &merged
}

// Variable is one value of --env.
type Variable struct {
	Name, Value string
	Secret      bool
}

// Variables skips empty values, which are there only to clear the list.
func (s *Stdio) Variables() (all []Variable) {
	for _, text := range s.Env {
		if name, value, plain := strings.Cut(text, "="); text != "" {
			all = append(all, Variable{name, value, !plain})
		}
	}
	return all
}

// ServerName names the Deployment and the Service of a stdio server.
func (s Settings) ServerName() string { return s.Prefix() + "-server" }

// EnvSecretName names the Secret that holds a stdio server's secret variables.
func (s Settings) EnvSecretName() string { return s.Prefix() + "-env" }

// BridgeURL is where a stdio server's Capabilities send their calls.
func (s Settings) BridgeURL() string { return cmp.Or(s.URL, "http://"+s.ServerName()+":8080/mcp") }

func (s Settings) checkStdio() error {
	switch stdio := s.Stdio; {
	case stdio == nil:
		return nil
	case s.CredentialEnv != "":
		return errors.New("--credential-env is for a server at a URL; give a stdio server its secrets with --env NAME")
	case stdio.Processes < 0:
		return errors.New("--processes must be 1 or more")
	case stdio.BridgeImage != "" && stdio.Image == "":
		return errors.New("--bridge-image needs --image")
	case len(validation.IsDNS1035Label(s.ServerName())) > 0:
		return fmt.Errorf("%s is too long to name the server's Service; shorten --name or --source", s.ServerName())
	}
	seen := map[string]bool{}
	for _, v := range s.Stdio.Variables() {
		switch {
		case !variableName.MatchString(v.Name):
			// It is not quoted, since it may well be the secret.
			return errors.New("--env takes NAME=VALUE, or the NAME of a variable that holds a secret")
		case seen[v.Name]:
			return fmt.Errorf("--env names %s twice", v.Name)
		case v.Name == bridge.CredentialVariable:
			return fmt.Errorf("--env: the server may not have %s", v.Name)
		}
		seen[v.Name] = true
	}
	return nil
}

// inherited are the variables that programs need to run and to find their packages. A server gets no others unless it is
// given them, since it may show its environment to the agent.
var inherited = strings.Fields(`
	HOME LOGNAME PATH SHELL TERM USER LANG LC_ALL TZ TMPDIR XDG_CACHE_HOME XDG_CONFIG_HOME XDG_DATA_HOME XDG_RUNTIME_DIR
	HTTP_PROXY HTTPS_PROXY NO_PROXY SSL_CERT_FILE SSL_CERT_DIR NODE_EXTRA_CA_CERTS NPM_CONFIG_REGISTRY VIRTUAL_ENV DOCKER_HOST
	APPDATA COMSPEC HOMEDRIVE HOMEPATH LOCALAPPDATA PATHEXT PROCESSOR_ARCHITECTURE PROGRAMFILES SYSTEMDRIVE SYSTEMROOT TEMP
	USERNAME USERPROFILE`)

// Local returns how to run the server on this machine.
func (s *Stdio) Local() (bridge.Config, error) {
	config := bridge.Config{Command: s.Command, Processes: s.Processes, Env: []string{}}
	for _, pair := range os.Environ() {
		name, value, _ := strings.Cut(pair, "=")
		if !slices.Contains(inherited, strings.ToUpper(name)) {
			continue
		}
		config.Env = append(config.Env, pair)
		// The URL of a proxy or a registry may have a password.
		if address, err := url.Parse(value); err == nil && address.User != nil {
			config.Secrets = append(config.Secrets, address.User.String())
		}
	}
	for _, v := range s.Variables() {
		if v.Secret {
			if v.Value = os.Getenv(v.Name); v.Value == "" {
				return config, fmt.Errorf("the server needs the variable %s, which --env names; export it", v.Name)
			}
			config.Secrets = append(config.Secrets, v.Value)
		}
		config.Env = append(config.Env, v.Name+"="+v.Value)
	}
	return config, nil
}

// stdioServer is a server that was listed through a bridge here, and is called through one in its pod.
type stdioServer struct{ Source }

func (s stdioServer) define(t *tool, settings Settings) error {
	settings.URL = settings.BridgeURL()
	return s.Source.define(t, withBridgeCredential(settings))
}

func withBridgeCredential(s Settings) Settings {
	s.CredentialEnv = bridge.CredentialVariable
	return s
}

// StdioMCP runs the server of s.Stdio until it has listed its tools.
func StdioMCP(ctx context.Context, s Settings) (Source, error) {
	const keptLines = 20
	config, err := s.Stdio.Local()
	if err != nil {
		return nil, err
	}
	var mutex sync.Mutex
	var output []string
	config.Output = func(line string) {
		mutex.Lock()
		defer mutex.Unlock()
		output = append(output[max(len(output)-keptLines+1, 0):], "| "+line)
	}
	local, err := bridge.Start(config)
	if err != nil {
		return nil, err
	}
	source, err := MCP(ctx, local.URL, local.Credential, withBridgeCredential(s))
	local.Close()
	if err == nil {
		return stdioServer{source}, nil
	}
	// The rest is advice about servers at a URL.
	cause, _, _ := strings.Cut(strings.ReplaceAll(err.Error(), local.URL, s.Stdio.Command[0]), "\n")
	cause = strings.Replace(cause, "The MCP server answered with HTTP 502", "It exited before it answered", 1)
	return nil, errors.New(strings.Join(slices.Concat([]string{cause}, output,
		[]string{"It must speak MCP on its standard input and output. If it needs a variable, pass that with --env"}), "\n"))
}
