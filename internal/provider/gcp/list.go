package gcp

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"path"
	"slices"

	"google.golang.org/api/compute/v1"
	"google.golang.org/api/googleapi"
	corev1 "k8s.io/api/core/v1"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/pkg/cloud"
)

// instanceFields leaves out the metadata, which contains the user data and is most of an instance's size.
const instanceFields = "name,description,zone,status,machineType,labels,labelFingerprint,networkInterfaces,scheduling,deletionProtection,lastStartTimestamp"

var states = map[string]v1beta1.InstanceState{
	"PENDING": v1beta1.InstanceStarting, "PROVISIONING": v1beta1.InstanceStarting, "STAGING": v1beta1.InstanceStarting,
	"RUNNING": v1beta1.InstanceRunning,
	// TERMINATED means stopped. Those on the way to it, or under repair, are Unknown: they may still be running.
	"TERMINATED": v1beta1.InstanceStopped, "STOPPED": v1beta1.InstanceStopped, "SUSPENDED": v1beta1.InstanceStopped,
}

func (p *project) List(ctx context.Context, only cloud.Filter) ([]cloud.Instance, error) {
	var instances []cloud.Instance
	call := p.api.Instances.AggregatedList(p.id).MaxResults(500).Context(ctx).
		Filter(fmt.Sprintf("labels.%s = %q", cloud.TagInstallation, only.Installation)).
		Fields("nextPageToken,unreachables,items/*/warning,items/*/instances(" + instanceFields + ")")
	for {
		// Without the parameter, for which the SDK has no method, one zone that is down anywhere fails the call.
		page, err := call.Do(googleapi.QueryParameter("returnPartialSuccess", "true"))
		if err != nil {
			return nil, typed(err)
		}
		if scope := p.unreachable(page); scope != "" {
			return nil, fmt.Errorf("%s is unreachable, so its instances cannot be listed", scope)
		}
		for _, scope := range slices.Sorted(maps.Keys(page.Items)) {
			for _, found := range page.Items[scope].Instances {
				if p.covers(path.Base(scope)) {
					instances = append(instances, *p.convert(found))
				}
			}
		}
		if page.NextPageToken == "" {
			return instances, nil
		}
		call.PageToken(page.NextPageToken)
	}
}

// unreachable returns a zone or region of the account's that the page leaves out, or "".
func (p *project) unreachable(page *compute.InstanceAggregatedList) string {
	scopes := page.Unreachables
	for scope, list := range page.Items {
		if list.Warning != nil && list.Warning.Code == "UNREACHABLE" {
			scopes = append(scopes, scope)
		}
	}
	for _, scope := range slices.Sorted(slices.Values(scopes)) {
		if p.covers(path.Base(scope)) || path.Base(scope) == p.region {
			return scope
		}
	}
	return ""
}

func (p *project) convert(from *compute.Instance) *cloud.Instance {
	zone, state := path.Base(from.Zone), cmp.Or(states[from.Status], v1beta1.InstanceUnknown)
	spot := from.Scheduling != nil && (from.Scheduling.Preemptible || from.Scheduling.ProvisioningModel == "SPOT")
	return &cloud.Instance{
		Identity: cloud.IdentityOf(from.Labels), ID: zone + "/" + from.Name, ProviderID: "gce://" + p.id + "/" + zone + "/" + from.Name,
		Name: from.Name, State: state, Addresses: addresses(from), Type: path.Base(from.MachineType), Region: regionOf(zone), Zone: zone,
		Interrupted: spot && from.LastStartTimestamp != "" && (from.Status == "STOPPING" || from.Status == "TERMINATED"),
	}
}

func addresses(instance *compute.Instance) (all []corev1.NodeAddress) {
	add := func(kind corev1.NodeAddressType, address string) {
		if address != "" {
			all = append(all, corev1.NodeAddress{Type: kind, Address: address})
		}
	}
	for _, nic := range instance.NetworkInterfaces {
		add(corev1.NodeInternalIP, nic.NetworkIP)
		add(corev1.NodeInternalIP, nic.Ipv6Address)
		for _, access := range slices.Concat(nic.AccessConfigs, nic.Ipv6AccessConfigs) {
			add(corev1.NodeExternalIP, cmp.Or(access.NatIP, access.ExternalIpv6))
		}
	}
	return all
}
