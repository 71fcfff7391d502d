package powervs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/IBM-Cloud/power-go-client/power/models"
	"k8s.io/utils/ptr"

	"github.com/remuda-io/remuda/internal/provider/internal/ibm"
	"github.com/remuda-io/remuda/internal/provider/internal/lifecycle"
	"github.com/remuda-io/remuda/internal/provider/internal/restapi"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/pkg/cloud"
)

var states = map[string]v1beta1.InstanceState{
	"BUILD": v1beta1.InstanceStarting, "REBOOT": v1beta1.InstanceStarting, "HARD_REBOOT": v1beta1.InstanceStarting,
	"ACTIVE": v1beta1.InstanceRunning, "MIGRATING": v1beta1.InstanceRunning, "RESIZE": v1beta1.InstanceRunning, "VERIFY_RESIZE": v1beta1.InstanceRunning,
	"SHUTOFF": v1beta1.InstanceStopped, "DELETING": v1beta1.InstanceTerminating,
}

// List implements cloud.Cloud.
func (w *workspace) List(ctx context.Context, filter cloud.Filter) ([]cloud.Instance, error) {
	servers, err := w.search(ctx, func(id cloud.Identity) bool { return id.Installation == filter.Installation })
	return lifecycle.Instances(servers, filter), err
}

// Find implements lifecycle.Client. What it finds may be deleted, so it does not trust remembered tags.
func (w *workspace) Find(ctx context.Context, id cloud.Identity) ([]server, error) {
	servers, err := w.search(ctx, func(other cloud.Identity) bool { return other.Key == id.Key })
	for i, s := range servers {
		owner, err := w.readOwner(ctx, s.ID, s.Native)
		if err != nil {
			return nil, err
		}
		servers[i].Identity = owner.Identity
	}
	return servers, err
}

func (w *workspace) search(ctx context.Context, wanted func(cloud.Identity) bool) ([]server, error) {
	var reply models.PVMInstances
	if err := w.api.JSON(ctx, http.MethodGet, "/pvm-instances", nil, &reply); err != nil {
		return nil, fmt.Errorf("listing the instances: %w", err)
	}
	if reply.PvmInstances == nil {
		return nil, errors.New("listing the instances: the reply contains no list")
	}
	var servers []server
	listed, leases := map[string]bool{}, &leases{api: w.api}
	for _, instance := range reply.PvmInstances {
		id := ptr.Deref(instance.PvmInstanceID, "")
		listed[id] = true
		owner, err := w.recall(ctx, id, string(instance.Crn), time.Time(instance.CreationDate))
		if err != nil {
			return nil, err
		}
		if !wanted(owner.Identity) {
			continue
		}
		servers = append(servers, w.serverOf(ctx, instance, owner, leases))
	}
	w.owners.keep(listed)
	return servers, nil
}

// Get implements lifecycle.Client.
func (w *workspace) Get(ctx context.Context, id string) (*server, error) {
	instance, err := restapi.Get[models.PVMInstanceReference](ctx, w.api, ibm.Path("pvm-instances", id))
	if err != nil {
		return nil, fmt.Errorf("reading instance %s: %w", id, err)
	}
	if instance == nil {
		return nil, nil
	}
	owner, err := w.readOwner(ctx, id, string(instance.Crn))
	if err != nil {
		return nil, err
	}
	s := w.serverOf(ctx, instance, owner, &leases{api: w.api})
	if owner.promised && ptr.Deref(instance.Status, "") == "ACTIVE" {
		// A create succeeds even if its tags were not attached, and the next connection would not know the instance.
		err = w.Tag(ctx, cloud.Ref{Identity: owner.Identity}, s)
	}
	if err != nil {
		return nil, err
	}
	return &s, nil
}

func (w *workspace) instanceOf(id, name string) cloud.Instance {
	return cloud.Instance{
		ID: id, ProviderID: "ibmpowervs://" + strings.Join([]string{w.region, w.zone, w.id, id}, "/"), Name: name,
		State: v1beta1.InstanceStarting, Region: w.region, Zone: w.zone,
	}
}

func (w *workspace) serverOf(ctx context.Context, instance *models.PVMInstanceReference, owner owner, leases *leases) server {
	s := server{Native: string(instance.Crn), Instance: w.instanceOf(ptr.Deref(instance.PvmInstanceID, ""), ptr.Deref(instance.ServerName, ""))}
	status := ptr.Deref(instance.Status, "")
	s.Identity, s.Type, s.State = owner.Identity, instance.SysType, cmp.Or(states[status], v1beta1.InstanceUnknown)
	switch {
	case instance.TaskState == "deleting":
		s.State = v1beta1.InstanceTerminating
	case status == "ERROR":
		s.Broken = restapi.BuildFailure(cmp.Or(ptr.Deref(instance.Fault, models.PVMInstanceFault{}).Message, "its status is ERROR"), capacityRules)
	case owner.promised:
		// It is not complete without its tags.
		s.State = v1beta1.InstanceStarting
	}
	var internal, external []string
	for _, nic := range instance.Networks {
		address := nic.IPAddress
		if address == "" && status != "BUILD" {
			if address = leases.of(ctx, nic); address == "" && leases.err != nil {
				s.Blind = fmt.Errorf("reading the DHCP leases: %w", leases.err)
				return s
			}
		}
		internal, external = append(internal, address), append(external, nic.ExternalIP)
	}
	s.Addresses = lifecycle.Addresses(internal, external)
	return s
}

// leases reads each DHCP server at most once. Only they know the addresses on their networks.
type leases struct {
	api       *restapi.API
	servers   models.DHCPServers
	byNetwork map[string][]*models.DHCPServerLeases
	// err must not hide the instances.
	err error
}

func (l *leases) of(ctx context.Context, nic *models.PVMInstanceNetwork) string {
	if l.byNetwork == nil {
		l.byNetwork = map[string][]*models.DHCPServerLeases{}
		// Some workspaces have no such service.
		if err := l.api.JSON(ctx, http.MethodGet, "/services/dhcp", nil, &l.servers); !restapi.IsStatus(err, http.StatusBadRequest) {
			l.err = restapi.IgnoreNotFound(err)
		}
	}
	i := slices.IndexFunc(l.servers, func(s *models.DHCPServer) bool {
		return s.Network != nil && ptr.Deref(s.Network.ID, "") == nic.NetworkID
	})
	if _, read := l.byNetwork[nic.NetworkID]; !read && i >= 0 {
		var detail models.DHCPServerDetail
		l.err = errors.Join(l.err, l.api.JSON(ctx, http.MethodGet, ibm.Path("services", "dhcp", ptr.Deref(l.servers[i].ID, "")), nil, &detail))
		l.byNetwork[nic.NetworkID] = detail.Leases
	}
	for _, lease := range l.byNetwork[nic.NetworkID] {
		if strings.EqualFold(ptr.Deref(lease.InstanceMacAddress, ""), nic.MacAddress) {
			return ptr.Deref(lease.InstanceIP, "")
		}
	}
	return ""
}
