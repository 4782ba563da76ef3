package cli

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/client-go/rest"

	ledgerv1 "github.com/writ-dev/writ/api/ledger/v1alpha1"
	"github.com/writ-dev/writ/api/v1alpha1"
)

var (
	approvalsResource  = ledgerv1.GroupVersion.WithResource("approvals")
	operationsResource = ledgerv1.GroupVersion.WithResource("operations")
	decisionsResource  = ledgerv1.GroupVersion.WithResource("decisions")
	historiesResource  = ledgerv1.GroupVersion.WithResource("histories")
	stopsResource      = ledgerv1.GroupVersion.WithResource("stops")
	recoveriesResource = ledgerv1.GroupVersion.WithResource("recoveries")
	releasesResource   = v1alpha1.GroupVersion.WithResource("releases")
)

// cluster is one namespace, as a verb reaches it.
type cluster struct {
	env
	// client reads JSON into typed values itself. kubectl's generic objects would round large numbers.
	client    rest.Interface
	namespace string
	output    outputFormat
	full      bool
}

// bind gives a command kubectl's usual flags and -o, and has it connect before it runs.
func (c *cluster) bind(cmd *cobra.Command, run func(ctx context.Context, args []string) error) *cobra.Command {
	kube := genericclioptions.NewConfigFlags(true)
	kube.CacheDir = nil // Nothing here uses discovery.
	kube.AddFlags(cmd.Flags())
	cmd.Flags().VarP(&c.output, "output", "o", "print json or yaml, not text")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if err := c.connect(kube); err != nil {
			return fmt.Errorf("reading the kubeconfig: %w", err)
		}
		return run(cmd.Context(), args)
	}
	return cmd
}

// bindFull is bind for a command that shows tools' results.
func (c *cluster) bindFull(cmd *cobra.Command, run func(ctx context.Context, args []string) error) *cobra.Command {
	cmd.Flags().BoolVar(&c.full, "full", false, "show long evidence and results whole")
	return c.bind(cmd, run)
}

func (c *cluster) connect(kube *genericclioptions.ConfigFlags) error {
	config, err := kube.ToRESTConfig()
	if err != nil {
		return err
	}
	if c.namespace, _, err = kube.ToRawKubeConfigLoader().Namespace(); err != nil {
		return err
	}
	// The client decodes only the Status of an error.
	scheme := runtime.NewScheme()
	metav1.AddToGroupVersion(scheme, metav1.Unversioned)
	config.NegotiatedSerializer = serializer.NewCodecFactory(scheme).WithoutConversion()
	config.WarningHandler = rest.NewWarningWriter(c.err, rest.WarningWriterOptions{Deduplicate: true})
	config.QPS = -1 // A verb makes one request at a time.
	c.client, err = rest.UnversionedRESTClientFor(config)
	return err
}

// target is a list, an object, or an object's subresource.
type target struct {
	schema.GroupVersionResource
	name, subresource string
}

func (c *cluster) request(method string, t target) *rest.Request {
	request := c.client.Verb(method).AbsPath("/apis", t.Group, t.Version).NamespaceIfScoped(c.namespace, t.GroupVersionResource != recoveriesResource).Resource(t.Resource)
	if t.name != "" {
		request = request.Name(t.name)
	}
	if t.subresource != "" {
		request = request.SubResource(t.subresource)
	}
	return request
}

func (c *cluster) get(ctx context.Context, t target, into any) error {
	return c.send(ctx, c.request("GET", t), t, into)
}

func (c *cluster) post(ctx context.Context, t target, body, into any) error {
	encoded, err := json.Marshal(body)
	if err != nil {
		return err
	}
	return c.send(ctx, c.request("POST", t).SetHeader("Content-Type", runtime.ContentTypeJSON).Body(encoded), t, into)
}

func (c *cluster) send(ctx context.Context, request *rest.Request, t target, into any) error {
	result := request.Do(ctx)
	if err := result.Error(); err != nil {
		return c.advise(err, t)
	}
	body, _ := result.Raw()
	if err := json.Unmarshal(body, into); err != nil {
		return fmt.Errorf("reading %s from the cluster: %w", t.GroupResource(), err)
	}
	return nil
}

// listAll reads every page of a list.
func listAll[T any](ctx context.Context, c *cluster, resource schema.GroupVersionResource, labelSelector string) ([]T, error) {
	items, t := []T{}, target{GroupVersionResource: resource}
	for token, more := "", true; more; more = token != "" {
		var page struct {
			metav1.ListMeta `json:"metadata"`
			Items           []T `json:"items"`
		}
		request := c.request("GET", t).Param("limit", "500").Param("labelSelector", labelSelector).Param("continue", token)
		if err := c.send(ctx, request, t, &page); err != nil {
			return nil, err
		}
		items, token = append(items, page.Items...), page.Continue
	}
	return items, nil
}

// oneName accepts a single argument that names an object, and says where to find one.
func oneName(resource schema.GroupVersionResource) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) != 1 || objectName(args[0]) == "" {
			return fmt.Errorf("%s takes one name; list them with: kubectl get %s", cmd.Name(), resource.GroupResource())
		}
		return nil
	}
}

// objectName drops the kind from what kubectl get -o name prints.
func objectName(arg string) string { return arg[strings.IndexByte(arg, '/')+1:] }

// command spells out a command for a hint.
func (c *cluster) command(words ...string) string {
	return "kubectl " + strings.Join(words, " ") + " -n " + c.namespace
}

// notice says something to the person that is no part of the verb's output.
func (c *cluster) notice(format string, args ...any) {
	fmt.Fprintln(c.err, visible(fmt.Sprintf(format, args...)))
}
