package nutanix

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	v3 "github.com/nutanix-cloud-native/prism-go-client/v3"
	"k8s.io/utils/ptr"

	"github.com/remuda-io/remuda/internal/provider/internal/lifecycle"
	"github.com/remuda-io/remuda/internal/provider/internal/restapi"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/pkg/cloud"
)

const maxPageSize = 500

// List implements cloud.Cloud.
func (p *prism) List(ctx context.Context, filter cloud.Filter) ([]cloud.Instance, error) {
	vms, err := listAll(ctx, p, "vm", func(vm *v3.VMIntentResource) string { return uuidOf(vm.Metadata) })
	if err != nil {
		return nil, err
	}
	servers := make([]server, len(vms))
	for i, vm := range vms {
		servers[i] = serverOf(vm)
	}
	return lifecycle.Instances(servers, filter), nil
}

func listAll[T any](ctx context.Context, p *prism, kind string, id func(T) string) ([]T, error) {
	// Prism Central may grant a smaller page than is asked for.
	size := maxPageSize
	return restapi.AllPages(id, func(number int) (restapi.Page[T], error) {
		offset := (number - 1) * size
		request := v3.DSMetadata{Kind: &kind, Length: new(int64(size)), Offset: new(int64(offset))}
		if kind == "vm" {
			request.SortAttribute, request.SortOrder = new("vm_name"), new("ASCENDING")
		}
		var reply struct {
			Entities []T                   `json:"entities"`
			Metadata v3.ListMetadataOutput `json:"metadata"`
		}
		if err := p.api.JSON(ctx, http.MethodPost, "/"+kind+"s/list", request, &reply); err != nil {
			return restapi.Page[T]{}, fmt.Errorf("listing %ss: %w", kind, err)
		}
		total := int(ptr.Deref(reply.Metadata.TotalMatches, -1))
		more := offset+len(reply.Entities) < total
		if more && number == 1 {
			size = max(1, len(reply.Entities))
		}
		if total < 0 || more && len(reply.Entities) < size {
			return restapi.Page[T]{}, fmt.Errorf("listing %ss: page %d is incomplete", kind, number)
		}
		return restapi.Page[T]{Items: reply.Entities, Total: total, More: more}, nil
	})
}

// Get implements lifecycle.Client.
func (p *prism) Get(ctx context.Context, id string) (*server, error) {
	vm, err := restapi.Get[v3.VMIntentResource](ctx, p.api, vmPath(id))
	if err != nil {
		return nil, fmt.Errorf("reading VM %s: %w", id, err)
	}
	if vm == nil {
		return nil, nil
	}
	return new(serverOf(vm)), nil
}

// Find implements lifecycle.Client. It goes by the UUID that was reserved for the VM, since List calls leave
// out a VM that is not built yet, or whose build failed.
func (p *prism) Find(ctx context.Context, id cloud.Identity) ([]server, error) {
	reserved, err := restapi.Get[reservation](ctx, p.api, reservationPath(id))
	if err != nil {
		return nil, fmt.Errorf("reading the VM's reserved UUID: %w", err)
	}
	if reserved == nil || len(reserved.UUIDList) == 0 {
		return nil, nil
	}
	found, err := p.Get(ctx, reserved.UUIDList[0])
	if found == nil {
		return nil, err
	}
	return []server{*found}, nil
}

func vmPath(id string) string { return "/vms/" + url.PathEscape(id) }

func uuidOf(metadata *v3.Metadata) string {
	return strings.ToLower(ptr.Deref(ptr.Deref(metadata, v3.Metadata{}).UUID, ""))
}

func serverOf(vm *v3.VMIntentResource) server {
	spec, status := ptr.Deref(vm.Spec, v3.VM{}), ptr.Deref(vm.Status, v3.VMDefStatus{})
	resources, id := ptr.Deref(status.Resources, v3.VMResourcesDefStatus{}), uuidOf(vm.Metadata)
	var internal, external []string
	for _, nic := range resources.NicList {
		for _, endpoint := range nic.IPEndpointList {
			internal = append(internal, ptr.Deref(endpoint.IP, ""))
		}
		external = append(external, ptr.Deref(nic.FloatingIP, ""))
	}
	s := server{Native: vm, Instance: cloud.Instance{
		Identity: lifecycle.MarkOf(ptr.Deref(spec.Description, "")), ID: id, ProviderID: providerIDPrefix + id, Name: ptr.Deref(spec.Name, ""),
		Addresses: lifecycle.Addresses(internal, external), Zone: ptr.Deref(ptr.Deref(status.ClusterReference, v3.Reference{}).Name, ""),
	}}
	if status.ExecutionContext != nil {
		// A string in the reply to a create, and a list elsewhere.
		s.Task, _ = status.ExecutionContext.TaskUUID.(string)
	}
	switch state, power := ptr.Deref(status.State, ""), ptr.Deref(resources.PowerState, ""); {
	case state == "DELETE_PENDING":
		s.State = v1beta1.InstanceTerminating
	case power == "ON":
		s.State = v1beta1.InstanceRunning
	case state == "PENDING":
		s.State = v1beta1.InstanceStarting
	case state == "ERROR":
		s.State, s.Broken = v1beta1.InstanceStopped, restapi.BuildFailure(textOf(status.MessageList), capacityRules)
	case power == "OFF":
		s.State = v1beta1.InstanceStopped
	default:
		s.State = v1beta1.InstanceUnknown
	}
	return s
}
