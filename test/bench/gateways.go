package main

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"log/slog"
	"net"
	"net/http"
	"net/http/pprof"
	"os"
	"path/filepath"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/writ-dev/writ/api/v1alpha1"
	"github.com/writ-dev/writ/internal/gateway"
	"github.com/writ-dev/writ/internal/inflight"
	"github.com/writ-dev/writ/internal/manager/cluster"
	"github.com/writ-dev/writ/internal/uplink"
	"github.com/writ-dev/writ/test/harness"
)

// sidecar is what one pod's gateway is started with.
type sidecar struct {
	Listen, UplinkURL, UplinkCA, TokenFile string
	pod                                    client.ObjectKey
}

// gateways runs the gateway's own code many times in one process, each with its token and its
// connection to the manager. It also serves CPU profiles, which the real program does not.
func (r role) gateways(ctx context.Context) (http.Handler, error) {
	data, err := os.ReadFile(r.Sidecars)
	if err != nil {
		return nil, err
	}
	var sidecars []sidecar
	if err := json.Unmarshal(data, &sidecars); err != nil {
		return nil, err
	}
	log := slog.New(slog.NewJSONHandler(os.Stderr, nil))
	// All listen before any connects, so that no outgoing connection delays the rest.
	start := make(chan struct{})
	defer close(start)
	for _, s := range sidecars {
		manager, err := uplink.NewClient(s.UplinkURL, s.UplinkCA, s.TokenFile)
		if err != nil {
			return nil, err
		}
		listener, err := net.Listen("tcp", s.Listen)
		if err != nil {
			return nil, err
		}
		go func() {
			<-start
			if err := gateway.New(manager, inflight.DefaultGatewayLimit, log).Serve(ctx, listener); err != nil {
				log.Error(err.Error())
			}
		}()
	}
	return http.HandlerFunc(pprof.Profile), nil
}

// admit creates another of the example's pods, and returns what its gateway needs.
func (r *rig) admit(ctx context.Context, refund *harness.Refund, address *net.TCPAddr) (sidecar, error) {
	pod := refund.Pod.DeepCopy()
	pod.Name, pod.GenerateName = "", "hosted-"
	if err := r.Client.Create(ctx, pod); err != nil {
		return sidecar{}, err
	}
	token := &authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{
		Audiences: []string{uplink.Audience}, ExpirationSeconds: new(int64((24 * time.Hour).Seconds())),
		BoundObjectRef: &authenticationv1.BoundObjectReference{APIVersion: "v1", Kind: "Pod", Name: pod.Name, UID: pod.UID},
	}}
	account := &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Spec.ServiceAccountName}}
	if err := r.Client.SubResource("token").Create(ctx, account, token); err != nil {
		return sidecar{}, err
	}
	env := map[string]string{}
	for _, variable := range cluster.InitContainer(pod, v1alpha1.GatewayContainer).Env {
		env[variable.Name] = variable.Value
	}
	s := sidecar{
		Listen: address.String(), UplinkURL: env["WRIT_UPLINK_URL"], UplinkCA: env["WRIT_UPLINK_CA"], TokenFile: r.file(string(pod.UID)),
		pod: client.ObjectKeyFromObject(pod),
	}
	return s, os.WriteFile(s.TokenFile, []byte(token.Status.Token), 0o600)
}

// host starts one process for all these gateways.
func (r *rig) host(ctx context.Context, sidecars ...sidecar) (server, error) {
	list := r.file("sidecars-" + rand.Text() + ".json")
	if err := os.WriteFile(list, encode(sidecars), 0o600); err != nil {
		return server{}, err
	}
	return startRole(ctx, r.Cluster, role{Name: gatewaysRole, Sidecars: list})
}

// file is a path on the ledger's file system.
func (r *rig) file(name string) string { return filepath.Join(filepath.Dir(r.DataDir()), name) }

// accepted waits until the manager has accepted the gateway.
func (s sidecar) accepted(ctx context.Context) error {
	return harness.Eventually(ctx, "the gateway at "+s.Listen, func(ctx context.Context) error {
		_, err := send(ctx, http.DefaultTransport, http.MethodGet, "http://"+s.Listen+"/readyz", nil)
		return err
	})
}

func (s sidecar) agent(refund *harness.Refund) harness.Agent {
	agent := refund.Agent(harness.SupportRep())
	agent.Gateway = &harness.Gateway{URL: "http://" + s.Listen}
	return agent
}
