package runs

import (
	"context"
	"net/http"
)

// CodeNamespaceRecreated is the code of a call that is held until an admin decides about an earlier namespace's records.
const CodeNamespaceRecreated = "namespace_recreated"

// AdoptionAdvice says how an admin releases a recreated namespace.
func AdoptionAdvice(namespace string) string {
	return "A cluster admin must run: kubectl writ recover --adopt " + namespace + " --reason TEXT (or --fresh " + namespace + ", if the two are unrelated)"
}

func (s *Service) checkAdoption(ctx context.Context, gateway Gateway) error {
	awaits, err := s.ledger.AwaitsAdoption(ctx, gateway.Tenant, gateway.Namespace)
	if err != nil || !awaits {
		return err
	}
	return failure(http.StatusFailedDependency, CodeNamespaceRecreated,
		"This is not a denial, and nothing was sent. Tell the user that it is on hold. "+AdoptionAdvice(gateway.Namespace),
		"The namespace %s was deleted and created again. Its calls are held, since they could repeat earlier writes or escape a stop.", gateway.Namespace)
}
