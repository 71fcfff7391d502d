package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

// kind is a sort of object that a command can name.
type kind struct{ name, short string }

var (
	machineKind      = kind{"machine", "ma"}
	setKind          = kind{"machineset", "ms"}
	deploymentKind   = kind{"machinedeployment", "md"}
	controlPlaneKind = kind{"controlplanemachineset", "cpms"}
	nodeKind         = kind{"node", "no"}
)

func (k kind) spelt(word string) bool {
	word = strings.TrimSuffix(strings.ToLower(word), "."+v1beta1.GroupName)
	return word == k.name || word == k.name+"s" || word == k.short || (k != nodeKind && word == "r"+k.short)
}

func (p *plugin) objects(k kind) dynamic.ResourceInterface {
	if k == nodeKind {
		return p.dynamic.Resource(schema.GroupVersionResource{Version: "v1", Resource: "nodes"})
	}
	return p.dynamic.Resource(v1beta1.SchemeGroupVersion.WithResource(k.name + "s")).Namespace(p.namespace)
}

// find reads an argument of the form KIND/NAME, or a NAME that one of the kinds has. The earlier kind
// wins between a Machine and its Node, which often share a name; any other tie is an error.
func (p *plugin) find(ctx context.Context, argument string, kinds ...kind) (kind, string, error) {
	var names []string
	for _, k := range kinds {
		names = append(names, k.name)
	}
	if word, name, qualified := strings.Cut(argument, "/"); qualified {
		if i := slices.IndexFunc(kinds, func(k kind) bool { return k.spelt(word) }); i >= 0 {
			return kinds[i], name, nil
		}
		return kind{}, "", fmt.Errorf("%q is not one of %s", word, strings.Join(names, ", "))
	}
	if len(kinds) == 1 {
		return kinds[0], argument, nil
	}

	var found []kind
	for _, k := range kinds {
		if k == nodeKind && len(found) > 0 {
			continue
		}
		switch _, err := p.objects(k).Get(ctx, argument, metav1.GetOptions{}); {
		case err == nil:
			found = append(found, k)
		case !apierrors.IsNotFound(err) && (k == kinds[0] || !apierrors.IsForbidden(err)):
			return kind{}, "", err
		}
	}
	switch len(found) {
	case 0:
		return kind{}, "", fmt.Errorf("no %s is named %q in the namespace %s", strings.Join(names, " or "), argument, p.namespace)
	case 1:
		return found[0], argument, nil
	default:
		return kind{}, "", fmt.Errorf("say which: %s/%s or %s/%s", found[0].name, argument, found[1].name, argument)
	}
}

// findMachine takes the name of a Machine, or of its Node.
func (p *plugin) findMachine(ctx context.Context, argument string) (*v1beta1.Machine, error) {
	k, name, err := p.find(ctx, argument, machineKind, nodeKind)
	switch {
	case err != nil:
		return nil, err
	case k == nodeKind:
		return p.machineOfNode(ctx, name)
	}
	return p.remuda.Machines(p.namespace).Get(ctx, name, metav1.GetOptions{})
}

// machineOfNode believes the Node's annotation only if the Machine agrees, since a kubelet can write it.
func (p *plugin) machineOfNode(ctx context.Context, name string) (*v1beta1.Machine, error) {
	node, err := p.kube.CoreV1().Nodes().Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return nil, err
	}
	if namespace, machine, annotated := strings.Cut(node.Annotations[v1beta1.MachineAnnotation], "/"); annotated {
		m, err := p.remuda.Machines(namespace).Get(ctx, machine, metav1.GetOptions{})
		if err == nil && m.Status.NodeRef != nil && m.Status.NodeRef.UID == node.UID {
			return m, nil
		}
		if err != nil && !apierrors.IsNotFound(err) {
			return nil, err
		}
	}
	return nil, fmt.Errorf("the Node %s has no Machine; kubectl remuda adopt gives it one", name)
}

// complete offers the names of objects of the kinds.
func (p *plugin) complete(kinds ...kind) cobra.CompletionFunc {
	return func(command *cobra.Command, _ []string, prefix string) ([]string, cobra.ShellCompDirective) {
		if p.connect() != nil {
			return nil, cobra.ShellCompDirectiveError
		}
		var names []string
		for _, k := range kinds {
			names = append(names, namesIn(command.Context(), p.objects(k), prefix)...)
		}
		return names, cobra.ShellCompDirectiveNoFileComp
	}
}

func (p *plugin) completeNamespaces(command *cobra.Command, _ []string, prefix string) ([]string, cobra.ShellCompDirective) {
	if p.connect() != nil {
		return nil, cobra.ShellCompDirectiveError
	}
	return namesIn(command.Context(), p.dynamic.Resource(schema.GroupVersionResource{Version: "v1", Resource: "namespaces"}), prefix), cobra.ShellCompDirectiveNoFileComp
}

func namesIn(ctx context.Context, objects dynamic.ResourceInterface, prefix string) []string {
	list, err := objects.List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil
	}
	var names []string
	for _, object := range list.Items {
		if strings.HasPrefix(object.GetName(), prefix) {
			names = append(names, object.GetName())
		}
	}
	return names
}
