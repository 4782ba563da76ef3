package cli

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	ledgerv1 "github.com/writ-dev/writ/api/ledger/v1alpha1"
)

// grantedBy names the installed role that is meant for each kind of request.
var grantedBy = map[string]string{
	"decisions/explain": "writ-auditor", "decisions/replay": "writ-auditor", "decisions/notes": "writ-auditor", "proposals/case": "writ-auditor",
	"trails/verify": "writ-auditor", "trails/export": "writ-auditor", "trails/payloads": "writ-auditor",

	"approvals/action": "writ-approver", "approvals/approve": "writ-approver", "approvals/deny": "writ-approver", "approvals/lift": "writ-approver",

	"stops": "writ-release-manager", "stops/resume": "writ-release-manager", "histories/diff": "writ-release-manager",
	"histories/rollback": "writ-release-manager", "histories/reinstate": "writ-release-manager",

	"operations/resolve": "writ-resolver", "decisions/correct": "writ-corrector", "erasures": "writ-data-steward",
}

// advise adds what to do next to the error of a request.
func (c *cluster) advise(err error, t target) error {
	if _, unreachable := errors.AsType[*url.Error](err); unreachable {
		return fmt.Errorf("the request did not complete: %w\nCheck --kubeconfig and --context, and that the cluster is up: kubectl cluster-info", err)
	}
	status, ok := errors.AsType[*apierrors.StatusError](err)
	if !ok {
		return err
	}
	details := cmp.Or(status.ErrStatus.Details, &metav1.StatusDetails{})
	// A reply that is no Status comes from the kube-apiserver, in place of an API that it cannot find or reach.
	bare := apierrors.IsUnexpectedServerError(err)
	switch {
	case apierrors.IsNotFound(err) && (bare || details.Kind == ""):
		return fmt.Errorf("this cluster does not serve %s, so Writ is not installed in it\n"+
			"Check that it is the cluster you meant: kubectl config current-context", t.GroupResource())
	case apierrors.IsNotFound(err) && details.Kind == historiesResource.Resource:
		return fmt.Errorf("no Release %s has a history in the namespace %s\nList them with: kubectl get %s --all-namespaces",
			t.name, c.namespace, releasesResource.GroupResource())
	case apierrors.IsNotFound(err) && details.Kind == t.Resource:
		return fmt.Errorf("%w in the namespace %s\nList them with: kubectl get %s --all-namespaces", err, c.namespace, t.GroupResource())
	// Writ's own refusals have a cause, and say what to do. Those of RBAC, and of the proxy in front of Writ, have none.
	case !bare && len(details.Causes) > 0:
		return err
	case apierrors.IsServiceUnavailable(err) && t.Group == ledgerv1.GroupVersion.Group:
		return fmt.Errorf("the ledger is not answering, so writ-manager is down or still starting\n"+
			"See why with: kubectl describe apiservice %s.%s", t.Version, t.Group)
	case apierrors.IsUnauthorized(err):
		return fmt.Errorf("the cluster does not know who you are (%w)\nLog in again, then check with: kubectl auth whoami", err)
	case apierrors.IsForbidden(err) && !bare:
		resource, role := strings.TrimSuffix(t.Resource+"/"+t.subresource, "/"), ""
		if name := grantedBy[resource]; name != "" {
			role = ", as the ClusterRole " + name + " does"
		}
		return fmt.Errorf("%w\nAsk an admin for a Role in %s that grants this on %s in the API group %s%s", err, c.namespace, resource, t.Group, role)
	}
	return err
}
