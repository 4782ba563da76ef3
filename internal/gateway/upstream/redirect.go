package upstream

import (
	"cmp"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/writ-dev/writ/api/spec"
)

const maxRedirects = 5

var redirectStatuses = []int{
	http.StatusMovedPermanently, http.StatusFound, http.StatusTemporaryRedirect, http.StatusPermanentRedirect,
}

// redirectTarget returns where a response sends its request, or nil.
func redirectTarget(response *http.Response) *url.URL {
	target, err := response.Location()
	if err != nil || !slices.Contains(redirectStatuses, response.StatusCode) {
		return nil
	}
	// A server behind a proxy that ends TLS takes its own scheme to be http.
	if from := response.Request.URL; from.Scheme == "https" && strings.EqualFold(from.Host, target.Host) {
		target.Scheme = from.Scheme
	}
	// The query may say which tools are wanted, or hold the credential.
	target.User, target.Fragment, target.RawQuery = nil, "", cmp.Or(target.RawQuery, response.Request.URL.RawQuery)
	return target
}

// sameOrigin reports whether a credential that is meant for one URL may go to the other.
func sameOrigin(a, b *url.URL) bool {
	host := func(u *url.URL) string {
		return strings.TrimSuffix(u.Host, map[string]string{"http": ":80", "https": ":443"}[u.Scheme])
	}
	return a.Scheme == b.Scheme && strings.EqualFold(host(a), host(b))
}

// movedAway names the new address without its query, which may hold a key.
func movedAway(target *url.URL) spec.Result {
	address := url.URL{Scheme: target.Scheme, Host: target.Host, Path: target.Path}
	result := NotSent(CodeRefused, "The MCP server redirects to %.300s, and the gateway follows no redirect to another origin.", &address)
	result.Problem.Fix = "Nothing was sent. If that is the server's new address, an admin must use it as the URL."
	return result
}
