// Package player plays recorded conversations through examples/airline, on a
// cluster that the caller starts and may go on using.
package player

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http/httptest"
	"slices"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/writ-dev/writ/api/spec"
	writv1 "github.com/writ-dev/writ/api/v1alpha1"
	"github.com/writ-dev/writ/internal/core/authorize"
	"github.com/writ-dev/writ/test/harness"
)

// localTime is when the recordings are set.
const localTime = "2024-05-15T15:00:00"

// Desk is examples/airline, serving in a namespace of its own.
type Desk struct {
	// Admin may do anything, and works in the namespace.
	Admin *harness.User

	gateway *harness.Gateway
	issuer  *harness.Issuer
	airline airline
}

// Open applies the example in a new namespace, and runs the agent's pod.
func Open(ctx context.Context, cluster *harness.Cluster, namespace string) (*Desk, error) {
	objects, err := cluster.ReadDir("examples/airline")
	if err != nil {
		return nil, err
	}
	d, credential := &Desk{}, rand.Text()
	server := httptest.NewUnstartedServer(nil)
	cluster.OnStop(func() error { server.Close(); return nil })
	origin := "http://" + server.Listener.Addr().String()
	var tools []spec.Definition
	var release *writv1.Release
	for _, object := range objects {
		object.SetNamespace(namespace)
		switch object := object.(type) {
		case *corev1.Secret:
			object.Annotations["writ.dev/allowed-origins"], object.StringData["credential"] = origin, credential
		case *writv1.Capability:
			object.Spec.Connection.URL, tools = origin+"/mcp", append(tools, object.Spec.Definition)
		case *writv1.Release:
			release = object
		}
	}
	server.Config.Handler = d.airline.handler(tools, credential)
	server.Start()

	identity := release.Spec.Identity
	if d.issuer, err = harness.NewIssuer(identity.Issuer, identity.Audience); err != nil {
		return nil, err
	}
	identity.JWKS = d.issuer.Identity.JWKS
	if err = cluster.Client.Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: namespace}}); err != nil {
		return nil, err
	}
	if d.Admin, err = cluster.AddUser(namespace, "admin", "system:masters"); err != nil {
		return nil, err
	}
	if _, err = d.Admin.Apply(ctx, objects...); err != nil {
		return nil, err
	}
	if err = cluster.AwaitReady(ctx, release); err != nil {
		return nil, err
	}
	pods, err := cluster.ReadDir("examples/airline/agent")
	if err != nil {
		return nil, err
	}
	pods[0].SetNamespace(namespace)
	d.gateway, err = cluster.RunPod(ctx, pods[0].(*corev1.Pod))
	return d, err
}

// Play plays the conversations one at a time, each as a new user, and returns a line for each step.
// It fails unless the server gets each allowed call once, and no other but the gateway's lookups.
func (d *Desk) Play(ctx context.Context, conversations []Conversation) ([]Line, error) {
	var lines []Line
	for _, c := range conversations {
		played, err := d.converse(ctx, c)
		if err != nil {
			return nil, fmt.Errorf("task %s trial %s: %w", c.Task, c.Trial, err)
		}
		lines = append(lines, played...)
	}
	return lines, nil
}

func (d *Desk) converse(ctx context.Context, c Conversation) ([]Line, error) {
	token := d.issuer.Token(map[string]any{"sub": "customer-" + rand.Text(), "local_time": localTime})
	session, err := harness.Agent{Gateway: d.gateway, Token: token}.ConnectMCP(ctx)
	if err != nil {
		return nil, err
	}
	defer session.Close()
	d.airline.forget()
	lines := make([]Line, len(c.Steps))
	for i, step := range c.Steps {
		d.airline.cue(step)
		line := Line{Task: c.Task, Trial: c.Trial, Step: i}
		if line.Verdict, line.Rule, err = call(ctx, session, step); err != nil {
			return nil, fmt.Errorf("step %d (%q): %w", i, step.Tool, err)
		}
		var want []string
		if line.Verdict == Allow {
			want = []string{step.Tool}
		}
		if got := d.airline.take(); !slices.Equal(got, want) {
			return nil, fmt.Errorf("step %d (%q): the verdict is %s, yet the server got the calls %q", i, step.Tool, line.Verdict, got)
		}
		lines[i] = line
	}
	return lines, nil
}

// call returns the gateway's verdict. What is neither an allowance nor a refusal is an error.
func call(ctx context.Context, session *mcp.ClientSession, step Step) (verdict, rule string, err error) {
	ctx, cancel := context.WithTimeout(ctx, harness.Timeout)
	defer cancel()
	// Each recorded call was meant. Without a key of its own, one that equals
	// an earlier write would get that write's result instead of a decision.
	params := &mcp.CallToolParams{Name: step.Tool, Meta: mcp.Meta{"writ.dev/idempotency-key": rand.Text()}}
	if len(step.Args) > 0 {
		params.Arguments = step.Args
	}
	result, err := session.CallTool(ctx, params)
	if refusal, ok := errors.AsType[*jsonrpc.Error](err); ok && strings.HasPrefix(refusal.Message, authorize.CodeUnknownTool) {
		return Refuse, authorize.CodeUnknownTool, nil
	} else if err != nil {
		return "", "", err
	}
	answer, err := harness.CallMetadata(result)
	switch {
	case err != nil:
		return "", "", err
	case answer.Verdict == spec.Allow:
		return Allow, "", nil
	case answer.Verdict != spec.Refuse:
		return "", "", fmt.Errorf("the gateway answered %s with %s. %s", answer.Verdict, answer.Code, answer.Fix)
	case answer.Code == authorize.CodeNotRead:
		return Refuse, MissingEvidence, nil
	}
	return Refuse, cmp.Or(answer.Rule, answer.Code), nil
}
