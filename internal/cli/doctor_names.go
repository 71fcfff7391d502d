package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

func (p *plugin) checkNames(context.Context) (string, error) {
	_, lists, err := p.kube.Discovery().ServerGroupsAndResources()
	// A group that is down has no names for kubectl either.
	if err != nil && !discovery.IsGroupDiscoveryFailedError(err) {
		return "", err
	}
	if found := nameClashes(lists); len(found) > 0 {
		return "", warnf("kubectl may reach another API's objects: %s", strings.Join(found, "; "))
	}
	return "no other API uses them", nil
}

// nameClashes describes the names of Remuda's resources that another group has too, and what to write instead.
func nameClashes(lists []*metav1.APIResourceList) (found []string) {
	namesOf := func(r metav1.APIResource) []string {
		return slices.Concat([]string{r.Name, strings.ToLower(r.Kind)}, r.ShortNames)
	}
	var ours []metav1.APIResource
	theirs := map[string]string{}
	for _, list := range slices.Backward(lists) {
		group := schema.FromAPIVersionAndKind(list.GroupVersion, "").Group
		for _, resource := range list.APIResources {
			switch {
			case strings.Contains(resource.Name, "/"):
			case group == v1beta1.GroupName:
				ours = append(ours, resource)
			default:
				for _, name := range namesOf(resource) {
					theirs[name] = schema.GroupResource{Group: group, Resource: resource.Name}.String()
				}
			}
		}
	}
	for _, resource := range ours {
		taken := slices.DeleteFunc(namesOf(resource), func(name string) bool { return theirs[name] == "" })
		if len(taken) == 0 {
			continue
		}
		instead := resource.Name + "." + v1beta1.GroupName
		if len(resource.ShortNames) > 0 && theirs[resource.ShortNames[0]] == "" {
			instead = resource.ShortNames[0]
		}
		found = append(found, fmt.Sprintf("%s also means %s, so write %s", taken[0], theirs[taken[0]], instead))
	}
	return found
}
