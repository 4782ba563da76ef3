package harness

import (
	"context"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Gateway is the running sidecar of a Pod.
type Gateway struct {
	*Process
	// Pod is as the API server admitted it.
	Pod *corev1.Pod
	// URL and MCPURL are the agent container's WRIT_URL and WRIT_MCP_URL.
	URL, MCPURL string
}

// RunPod creates a Pod and does a kubelet's work for the gateway that was
// injected: it projects the token, starts the program with the container's
// arguments and environment, and runs its postStart hook. With no container
// around it, the gateway gets a port and a root directory of its own.
func (c *Cluster) RunPod(ctx context.Context, pod *corev1.Pod) (*Gateway, error) {
	pod = pod.DeepCopy()
	if err := c.Client.Create(ctx, pod); err != nil {
		return nil, err
	}
	at := slices.IndexFunc(pod.Spec.InitContainers, func(c corev1.Container) bool { return c.Name == "writ-gateway" })
	if at < 0 || pod.Spec.InitContainers[at].Lifecycle == nil {
		return nil, fmt.Errorf("pod %s was admitted without a gateway that has a postStart hook", pod.Name)
	}
	sidecar := pod.Spec.InitContainers[at]

	root := c.path("run", "pods", string(pod.UID))
	if err := c.projectTokens(ctx, pod, sidecar, root); err != nil {
		return nil, err
	}
	address, err := FreeAddress()
	if err != nil {
		return nil, err
	}
	tokenFile := envValue(sidecar, "WRIT_TOKEN_FILE")
	local := strings.NewReplacer(envValue(sidecar, "WRIT_LISTEN"), address.String(), tokenFile, filepath.Join(root, tokenFile))

	command := Command{
		Name: "gateway-" + pod.Namespace + "-" + pod.Name,
		Path: filepath.Join(c.Bin(), "writ-gateway"),
		Args: sidecar.Args,
	}
	for _, variable := range sidecar.Env {
		if from := variable.ValueFrom; from != nil && from.ResourceFieldRef != nil && from.ResourceFieldRef.Resource == "limits.memory" {
			variable.Value = fmt.Sprint(sidecar.Resources.Limits.Memory().Value())
		}
		command.Env = append(command.Env, variable.Name+"="+local.Replace(variable.Value))
	}
	command.Ready = func(ctx context.Context) error {
		probe := exec.CommandContext(ctx, command.Path, sidecar.Lifecycle.PostStart.Exec.Command[1:]...)
		probe.Env = command.Env
		if out, err := probe.CombinedOutput(); err != nil {
			return fmt.Errorf("postStart hook: %w: %s", err, out)
		}
		return nil
	}
	process, err := c.Run(ctx, command)
	if err != nil {
		return nil, err
	}
	agent := pod.Spec.Containers[0]
	return &Gateway{
		Process: process,
		Pod:     pod,
		URL:     local.Replace(envValue(agent, "WRIT_URL")),
		MCPURL:  local.Replace(envValue(agent, "WRIT_MCP_URL")),
	}, nil
}

func envValue(container corev1.Container, name string) string {
	for _, variable := range container.Env {
		if variable.Name == name {
			return variable.Value
		}
	}
	return ""
}

// projectTokens puts under root each service account token that the container mounts.
func (c *Cluster) projectTokens(ctx context.Context, pod *corev1.Pod, container corev1.Container, root string) error {
	for _, mount := range container.VolumeMounts {
		at := slices.IndexFunc(pod.Spec.Volumes, func(v corev1.Volume) bool { return v.Name == mount.Name && v.Projected != nil })
		if at < 0 {
			continue
		}
		for _, source := range pod.Spec.Volumes[at].Projected.Sources {
			if token := source.ServiceAccountToken; token != nil {
				if err := c.keepToken(ctx, pod, token, filepath.Join(root, mount.MountPath, token.Path)); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

// keepToken writes a pod-bound token to a file, and renews it until the cluster stops.
func (c *Cluster) keepToken(ctx context.Context, pod *corev1.Pod, source *corev1.ServiceAccountTokenProjection, path string) error {
	request := authenticationv1.TokenRequestSpec{
		ExpirationSeconds: source.ExpirationSeconds,
		BoundObjectRef:    &authenticationv1.BoundObjectReference{APIVersion: "v1", Kind: "Pod", Name: pod.Name, UID: pod.UID},
	}
	if source.Audience != "" {
		request.Audiences = []string{source.Audience}
	}
	renew := func(ctx context.Context) error {
		token, err := c.serviceAccountToken(ctx, pod.Namespace, pod.Spec.ServiceAccountName, request)
		if err != nil {
			return err
		}
		return writeFile(path, []byte(token), 0o600)
	}
	if err := renew(ctx); err != nil {
		return err
	}

	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	c.OnStop(func() error { cancel(); return nil })
	go func() {
		for {
			select {
			case <-ctx.Done():
				return
			// The shortest token lasts ten minutes, so a failed renewal has another chance.
			case <-time.After(3 * time.Minute):
				_ = renew(ctx)
			}
		}
	}()
	return nil
}

func (c *Cluster) serviceAccountToken(ctx context.Context, namespace, name string, spec authenticationv1.TokenRequestSpec) (string, error) {
	account := &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}}
	request := &authenticationv1.TokenRequest{Spec: spec}
	if err := c.Client.SubResource("token").Create(ctx, account, request); err != nil {
		return "", fmt.Errorf("requesting a token for service account %s/%s: %w", namespace, name, err)
	}
	return request.Status.Token, nil
}
