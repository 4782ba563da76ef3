package client

import (
	"context"
	"slices"
	"strings"

	authnv1 "k8s.io/api/authentication/v1"
	authzv1 "k8s.io/api/authorization/v1"
)

var (
	selfReviews   = Resource[authnv1.SelfSubjectReview]{global(authnv1.SchemeGroupVersion, "selfsubjectreviews")}
	rulesReviews  = Resource[authzv1.SelfSubjectRulesReview]{global(authzv1.SchemeGroupVersion, "selfsubjectrulesreviews")}
	accessReviews = Resource[authzv1.SelfSubjectAccessReview]{global(authzv1.SchemeGroupVersion, "selfsubjectaccessreviews")}
)

// WhoAmI asks the API server who the user is. The user's name in a kubeconfig is only a label.
func (c Client) WhoAmI(ctx context.Context) (authnv1.UserInfo, error) {
	review, err := selfReviews.Create(ctx, c, authnv1.SelfSubjectReview{})
	return review.Status.UserInfo, err
}

// CanList asks the API server whether the user may list a resource. Unlike Permissions, the answer is exact.
func (c Client) CanList(ctx context.Context, e Endpoint) (bool, error) {
	var review authzv1.SelfSubjectAccessReview
	review.Spec.ResourceAttributes = &authzv1.ResourceAttributes{
		Namespace: c.Namespace, Verb: "list", Group: e.apiGroup(), Resource: e.Path(),
	}
	review, err := accessReviews.Create(ctx, c, review)
	return review.Status.Allowed, err
}

// Permissions are a user's RBAC rules in a namespace. Use them to choose what to show, never to authorize.
type Permissions authzv1.SubjectRulesReviewStatus

// Permissions asks the API server for the user's rules.
func (c Client) Permissions(ctx context.Context) (Permissions, error) {
	review := authzv1.SelfSubjectRulesReview{Spec: authzv1.SelfSubjectRulesReviewSpec{Namespace: c.Namespace}}
	review, err := rulesReviews.Create(ctx, c, review)
	return Permissions(review.Status), err
}

// Allow reports whether a rule grants the verb. It is also true if an authorizer could not list its rules.
func (p Permissions) Allow(verb string, e Endpoint) bool {
	_, subresource, _ := strings.Cut(e.Path(), "/")
	has := func(listed []string, wanted string) bool {
		return slices.Contains(listed, wanted) || slices.Contains(listed, "*")
	}
	return p.Incomplete || slices.ContainsFunc(p.ResourceRules, func(rule authzv1.ResourceRule) bool {
		return has(rule.Verbs, verb) && has(rule.APIGroups, e.apiGroup()) &&
			(has(rule.Resources, e.Path()) || slices.Contains(rule.Resources, "*/"+subresource))
	})
}
