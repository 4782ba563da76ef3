package cluster

import (
	"context"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/writ-dev/writ/internal/runs"
)

// batchOwner returns an object's controller, if that is of a given kind of the batch group.
func batchOwner(object metav1.Object, kind string) *metav1.OwnerReference {
	if owner := metav1.GetControllerOf(object); owner != nil && owner.Kind == kind && owner.APIVersion == batchv1.SchemeGroupVersion.String() {
		return owner
	}
	return nil
}

// jobOf returns what woke a pod, as the API server has it.
func (c *Cluster) jobOf(ctx context.Context, pod *corev1.Pod) (runs.Job, error) {
	owner := batchOwner(pod, "Job")
	if owner == nil {
		return runs.Job{}, nil
	}
	var job batchv1.Job
	err := c.Live.Get(ctx, client.ObjectKey{Namespace: pod.Namespace, Name: owner.Name}, &job)
	found := runs.Job{UID: string(owner.UID), Gone: apierrors.IsNotFound(err) || (err == nil && job.UID != owner.UID)}
	if cronJob := batchOwner(&job, "CronJob"); cronJob != nil && !found.Gone {
		found.CronJob, found.CronJobUID = cronJob.Name, string(cronJob.UID)
	}
	return found, client.IgnoreNotFound(err)
}
