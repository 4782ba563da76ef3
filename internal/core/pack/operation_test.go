package pack_test

import (
	"testing"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/contract"
	"github.com/writ-dev/writ/internal/core/pack"
	"github.com/writ-dev/writ/internal/core/pack/packtest"
)

func TestBodyFaults(t *testing.T) {
	const get, post = "method: GET", "method: POST"
	for _, f := range []flaw{
		{get, get + ", contentType: application/json", "http.contentType", "no body"},
		{post, post + ", contentType: text/xml", "http.contentType", "cannot be sent"},
		{post, post + ", contentType: json", "http.contentType", "not one media type"},
		{post, post + ", fixed: {ref: a}", "http.fixed.ref", "also in inputSchema"},
		{post, post + ", body: ref, query: [order, amount, key], fixed: {v: 1}", "http.fixed.v", "no place"},
		{post, post + ", cookies: {a b: ref}", "http.cookies.a b", "name of a cookie"},
		{post, post + ", encoding: {ref: {style: form}}", "http.encoding.ref", "no effect"},
		{post, post + ", query: [ref], encoding: {ref: {style: label}}", "http.encoding.ref.style", "the styles for the query"},
		{post, post + ", query: [ref], encoding: {ref: {explode: true}}", "http.encoding.ref.explode", "no effect"},
		{post, post + ", query: [ref], encoding: {ref: {contentType: text/csv}}", "http.encoding.ref.contentType", "no effect"},
		{post, post + ", query: [ref], joined: [ref], encoding: {ref: {style: form}}", "http.encoding.ref", "also in http.joined"},
		{post, post + ", headers: {Ref: ref}, encoding: {ref: {name: other}}", "http.encoding.ref.name", "no effect"},
		{post, post + ", query: [ref, amount], encoding: {ref: {name: amount}}", "http.encoding.ref.name", "another argument"},
		{get, get + ", encoding: {ids: {style: form}}", "http.encoding.ids", "names no argument"},
		{get, get + ", accept: csv", "http.accept", "media types"},
		{get, get + ", responseHeaders: [Set-Cookie]", "http.responseHeaders[0]", "directly"},
		{post, post + ", body: ref", "http.body", `no place for the argument "amount"`},
		{post, post + ", body: ref, query: [order, amount, key, ref]", "http.body", "one place"},
		{post, post + ", body: payload, query: [order, amount, key, ref]", "http.body", "not among"},
		{post, post + ", joined: [ref]", "http.joined[0]", "no effect"},
		{post, post + ", slashes: [ref]", "http.slashes[0]", "no effect"},
		{get, get + ", joined: [ids]", "http.joined[0]", "not among"},
	} {
		var faults contract.Faults
		for _, definition := range packtest.Desk(t, f.old, f.new).Capabilities {
			_, more := pack.LoadCapability(definition)
			faults = append(faults, more...)
		}
		f.check(t, faults)
	}
	packtest.Pin(t, post, post+", body: ref, query: [order, amount, key], joined: [order], contentType: application/merge-patch+json")
}

func TestCredentialFaults(t *testing.T) {
	faults := pack.CheckConnection(spec.Connection{URL: "http://shop", ClientCertificate: &spec.SecretRef{}, Credential: &spec.Credential{
		OAuth: &spec.OAuth{TokenURL: "https://me:pw@id", Grant: "Password", Scopes: []string{"a b"}, Resource: "shop"},
	}})
	for path, words := range map[string]string{
		"clientCertificate": "not https", "clientCertificate.name": "empty", "credential.oauth.tokenURL": "password", "credential.oauth.clientID": "empty",
		"credential.oauth.grant": "TokenExchange", "credential.oauth.scopes[0]": "one scope", "credential.oauth.resource": "absolute URI",
	} {
		flaw{path: "connection." + path, words: words}.check(t, faults)
	}
}
