// Package profiletest gives tests packtest's desk pack in a form that meets the enterprise profile.
package profiletest

import (
	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/pack"
	"github.com/writ-dev/writ/internal/core/pack/packtest"
	"github.com/writ-dev/writ/internal/core/profile"
)

// Desk is version 2.0.0 of the pack and its capabilities.
func Desk(t packtest.TB, edits ...string) packtest.Fixture {
	t.Helper()
	desk := packtest.Desk(t, append(edits, "pack_version: 1.0.0", "pack_version: 2.0.0")...)
	desk.Pack.Profiles = []string{string(profile.Enterprise)}
	desk.Pack.DataFlow = []spec.Clearance{{Class: "CONFIDENTIAL", Regions: []string{"in"}}}
	for i := range desk.Capabilities {
		desk.Capabilities[i].Version = "2.0.0"
		desk.Capabilities[i].Destination = spec.Destination{Recipient: "shop", Processor: "shop", Region: "in"}
	}
	return desk
}

// Pin pins a fixture, whether or not its parts fit.
func Pin(t packtest.TB, desk packtest.Fixture) *pack.Pin {
	t.Helper()
	pin, _ := pack.NewPin(desk.Load(t))
	return pin
}

// Environment has all that the enterprise profile needs for Desk.
func Environment() profile.Environment {
	connection := spec.Connection{URL: "https://shop.example", Credential: &spec.Credential{}}
	return profile.Environment{
		Release: spec.Release{
			Gates: spec.Gates{Approval: "signoff"},
			Environment: spec.Environment{
				Identity: &spec.Identity{}, Containment: spec.ContainmentNetwork, AllowedHosts: []string{"model.example"},
			},
		},
		Gates: []spec.Gate{
			{ID: "FINANCE", Role: "finance", Groups: []string{"finance"}},
			{ID: "signoff", Role: "release_owner", Groups: []string{"owners"}},
		},
		Connections: map[string]spec.Connection{"orders.get": connection, "money.refund": connection, "money.note": connection},
	}
}
