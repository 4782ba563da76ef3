package main

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

func setUp(s *story) {
	s.scene("Apply examples/refund")
	s.say("The fake shop's address and credential, and the key that signs users' tokens, are filled in first.")
	s.prompt(s.Admin, "apply", "-f", "-")
	s.do(func() error {
		out, err := s.Admin.Apply(s.ctx, s.Objects...)
		s.print("     ", out)
		return err
	})
	s.do(func() error { return s.cluster.AwaitReady(s.ctx, s.Pack, s.Gate, s.Release) })
	s.kubectl(s.Admin, "writ", "status")
	s.confirm("the Release is Ready")

	s.scene("Create the agent's Pod")
	s.say("There is no kubelet here, so the demo runs the injected gateway itself, as the Pod's spec says.")
	s.do(func() (err error) {
		s.Gateway, err = s.cluster.RunPod(s.ctx, s.Pod)
		return err
	})
	s.kubectl(s.Admin, "get", "pod", s.Pod.Name, "-o",
		"custom-columns=POD:.metadata.name,CONTAINERS:.spec.containers[*].name,SIDECARS:.spec.initContainers[*].name")
	s.do(func() error {
		s.confirm("the manager accepted the gateway's pod-bound token")
		s.observe("the agent's container does not mount that token", !slices.ContainsFunc(s.Gateway.Pod.Spec.Containers[0].VolumeMounts,
			func(mount corev1.VolumeMount) bool { return strings.HasPrefix(mount.Name, "writ-") }))
		return s.err
	})
}

func sumUp(s *story) {
	s.scene("Compare the ledger with the shop's books")
	out := s.kubectl(s.Admin, "get", "operations.ledger.writ.dev")
	books := s.Shop.Books()
	s.observe(fmt.Sprintf("the shop got %d writes, and the ledger holds as many confirmed operations", books.Writes),
		books.Writes == strings.Count(out, " confirmed "))
	s.print("", fmt.Sprintf("\nAll %d outcomes were observed. To try it yourself: make dev", s.observed))
}
