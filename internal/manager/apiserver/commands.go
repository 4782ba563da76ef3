package apiserver

import (
	"context"
	"encoding/json"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/endpoints/request"

	ledgerv1 "github.com/writ-dev/writ/api/ledger/v1alpha1"
	"github.com/writ-dev/writ/internal/core/model"
	"github.com/writ-dev/writ/internal/ledger"
)

// withCommand adds the CommandOptions of a request's body to its context, if the body has any.
func withCommand(ctx context.Context, body runtime.Object) (context.Context, error) {
	command, ok := body.(interface {
		Options() ledgerv1.CommandOptions
	})
	if !ok {
		return ctx, nil
	}
	options := command.Options()
	if options.IdempotencyKey == "" {
		return ledger.WithCommand(ctx, ledger.Command{Version: options.IfResourceVersion}), nil
	}
	// A key repeats only what the same user sent to the same address, with the same content.
	by, err := username(ctx)
	if err != nil {
		return ctx, err
	}
	var address string
	if info, ok := request.RequestInfoFrom(ctx); ok {
		address = info.Resource + "/" + info.Name + "/" + info.Subresource
	}
	// The library adds the time of the request to a body's managed fields.
	if object, ok := body.(metav1.Object); ok {
		object.SetManagedFields(nil)
	}
	content, err := json.Marshal(body)
	return ledger.WithCommand(ctx, ledger.Command{ID: model.Digest(by, address, string(content)), Version: options.IfResourceVersion}), err
}
