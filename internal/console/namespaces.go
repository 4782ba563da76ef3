package console

import (
	"slices"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// start opens the one namespace that there is to open, or else offers a choice.
func (v *visit) start() error {
	if v.console.home != "" {
		v.goTo("/n/" + v.console.home + "/")
		return nil
	}
	names, err := v.myNamespaces()
	if err != nil {
		return err
	}
	if len(names) == 1 {
		v.goTo("/n/" + names[0] + "/")
	} else {
		v.show("namespaces", "Namespaces", names)
	}
	return nil
}

func (v *visit) namespaces() error {
	if typed := v.field("name"); typed != "" {
		err := checkNamespace(typed)
		if err == nil {
			v.goTo("/n/" + typed + "/")
			return nil
		}
		v.complain(err)
	}
	names, err := v.myNamespaces()
	if err == nil {
		v.show("namespaces", "Namespaces", names)
	}
	return err
}

// myNamespaces returns those that have a Release, and in which the person has something to see. Few may
// list namespaces, so this is the one read that the console makes as itself. It shows only names that pass.
func (v *visit) myNamespaces() ([]string, error) {
	releases, _, err := list[metav1.PartialObjectMetadata](v.ctx(), kube{client: v.client}, "releases", selection{})
	if err != nil && !apierrors.IsForbidden(err) {
		return nil, err
	}
	var names []string
	if v.console.home != "" {
		names = append(names, v.console.home)
	}
	for _, release := range releases {
		names = append(names, release.Namespace)
	}
	slices.Sort(names)
	names = slices.Compact(names)

	var group errgroup.Group
	group.SetLimit(fanOut)
	for i, name := range names {
		group.Go(func() error {
			for _, resource := range []string{"approvals", "decisions", "releases", "memories", "mandates"} {
				if may, err := (kube{v.client, v.as, name}).mayList(v.ctx(), resource); may || err != nil {
					return err
				}
			}
			names[i] = ""
			return nil
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	return slices.DeleteFunc(names, func(name string) bool { return name == "" }), nil
}

func (v *visit) firstTab() error {
	if len(v.Tabs) == 0 {
		v.show("message", "No access", message{
			Title: "You have no access to " + v.namespace, Text: "Ask an admin for one of Writ's roles here, or choose another namespace.",
			Link: "/namespaces", LinkText: "Choose a namespace",
		})
	} else {
		v.goTo(v.path(v.Tabs[0].Path))
	}
	return nil
}
