package e2e

import (
	"encoding/base64"
	"net"
	"strings"
	"testing"
)

const directRefund = `{"order_id": "ord_desk", "amount_inr": 14000}`

// asAgent runs the probe in the agent's container of the pod "probe".
func (s *store) asAgent(args ...string) (string, error) {
	return s.try("", "exec", append([]string{"probe", "-c", "agent", "--", "/probe"}, args...)...)
}

func TestTheAgentHasNoCredential(t *testing.T) {
	t.Parallel()
	s := newStore(t, "restricted")
	s.startShop(s.example("shop"))
	s.apply(governedPod("probe", "initContainers: ["+refunding("first", "ord_kettle")+"]", "containers: ["+probe("agent")+"]"))
	s.awaitReady("pod/probe")
	s.wantPaid("ord_kettle", 1000)

	// Every token of the cluster's begins so, the gateway's included.
	header, _, _ := strings.Cut(s.kubectl("create", "token", "support-agent"), ".")
	userToken, err := base64.StdEncoding.DecodeString(s.field("secret/support-rep", ".data.token"))
	must(t, err)
	for secret, has := range map[string]bool{s.credential: false, header: false, string(userToken): true} {
		found, err := s.asAgent("search", secret)
		must(t, err)
		if (found != "") != has {
			t.Errorf("the agent should have %.12s...: %t; it is in %q", secret, has, found)
		}
	}

	_, err = s.asAgent("fetch", s.shopURL("/refunds"), string(userToken), directRefund)
	wantError(t, err, "401")
	s.wantPaid("ord_desk")

	_, err = s.asAgent("fetch", "http://127.0.0.1:7411/readyz")
	must(t, err)
	_, err = fromOutside("fetch", "http://"+net.JoinHostPort(s.field("pod/probe", ".status.podIP"), "7411")+"/readyz")
	wantError(t, err, "connection refused")
}

func TestAContainedAgentReachesOnlyTheListedHosts(t *testing.T) {
	t.Parallel()
	s := newStore(t, "privileged")
	s.startShop(s.example("shop"))
	const model = "bystander." + outside + ":8080"
	// The network's container stays only if there are hosts to follow.
	for order, hosts := range map[string]string{"ord_kettle": `["` + model + `"]`, "ord_lamp": "null"} {
		s.kubectl("patch", "releases.writ.dev/refunds", "--type=merge", "-p", `{"spec": {"containment": "Network", "allowedHosts": `+hosts+`}}`)
		s.apply(governedPod("probe", "initContainers: ["+refunding("first", order)+"]", "containers: ["+probe("agent")+"]"))
		s.awaitReady("pod/probe")
		s.wantPaid(order, 1000)

		// Even the right credential is of no use.
		_, err := s.asAgent("fetch", s.shopURL("/refunds"), s.credential, directRefund)
		wantError(t, err, "connection refused")
		s.wantPaid("ord_desk")
		if _, err = s.asAgent("fetch", "http://"+model+"/release"); hosts == "null" {
			wantError(t, err, "connection refused")
		} else {
			must(t, err)
		}
		s.kubectl("delete", "pod/probe")
	}

	pod := governedPod("probe", "containers: ["+probe("agent")+"]")
	_, err := s.try(strings.Replace(pod, "drop: [ALL]", "drop: [ALL], add: [NET_ADMIN]", 1), "create", "--dry-run=server", "-f", "-")
	wantError(t, err, "could undo Network containment")
}
