package cluster

import (
	"context"
	"fmt"
	"slices"
	"strings"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/writ-dev/writ/api/v1alpha1"
	"github.com/writ-dev/writ/internal/core/canon"
	"github.com/writ-dev/writ/internal/runs"
	"github.com/writ-dev/writ/internal/uplink"
)

// provenPod is a workload whose tenant has yet to be looked up, since an adoption changes that at once.
type provenPod struct {
	runs.Workload
	namespaceUID string
}

// Authenticate returns the workload that a pod-bound token proves.
func (c *Cluster) Authenticate(ctx context.Context, token string) (runs.Workload, error) {
	proven, err := c.pods.Get(ctx, canon.DigestText(token), func() (provenPod, error) { return c.prove(ctx, token) })
	if err != nil {
		return runs.Workload{}, err
	}
	proven.Tenant, err = c.ledger.Tenant(ctx, proven.namespaceUID, proven.Namespace)
	return proven.Workload, err
}

func refuse(format string, args ...any) error {
	return fmt.Errorf("%w: %s", runs.ErrUnauthenticated, fmt.Sprintf(format, args...))
}

func (c *Cluster) prove(ctx context.Context, token string) (provenPod, error) {
	if token == "" {
		return provenPod{}, refuse("it sent no token")
	}
	reviewed, err := c.reviews.acquire(ctx, token)
	if err != nil {
		return provenPod{}, err
	}
	defer reviewed()
	pod, err := c.podOf(ctx, token)
	if err != nil {
		return provenPod{}, err
	}
	// Only a pod that had the label when it was created has been through admission.
	release := AdmittedFor(pod)
	if release == "" || pod.Labels[v1alpha1.LabelRelease] != release {
		return provenPod{}, refuse("%s was not admitted with the label %s that it has now", pod.Name, v1alpha1.LabelRelease)
	}
	var namespace corev1.Namespace
	if err := c.Live.Get(ctx, client.ObjectKey{Name: pod.Namespace}, &namespace); err != nil {
		return provenPod{}, err
	}
	proven := provenPod{namespaceUID: string(namespace.UID), Workload: runs.Workload{
		Namespace: pod.Namespace, Release: release, ServiceAccount: pod.Spec.ServiceAccountName, Pod: pod.Name,
		Contained: InitContainer(pod, v1alpha1.NetworkContainer) != nil,
	}}
	for _, use := range SecretUses(pod) {
		proven.Secrets = append(proven.Secrets, use.Name)
	}
	proven.Job, err = c.jobOf(ctx, pod)
	return proven, err
}

func (c *Cluster) podOf(ctx context.Context, token string) (*corev1.Pod, error) {
	review := &authenticationv1.TokenReview{Spec: authenticationv1.TokenReviewSpec{Token: token, Audiences: []string{uplink.Audience}}}
	if err := c.Client.Create(ctx, review); err != nil {
		return nil, fmt.Errorf("reviewing a gateway's token: %w", err)
	}
	user := review.Status.User
	name, uid := user.Extra["authentication.kubernetes.io/pod-name"], user.Extra["authentication.kubernetes.io/pod-uid"]
	account, isAccount := strings.CutPrefix(user.Username, "system:serviceaccount:")
	if !review.Status.Authenticated || !slices.Contains(review.Status.Audiences, uplink.Audience) || !isAccount || len(name) != 1 || len(uid) != 1 {
		return nil, refuse("its token is not a current one, bound to a pod, for the audience %s", uplink.Audience)
	}
	namespace, _, _ := strings.Cut(account, ":")
	pod := &corev1.Pod{}
	err := c.Live.Get(ctx, client.ObjectKey{Namespace: namespace, Name: name[0]}, pod)
	if apierrors.IsNotFound(err) || (err == nil && string(pod.UID) != uid[0]) {
		return nil, refuse("its pod %s is gone", name[0])
	}
	return pod, err
}

// InitContainer returns a pod's init container of this name, or nil.
func InitContainer(pod *corev1.Pod, name string) *corev1.Container {
	if i := slices.IndexFunc(pod.Spec.InitContainers, func(c corev1.Container) bool { return c.Name == name }); i >= 0 {
		return &pod.Spec.InitContainers[i]
	}
	return nil
}

// AdmittedFor returns the Release that a pod's gateway was injected for, or "" if it has none.
func AdmittedFor(pod *corev1.Pod) string {
	if gateway := InitContainer(pod, v1alpha1.GatewayContainer); gateway != nil {
		for _, variable := range gateway.Env {
			if variable.Name == v1alpha1.EnvRelease {
				return variable.Value
			}
		}
	}
	return ""
}
