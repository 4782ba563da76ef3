package harness

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
)

// User is someone whom the API server authenticates.
type User struct {
	Name string
	// Kubeconfig is the path of the user's kubeconfig.
	Kubeconfig string

	cluster *Cluster
}

// AddUser makes a user with a client certificate, whose kubeconfig points at a namespace.
func (c *Cluster) AddUser(namespace, name string, groups ...string) (*User, error) {
	// envtest's certificate authority is not safe for concurrent use.
	c.mu.Lock()
	user, err := c.plane.AddUser(envtest.User{Name: name, Groups: groups}, nil)
	c.mu.Unlock()
	if err != nil {
		return nil, err
	}
	kubeconfig, err := user.KubeConfig()
	if err != nil {
		return nil, err
	}
	return c.saveUser(namespace, name, kubeconfig, nil)
}

// saveUser writes a kubeconfig for a namespace, with other credentials if any are given.
func (c *Cluster) saveUser(namespace, name string, kubeconfig []byte, credentials *clientcmdapi.AuthInfo) (*User, error) {
	config, err := clientcmd.Load(kubeconfig)
	if err != nil {
		return nil, err
	}
	current := config.Contexts[config.CurrentContext]
	current.Namespace = namespace
	if credentials != nil {
		config.AuthInfos[current.AuthInfo] = credentials
	}
	// A colon would split KUBECONFIG in two.
	user := &User{Name: name, Kubeconfig: c.path("run", "users", namespace, url.QueryEscape(name)), cluster: c}
	return user, clientcmd.WriteToFile(*config, user.Kubeconfig)
}

// Kubectl runs kubectl as the user, with Writ's plugin on its PATH, and returns
// its standard output. The error holds all that it printed.
func (u *User) Kubectl(ctx context.Context, args ...string) (string, error) {
	return u.Pipe(ctx, nil, args...)
}

// Pipe is Kubectl with standard input.
func (u *User) Pipe(ctx context.Context, input []byte, args ...string) (string, error) {
	c := u.cluster
	cmd := exec.CommandContext(ctx, filepath.Join(c.Assets, "kubectl"), args...)
	cmd.Dir = c.Root
	cmd.Env = append(os.Environ(),
		"KUBECONFIG="+u.Kubeconfig,
		"KUBECACHEDIR="+c.path("run", "kubectl-cache"),
		"KUBERC=off",
		"PATH="+c.Bin()+string(os.PathListSeparator)+os.Getenv("PATH"))
	var stdout, stderr bytes.Buffer
	cmd.Stdin, cmd.Stdout, cmd.Stderr = bytes.NewReader(input), &stdout, &stderr
	if err := cmd.Run(); err != nil {
		if ctx.Err() != nil {
			return "", ctx.Err()
		}
		return stdout.String(), &KubectlError{Args: args, Stdout: stdout.String(), Stderr: stderr.String(), Cause: err}
	}
	return stdout.String(), nil
}

// KubectlError is a run of kubectl that failed.
type KubectlError struct {
	Args           []string
	Stdout, Stderr string
	Cause          error
}

func (e *KubectlError) Error() string {
	return fmt.Sprintf("kubectl %s: %v\n%s", strings.Join(e.Args, " "), e.Cause, strings.TrimSpace(e.Stdout+e.Stderr))
}

// JSON runs kubectl with "-o json", and decodes what it prints.
func (u *User) JSON(ctx context.Context, into any, args ...string) error {
	out, err := u.Kubectl(ctx, append(args[:len(args):len(args)], "-o", "json")...)
	if err != nil {
		return err
	}
	return json.Unmarshal([]byte(out), into)
}

// Apply runs kubectl apply on objects, which must have their kind set.
func (u *User) Apply(ctx context.Context, objects ...client.Object) (string, error) {
	manifest, err := Manifest(objects...)
	if err != nil {
		return "", err
	}
	// Reading the OpenAPI documents would take most of kubectl's time. The server still validates the objects.
	return u.Pipe(ctx, manifest, "apply", "--validate=false", "--openapi-patch=false", "-f", "-")
}
