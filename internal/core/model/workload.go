package model

import "errors"

var (
	// ErrNotGoverned is wrapped for a token that does not belong to a governed pod.
	ErrNotGoverned = errors.New("not a governed pod")
	// ErrNoObject is wrapped for a Kubernetes object that does not exist.
	ErrNoObject = errors.New("not found")
)

// Workload is the pod that a gateway has proved it runs in.
type Workload struct {
	// Tenant is the id under which the ledger keeps the namespace's records.
	Tenant, Namespace, Release, ServiceAccount, Pod string
	// Contained is set if the pod was admitted under Network containment.
	Contained bool
	// Secrets names those that the pod's own containers can read.
	Secrets []string
	Job     Job
}

// Owner returns the owner of the workload's runs that have no user.
func (w Workload) Owner() Owner {
	return Owner{Namespace: w.Namespace, Release: w.Release, ServiceAccount: w.ServiceAccount}
}

// Job is the Job that owns a pod.
type Job struct {
	UID string
	// CronJob and CronJobUID identify the Job's owner, if it has one.
	CronJob, CronJobUID string
	// Gone is set if the Job no longer exists, so its owner is unknown.
	Gone bool
}
