package console

import (
	"context"
	"net/http"
	"slices"
	"strings"

	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
)

func (k kube) whoAmI(ctx context.Context) (person, error) {
	var review authenticationv1.SelfSubjectReview
	err := exchange(ctx, k.verb(http.MethodPost, authenticationv1.SchemeGroupVersion).Resource("selfsubjectreviews"), struct{}{}, &review)
	return person{Name: review.Status.UserInfo.Username, Groups: review.Status.UserInfo.Groups}, err
}

// rights choose which tabs and buttons are shown. The API server decides what happens when one is used.
type rights authorizationv1.SubjectRulesReviewStatus

func (k kube) rights(ctx context.Context) (rights, error) {
	review := authorizationv1.SelfSubjectRulesReview{Spec: authorizationv1.SelfSubjectRulesReviewSpec{Namespace: k.namespace}}
	err := exchange(ctx, k.verb(http.MethodPost, authorizationv1.SchemeGroupVersion).Resource("selfsubjectrulesreviews"), review, &review)
	return rights(review.Status), err
}

// may is true when in doubt, as it is where an authorizer cannot list its rules.
func (r rights) may(verb, path string) bool {
	resource, subresource, _ := strings.Cut(path, "/")
	has := func(listed []string, wanted string) bool {
		return slices.Contains(listed, wanted) || slices.Contains(listed, "*")
	}
	return r.Incomplete || slices.ContainsFunc(r.ResourceRules, func(rule authorizationv1.ResourceRule) bool {
		return has(rule.Verbs, verb) && has(rule.APIGroups, groupOf(resource).Group) &&
			(has(rule.Resources, path) || slices.Contains(rule.Resources, "*/"+subresource))
	})
}

// mayList is in no doubt.
func (k kube) mayList(ctx context.Context, resource string) (bool, error) {
	review := authorizationv1.SelfSubjectAccessReview{Spec: authorizationv1.SelfSubjectAccessReviewSpec{
		ResourceAttributes: &authorizationv1.ResourceAttributes{Namespace: k.namespace, Verb: "list", Group: groupOf(resource).Group, Resource: resource},
	}}
	err := exchange(ctx, k.verb(http.MethodPost, authorizationv1.SchemeGroupVersion).Resource("selfsubjectaccessreviews"), review, &review)
	return review.Status.Allowed, err
}
