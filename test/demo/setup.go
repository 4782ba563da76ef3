package main

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

func setUp(s *story) {
	s.Scene("Apply examples/refund")
	s.Say("The fake shop's address and credential, and the key that signs users' tokens, are filled in first.")
	s.Prompt(s.Admin, "apply", "-f", "-")
	s.Do(func() error {
		out, err := s.Admin.Apply(s.Ctx, s.Objects...)
		s.Print("     ", out)
		return err
	})
	s.Do(func() error { return s.cluster.AwaitReady(s.Ctx, s.Pack, s.Gate, s.Release) })
	s.Kubectl(s.Admin, "writ", "status")
	s.Confirm("the Release is Ready")

	s.Scene("Create the agent's Pod")
	s.Say("There is no kubelet here, so the demo runs the injected gateway itself, as the Pod's spec says.")
	s.Do(func() (err error) {
		s.Gateway, err = s.cluster.RunPod(s.Ctx, s.Pod)
		return err
	})
	s.Kubectl(s.Admin, "get", "pod", s.Pod.Name, "-o",
		"custom-columns=POD:.metadata.name,CONTAINERS:.spec.containers[*].name,SIDECARS:.spec.initContainers[*].name")
	s.Do(func() error {
		s.Confirm("the manager accepted the gateway's pod-bound token")
		s.Observe("the agent's container does not mount that token", !slices.ContainsFunc(s.Gateway.Pod.Spec.Containers[0].VolumeMounts,
			func(mount corev1.VolumeMount) bool { return strings.HasPrefix(mount.Name, "writ-") }))
		return s.Err
	})
}

func sumUp(s *story) {
	s.Scene("Compare the ledger with the shop's books")
	out := s.Kubectl(s.Admin, "get", "operations.ledger.writ.dev")
	books := s.Shop.Books()
	s.Observe(fmt.Sprintf("the shop got %d writes, and the ledger holds as many confirmed operations", books.Writes),
		books.Writes == strings.Count(out, " confirmed "))
	s.Print("", fmt.Sprintf("\nAll %d outcomes were observed. To try it yourself: make dev", s.Observed))
}
