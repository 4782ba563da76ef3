package cluster

import (
	"context"
	"fmt"
	"slices"
	"strings"

	authenticationv1 "k8s.io/api/authentication/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/writ-dev/writ/api/v1alpha1"
	"github.com/writ-dev/writ/internal/core/canon"
	"github.com/writ-dev/writ/internal/core/model"
	"github.com/writ-dev/writ/internal/uplink"
)

// reviewedPod is a workload without its tenant. The tenant is not cached with it, because an adoption changes it at once.
type reviewedPod struct {
	model.Workload
	namespaceUID string
}

// Authenticate returns the workload that a pod-bound token belongs to.
func (c *Cluster) Authenticate(ctx context.Context, token string) (model.Workload, error) {
	reviewed, err := c.pods.Get(ctx, canon.DigestText(token), func() (reviewedPod, error) { return c.review(ctx, token) })
	if err != nil {
		return model.Workload{}, err
	}
	reviewed.Tenant, err = c.tenants.Tenant(ctx, reviewed.namespaceUID, reviewed.Namespace)
	return reviewed.Workload, err
}

func notGoverned(format string, args ...any) error {
	return fmt.Errorf("%w: %s", model.ErrNotGoverned, fmt.Sprintf(format, args...))
}

func (c *Cluster) review(ctx context.Context, token string) (reviewedPod, error) {
	if token == "" {
		return reviewedPod{}, notGoverned("it sent no token")
	}
	done, err := c.reviews.acquire(ctx, token)
	if err != nil {
		return reviewedPod{}, err
	}
	defer done()
	pod, err := c.podOf(ctx, token)
	if err != nil {
		return reviewedPod{}, err
	}
	// Only a pod that had the label when it was created has been through admission.
	release := admittedFor(pod)
	if release == "" || pod.Labels[v1alpha1.LabelRelease] != release {
		return reviewedPod{}, notGoverned("%s was not admitted with the label %s that it has now", pod.Name, v1alpha1.LabelRelease)
	}
	var namespace corev1.Namespace
	if err := c.Live.Get(ctx, client.ObjectKey{Name: pod.Namespace}, &namespace); err != nil {
		return reviewedPod{}, err
	}
	reviewed := reviewedPod{namespaceUID: string(namespace.UID), Workload: model.Workload{
		Namespace: pod.Namespace, Release: release, ServiceAccount: pod.Spec.ServiceAccountName, Pod: pod.Name,
		Contained: InitContainer(pod, v1alpha1.NetworkContainer) != nil,
	}}
	for _, use := range SecretUses(pod) {
		reviewed.Secrets = append(reviewed.Secrets, use.Name)
	}
	reviewed.Job, err = c.jobOf(ctx, pod)
	return reviewed, err
}

func (c *Cluster) podOf(ctx context.Context, token string) (*corev1.Pod, error) {
	review := &authenticationv1.TokenReview{Spec: authenticationv1.TokenReviewSpec{Token: token, Audiences: []string{uplink.Audience}}}
	if err := c.Client.Create(ctx, review); err != nil {
		return nil, fmt.Errorf("reviewing a gateway's token: %w", err)
	}
	user := review.Status.User
	name, uid := user.Extra["authentication.kubernetes.io/pod-name"], user.Extra["authentication.kubernetes.io/pod-uid"]
	account, isAccount := strings.CutPrefix(user.Username, "system:serviceaccount:")
	valid := review.Status.Authenticated && slices.Contains(review.Status.Audiences, uplink.Audience)
	if !valid || !isAccount || len(name) != 1 || len(uid) != 1 {
		return nil, notGoverned("its token is not a current one, bound to a pod, for the audience %s", uplink.Audience)
	}
	namespace, _, _ := strings.Cut(account, ":")
	pod := &corev1.Pod{}
	err := c.Live.Get(ctx, client.ObjectKey{Namespace: namespace, Name: name[0]}, pod)
	if apierrors.IsNotFound(err) || (err == nil && string(pod.UID) != uid[0]) {
		return nil, notGoverned("its pod %s is gone", name[0])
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

// admittedFor returns the Release that a pod's gateway was injected for, or "" if the pod has no gateway.
func admittedFor(pod *corev1.Pod) string {
	if gateway := InitContainer(pod, v1alpha1.GatewayContainer); gateway != nil {
		for _, variable := range gateway.Env {
			if variable.Name == v1alpha1.EnvRelease {
				return variable.Value
			}
		}
	}
	return ""
}

// batchOwner returns an object's controller if it has the given kind in the batch group, and otherwise nil.
func batchOwner(object metav1.Object, kind string) *metav1.OwnerReference {
	owner := metav1.GetControllerOf(object)
	if owner != nil && owner.Kind == kind && owner.APIVersion == batchv1.SchemeGroupVersion.String() {
		return owner
	}
	return nil
}

// jobOf returns the Job that owns a pod, if one does.
func (c *Cluster) jobOf(ctx context.Context, pod *corev1.Pod) (model.Job, error) {
	owner := batchOwner(pod, "Job")
	if owner == nil {
		return model.Job{}, nil
	}
	var job batchv1.Job
	err := c.Live.Get(ctx, client.ObjectKey{Namespace: pod.Namespace, Name: owner.Name}, &job)
	found := model.Job{UID: string(owner.UID), Gone: apierrors.IsNotFound(err) || (err == nil && job.UID != owner.UID)}
	if cronJob := batchOwner(&job, "CronJob"); cronJob != nil && !found.Gone {
		found.CronJob, found.CronJobUID = cronJob.Name, string(cronJob.UID)
	}
	return found, client.IgnoreNotFound(err)
}
