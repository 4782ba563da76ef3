package dispatch

import (
	"net/http"
	"strings"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/manager/sessions"
	"github.com/writ-dev/writ/internal/uplink"
)

// requireHTTP refuses a gateway that would send another request than the Capability describes.
func requireHTTP(gateway sessions.Gateway, d spec.Definition, connection spec.Connection) error {
	inQuery := strings.Contains(connection.URL, "?") || (connection.Credential != nil && connection.Credential.Query != "")
	if usesEncodings(d.HTTP) || (d.Reconcile != nil && usesEncodings(d.Reconcile.HTTP)) || (d.HTTP != nil && inQuery) {
		return gateway.Require(uplink.FeatureHTTPEncodings, d.ID)
	}
	return nil
}

// usesEncodings leaves out responseHeaders, without which the request is the same.
func usesEncodings(op *spec.HTTPOperation) bool {
	if op == nil {
		return false
	}
	plainBody := op.ContentType == "" || op.ContentType == spec.FormContentType || spec.IsJSON(op.ContentType)
	return len(op.Encoding)+len(op.Cookies)+len(op.Fixed)+len(op.Accept) > 0 || !plainBody ||
		op.Method == http.MethodHead || (op.Method == http.MethodGet && op.Body != "")
}
