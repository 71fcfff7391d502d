package ibmcloud

import (
	"cmp"
	"context"
	"net/http"
	"net/url"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/remuda-io/remuda/internal/provider/internal/ibm"
	"github.com/remuda-io/remuda/internal/provider/internal/lifecycle"
	"github.com/remuda-io/remuda/internal/provider/internal/restapi"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/pkg/cloud"
)

// IBM's tags are put on by a second call to another service, whose index is eventually consistent, so they cannot
// decide ownership. These prefixes begin two names that the create call sets and every List call shows.
const (
	// installationPrefix is in the name of the boot volume's attachment.
	installationPrefix = cloud.TagInstallation + "-"
	// keyPrefix is in the name of the primary network interface.
	keyPrefix = cloud.TagKey + "-"
)

type instance struct {
	ibm.Reference
	Status        string
	StatusReasons []struct{ Code, Message string } `json:"status_reasons"`
	Lifecycle     string                           `json:"lifecycle_state"`
	Profile, Zone ibm.Reference
	Boot          ibm.Reference `json:"boot_volume_attachment"`
	// PrimaryAttachment is set if the instance has virtual network interfaces. Primary then mirrors it.
	PrimaryAttachment ibm.Reference      `json:"primary_network_attachment"`
	Primary           networkInterface   `json:"primary_network_interface"`
	Interfaces        []networkInterface `json:"network_interfaces"`
}

type networkInterface struct {
	ibm.Reference
	IP struct{ Address string } `json:"primary_ip"`
}

type server = lifecycle.Server[instance]

var states = map[string]v1beta1.InstanceState{
	"pending": v1beta1.InstanceStarting, "starting": v1beta1.InstanceStarting, "restarting": v1beta1.InstanceStarting,
	"running": v1beta1.InstanceRunning, "stopped": v1beta1.InstanceStopped, "deleting": v1beta1.InstanceTerminating,
}

func (r *region) List(ctx context.Context, only cloud.Filter) ([]cloud.Instance, error) {
	servers, err := r.search(ctx, nil)
	return lifecycle.Instances(servers, only), err
}

// Find reads the whole region. FindNamed spares that for every Ref with a name.
func (r *region) Find(ctx context.Context, _ cloud.Identity) ([]server, error) {
	return r.search(ctx, nil)
}

func (r *region) FindNamed(ctx context.Context, name string) ([]server, error) {
	return r.search(ctx, url.Values{"name": {name}})
}

func (r *region) search(ctx context.Context, filter url.Values) (servers []server, _ error) {
	found, err := ibm.List[instance](ctx, r.vpc, "instances", filter)
	for _, one := range found {
		servers = append(servers, r.convert(one))
	}
	return servers, err
}

func (r *region) Get(ctx context.Context, id string) (*server, error) {
	var found instance
	if err := r.vpc.Call(ctx, http.MethodGet, ibm.Path("instances", id), nil, nil, &found); err != nil {
		return nil, restapi.IgnoreNotFound(err)
	}
	return new(r.convert(found)), nil
}

func (r *region) convert(from instance) server {
	s := server{Native: from, Instance: cloud.Instance{
		Identity: cloud.Identity{
			Installation: after(installationPrefix, from.Boot.Name), Key: after(keyPrefix, cmp.Or(from.PrimaryAttachment.Name, from.Primary.Name)),
		},
		ID: from.ID, ProviderID: "ibm://" + ibm.AccountOf(from.CRN) + "///" + r.cluster + "/" + from.ID, Name: from.Name,
		State: cmp.Or(states[from.Status], v1beta1.InstanceUnknown), Addresses: addresses(from),
		Type: from.Profile.Name, Region: r.name, Zone: from.Zone.Name,
	}}
	for _, reason := range from.StatusReasons {
		// For each of these IBM advises another try, or another zone.
		if from.Status == "failed" && strings.HasPrefix(reason.Code, "cannot_start") {
			s.State, s.Broken = v1beta1.InstanceStopped, cloud.Errorf(cloud.NoCapacity, "%s: %s", reason.Code, reason.Message)
		}
	}
	if from.Lifecycle == "deleting" {
		s.State = v1beta1.InstanceTerminating
	}
	return s
}

func after(prefix, name string) string {
	if value, ok := strings.CutPrefix(name, prefix); ok {
		return value
	}
	return ""
}

// addresses begins with that of the primary interface.
func addresses(from instance) []corev1.NodeAddress {
	var others []string
	for _, nic := range from.Interfaces {
		if nic.ID != from.Primary.ID {
			others = append(others, nic.IP.Address)
		}
	}
	return append(lifecycle.Addresses([]string{from.Primary.IP.Address}, nil), lifecycle.Addresses(others, nil)...)
}
