// Package agent is the refund example's agent, with a script where a model would be.
// All that it knows of Writ is the gateway's URL.
package agent

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"

	"github.com/writ-dev/writ/examples/refund/shop"
)

// Agent acts for one user.
type Agent struct {
	URL, UserToken string
	// TraceParent, if set, is the W3C trace that the calls are part of.
	TraceParent string
}

// FromEnvironment returns the agent of a governed pod.
func FromEnvironment() (Agent, error) {
	agent := Agent{
		URL: os.Getenv("WRIT_URL"), UserToken: strings.TrimSpace(os.Getenv("USER_TOKEN")), TraceParent: os.Getenv("TRACEPARENT"),
	}
	if agent.URL == "" {
		return agent, errors.New("WRIT_URL is not set; give the pod the label writ.dev/release")
	}
	return agent, nil
}

// Result is the part of a ToolResultEnvelope that this agent reads.
type Result struct {
	Capability string `json:"capability_id"`
	Error      string `json:"error"`
	Metadata   struct {
		Verdict   string   `json:"verdict"`
		Decision  string   `json:"decision"`
		Approvals []string `json:"approvals"`
	} `json:"metadata"`
}

// Refund reads an order and asks for a refund. It returns the result of each call, up to the first that was not carried out.
// Asking again for the same amount is asking for the same refund.
func (a Agent) Refund(ctx context.Context, order string, amountINR int64) (results []Result, _ error) {
	var opened struct {
		Context struct {
			ID string `json:"run_id"`
		} `json:"run_context"`
	}
	if err := a.post(ctx, "/v1/runs", struct{}{}, &opened); err != nil {
		return nil, err
	}
	run := "/v1/runs/" + opened.Context.ID
	// If closing fails, the run expires later.
	defer func() { _ = a.post(ctx, run+"/close", struct{}{}, &struct{}{}) }()

	type call struct {
		Capability string `json:"capability_id"`
		Args       any    `json:"args"`
	}
	about := map[string]string{"order_id": order}
	refund := shop.RefundRequest{Order: order, AmountINR: amountINR, Key: fmt.Sprintf("%s-%d", order, amountINR)}
	for _, next := range []call{{"orders.lookup", about}, {"returns.check", about}, {"payments.refund", refund}} {
		var result Result
		if err := a.post(ctx, run+"/calls", next, &result); err != nil {
			return results, err
		}
		results = append(results, result)
		if result.Error != "" {
			break
		}
	}
	return results, nil
}

func (a Agent) post(ctx context.Context, path string, body, reply any) error {
	data, err := json.Marshal(body)
	if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, a.URL+path, bytes.NewReader(data))
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("Authorization", "Bearer "+a.UserToken)
	request.Header.Set("Prefer", "wait=0")
	if a.TraceParent != "" {
		request.Header.Set("Traceparent", a.TraceParent)
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode >= http.StatusMultipleChoices {
		reason, _ := io.ReadAll(response.Body)
		return fmt.Errorf("%s: %s", response.Status, bytes.TrimSpace(reason))
	}
	return json.NewDecoder(response.Body).Decode(reply)
}

// String is the capability, the verdict, the name to look up or approve, and then any reason.
func (r Result) String() string {
	name := r.Metadata.Decision
	if r.Metadata.Verdict == "pending" {
		name = strings.Join(r.Metadata.Approvals, " ")
	}
	return strings.TrimSpace(fmt.Sprintf("%-16s %-8s %s\n%s", r.Capability, r.Metadata.Verdict, name, r.Error))
}
