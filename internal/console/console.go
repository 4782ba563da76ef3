// Package console serves Writ's web pages. It reads and acts only through the
// Kubernetes API, as the person at the browser, so it lets nobody do more than kubectl would.
package console

import (
	"context"
	"embed"
	"errors"
	"net"
	"net/http"
	"slices"
	"strings"
	"time"

	"k8s.io/client-go/rest"
)

const (
	maxFormBytes = 1 << 20
	// visitTimeout bounds all the requests to the cluster that one page makes.
	visitTimeout = time.Minute

	contentPolicy = "default-src 'none'; style-src 'self'; img-src 'self'; form-action 'self'; base-uri 'self'; frame-ancestors 'none'"
)

//go:embed static
var static embed.FS

// authenticator decides who is at the browser.
type authenticator interface {
	// admit returns whom to impersonate, or nil for the console's own user. If it admits nobody, it has answered.
	admit(w http.ResponseWriter, r *http.Request) (as *person, admitted bool)
}

// Console is the pages, behind a door.
type Console struct {
	client rest.Interface
	door   authenticator
	// hosts are the Host headers that are answered.
	hosts []string
	// home is the namespace to open on, if there is one.
	home string
	mux  *http.ServeMux
}

func newConsole(config *rest.Config, door authenticator, hosts ...string) (*Console, error) {
	client, err := newClient(config)
	if err != nil {
		return nil, err
	}
	c := &Console{client: client, door: door, hosts: hosts, mux: http.NewServeMux()}
	c.mux.Handle("GET /static/{file}", http.FileServerFS(static))
	for pattern, page := range map[string]func(*visit) error{
		"GET /{$}":        (*visit).start,
		"GET /namespaces": (*visit).namespaces,

		"GET /n/{namespace}/{$}":                   (*visit).firstTab,
		"GET /n/{namespace}/inbox":                 (*visit).inbox,
		"GET /n/{namespace}/inbox/{name}":          (*visit).request,
		"POST /n/{namespace}/inbox/{name}":         (*visit).answer,
		"GET /n/{namespace}/runs":                  (*visit).runs,
		"GET /n/{namespace}/runs/{name}":           (*visit).run,
		"POST /n/{namespace}/operations/{name}":    (*visit).resolve,
		"GET /n/{namespace}/decisions":             (*visit).decisions,
		"GET /n/{namespace}/decisions/{name}":      (*visit).decision,
		"POST /n/{namespace}/verify":               (*visit).verify,
		"GET /n/{namespace}/releases":              (*visit).releases,
		"GET /n/{namespace}/releases/{name}":       (*visit).release,
		"POST /n/{namespace}/releases/{name}":      (*visit).changeRelease,
		"POST /n/{namespace}/releases/{name}/diff": (*visit).diff,
		"POST /n/{namespace}/decisions/{name}":     (*visit).correct,
		"GET /n/{namespace}/proposals":             (*visit).proposals,
		"GET /n/{namespace}/proposals/{name}":      (*visit).proposal,
		"POST /n/{namespace}/proposals/{name}":     (*visit).dismiss,
		"GET /n/{namespace}/memories":              (*visit).memories,
		"GET /n/{namespace}/memories/{name}":       (*visit).memory,
		"POST /n/{namespace}/memories/{name}":      (*visit).changeMemory,
		"GET /n/{namespace}/mandates":              (*visit).mandates,
		"GET /n/{namespace}/mandates/{name}":       (*visit).mandate,
		"POST /n/{namespace}/mandates/{name}":      (*visit).steerMandate,
		"GET /n/{namespace}/overview":              (*visit).overview,
	} {
		c.mux.Handle(pattern, c.serve(page))
	}
	c.mux.HandleFunc("/", func(w http.ResponseWriter, _ *http.Request) {
		tell(w, http.StatusNotFound, message{Title: "There is no such page", Text: "Check the address.", Link: "/", LinkText: "Go to the start"})
	})
	return c, nil
}

func (c *Console) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	header := w.Header()
	header.Set("Content-Security-Policy", contentPolicy)
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Referrer-Policy", "same-origin")
	header.Set("Cross-Origin-Resource-Policy", "same-origin")
	header.Set("Cache-Control", "no-store")
	switch {
	case !slices.Contains(c.hosts, strings.ToLower(r.Host)):
		http.Error(w, "The console does not answer to this Host. Use the address that you were given; a proxy must pass the Host header on.", http.StatusMisdirectedRequest)
	case crossSite(r):
		http.Error(w, "The console takes no requests from other sites. Nothing was done.", http.StatusForbidden)
	default:
		r.Body = http.MaxBytesReader(w, r.Body, maxFormBytes)
		c.mux.ServeHTTP(w, r)
	}
}

// crossSite lets another site do one thing: link to a page, as a notification does.
func crossSite(r *http.Request) bool {
	foreign := strings.HasSuffix(r.Header.Get("Sec-Fetch-Site"), "-site")
	return foreign && r.Header.Get("Sec-Fetch-Dest") != "document" || new(http.CrossOriginProtection).Check(r) != nil
}

// Serve answers on a listener until ctx ends.
func (c *Console) Serve(ctx context.Context, listener net.Listener) error {
	server := &http.Server{Handler: c, ReadHeaderTimeout: 10 * time.Second, ReadTimeout: 2 * visitTimeout, WriteTimeout: 2 * visitTimeout}
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}
	grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*time.Second)
	defer cancel()
	if err := server.Shutdown(grace); !errors.Is(err, context.DeadlineExceeded) {
		return err
	}
	return server.Close()
}
