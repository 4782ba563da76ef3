package cluster

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	authorizationv1 "k8s.io/api/authorization/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

type serviceAccount struct{ namespace, name string }

func (a serviceAccount) username() string {
	return "system:serviceaccount:" + a.namespace + ":" + a.name
}

func (a serviceAccount) groups() []string {
	return []string{"system:serviceaccounts", "system:serviceaccounts:" + a.namespace, "system:authenticated"}
}

// isSubject reports whether the subjects of a binding in a namespace include the account.
func (a serviceAccount) isSubject(subjects []rbacv1.Subject, namespace string) bool {
	return slices.ContainsFunc(subjects, func(subject rbacv1.Subject) bool {
		switch subject.Kind {
		case rbacv1.ServiceAccountKind:
			return subject.Name == a.name && cmp.Or(subject.Namespace, namespace) == a.namespace
		case rbacv1.GroupKind:
			return slices.Contains(a.groups(), subject.Name)
		}
		return subject.Name == a.username()
	})
}

// grant is the rules of one binding.
type grant struct {
	binding string
	// namespace is empty for a ClusterRoleBinding.
	namespace string
	rules     []rbacv1.PolicyRule
}

// grantsOf returns what RBAC grants an account in the whole cluster and in some namespaces. It reads only the cache.
func (c *Cluster) grantsOf(ctx context.Context, account serviceAccount, namespaces ...string) ([]grant, error) {
	var grants []grant
	add := func(binding, namespace string, role rbacv1.RoleRef) error {
		rules, err := c.rulesOf(ctx, namespace, role)
		grants = append(grants, grant{binding, namespace, rules})
		return err
	}
	var clusterBindings rbacv1.ClusterRoleBindingList
	err := c.Client.List(ctx, &clusterBindings, client.UnsafeDisableDeepCopy)
	for _, binding := range clusterBindings.Items {
		if err == nil && account.isSubject(binding.Subjects, "") {
			err = add("ClusterRoleBinding "+binding.Name, "", binding.RoleRef)
		}
	}
	for _, namespace := range namespaces {
		var bindings rbacv1.RoleBindingList
		if err == nil {
			err = c.Client.List(ctx, &bindings, client.InNamespace(namespace), client.UnsafeDisableDeepCopy)
		}
		for _, binding := range bindings.Items {
			if err == nil && account.isSubject(binding.Subjects, namespace) {
				err = add("RoleBinding "+namespace+"/"+binding.Name, namespace, binding.RoleRef)
			}
		}
	}
	// The cache has no order, and a Release's message should not change without cause.
	slices.SortFunc(grants, func(a, b grant) int { return strings.Compare(a.binding, b.binding) })
	return grants, err
}

func (c *Cluster) rulesOf(ctx context.Context, namespace string, ref rbacv1.RoleRef) ([]rbacv1.PolicyRule, error) {
	if ref.Kind == "Role" {
		var role rbacv1.Role
		err := c.Client.Get(ctx, client.ObjectKey{Namespace: namespace, Name: ref.Name}, &role, client.UnsafeDisableDeepCopy)
		return role.Rules, client.IgnoreNotFound(err)
	}
	var role rbacv1.ClusterRole
	err := c.Client.Get(ctx, client.ObjectKey{Name: ref.Name}, &role, client.UnsafeDisableDeepCopy)
	return role.Rules, client.IgnoreNotFound(err)
}

// accessRequest is a request that a binding seems to allow.
type accessRequest struct {
	authorizationv1.ResourceAttributes
	binding string
}

func (s accessRequest) String() string {
	resource := strings.TrimSuffix(s.Resource+"/"+s.Subresource, "/")
	if s.Name != "" {
		resource += fmt.Sprintf(" %q", s.Name)
	}
	return fmt.Sprintf("%s %s (by %s)", s.Verb, resource, s.binding)
}

// allows returns a request for the first rule that grants part of a permission on the named object.
// An empty name means any object.
func (g grant) allows(p permission, namespace, name string) []accessRequest {
	has := func(list []string, wanted ...string) bool {
		return slices.ContainsFunc(list, func(item string) bool { return item == "*" || slices.Contains(wanted, item) })
	}
	for _, rule := range g.rules {
		if !has(rule.APIGroups, p.group) || (name != "" && len(rule.ResourceNames) > 0 && !slices.Contains(rule.ResourceNames, name)) {
			continue
		}
		verb := slices.IndexFunc(p.verbs, func(verb string) bool { return has(rule.Verbs, verb) })
		for _, path := range p.resources {
			resource, subresource, _ := strings.Cut(path, "/")
			if verb < 0 || !has(rule.Resources, path, "*/"+subresource) {
				continue
			}
			if name == "" && len(rule.ResourceNames) > 0 {
				name = rule.ResourceNames[0]
			}
			return []accessRequest{{authorizationv1.ResourceAttributes{
				Namespace: namespace, Verb: p.verbs[verb], Group: p.group, Resource: resource, Subresource: subresource, Name: name,
			}, g.binding}}
		}
	}
	return nil
}
