package ibmcloud

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"regexp"

	"github.com/remuda-io/remuda/internal/provider/internal/ibm"
	"github.com/remuda-io/remuda/internal/provider/internal/restapi"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/pkg/cloud"
)

var (
	imageID         = regexp.MustCompile(`^([0-9a-z]{4}-)?[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$`)
	resourceGroupID = regexp.MustCompile(`^[0-9a-f]{32}$`)
)

// resource is what a create needs to know of the things that a config names.
type resource struct {
	ibm.Reference
	Zone  ibm.Reference
	Group ibm.Reference `json:"resource_group"`
}

// resolve fills in the IDs of all that the config names.
func (r *region) resolve(ctx context.Context, spec *v1beta1.IBMCloudSpec, request *prototype) error {
	vpcs, err := r.lookUp(ctx, "vpcs", nil, spec.VPC)
	if err != nil {
		return err
	}
	vpc := vpcs[0]
	if spec.NetworkResourceGroup != "" && !vpc.Group.Is(spec.NetworkResourceGroup) {
		return cloud.Errorf(cloud.InvalidConfig, "the VPC %s is in the resource group %s, and not in %s", spec.VPC, vpc.Group.Name, spec.NetworkResourceGroup)
	}
	inVPC := url.Values{"vpc.id": {vpc.ID}}
	subnets, err := r.lookUp(ctx, "subnets", inVPC, spec.Subnet)
	if err != nil {
		return err
	}
	subnet := subnets[0]
	if spec.Zone != "" && spec.Zone != subnet.Zone.Name {
		return cloud.Errorf(cloud.InvalidConfig, "the subnet %s is in %s, and not in %s", spec.Subnet, subnet.Zone.Name, spec.Zone)
	}
	request.VPC.ID, request.Interface.Subnet.ID, request.Zone.Name = vpc.ID, subnet.ID, subnet.Zone.Name

	if request.Interface.SecurityGroups, err = r.ids(ctx, "security_groups", inVPC, spec.SecurityGroups...); err != nil {
		return err
	}
	if request.Keys, err = r.ids(ctx, "keys", nil, spec.SSHKeys...); err != nil {
		return err
	}
	if spec.DedicatedHost != "" {
		hosts, err := r.ids(ctx, "dedicated_hosts", nil, spec.DedicatedHost)
		if err != nil {
			return err
		}
		request.Host = hosts[0]
	}
	if request.Image.ID, err = r.image(ctx, spec.Image); err != nil {
		return err
	}
	request.ResourceGroup.ID, err = r.resourceGroup(ctx, ibm.AccountOf(vpc.CRN), spec.ResourceGroup)
	return err
}

func (r *region) image(ctx context.Context, nameOrID string) (string, error) {
	switch {
	case nameOrID == "":
		return "", cloud.Errorf(cloud.InvalidConfig, "the config names no image")
	case imageID.MatchString(nameOrID):
		return nameOrID, nil
	}
	images, err := r.lookUp(ctx, "images", url.Values{"name": {nameOrID}}, nameOrID)
	if err != nil {
		return "", err
	}
	return images[0].ID, nil
}

func (r *region) resourceGroup(ctx context.Context, account, nameOrID string) (string, error) {
	if nameOrID == "" || resourceGroupID.MatchString(nameOrID) {
		return nameOrID, nil
	}
	var reply struct{ Resources []resource }
	if err := r.groups.Call(ctx, http.MethodGet, "/v2/resource_groups", url.Values{"account_id": {account}, "name": {nameOrID}}, nil, &reply); err != nil {
		return "", fmt.Errorf("listing the resource groups: %w", err)
	}
	group, err := pick(reply.Resources, "resource_groups", nameOrID)
	return group.ID, err
}

func (r *region) ids(ctx context.Context, collection string, filter url.Values, wanted ...string) (ids []ibm.Reference, _ error) {
	found, err := r.lookUp(ctx, collection, filter, wanted...)
	for _, one := range found {
		ids = append(ids, ibm.Reference{ID: one.ID})
	}
	return ids, err
}

// lookUp returns one resource for each of the names or IDs, from one List call.
func (r *region) lookUp(ctx context.Context, collection string, filter url.Values, wanted ...string) ([]resource, error) {
	if len(wanted) == 0 {
		return nil, nil
	}
	all, err := ibm.List[resource](ctx, r.vpc, collection, filter)
	if err != nil {
		return nil, fmt.Errorf("listing the %s: %w", collection, err)
	}
	found := make([]resource, len(wanted))
	for i, nameOrID := range wanted {
		if found[i], err = pick(all, collection, nameOrID); err != nil {
			return nil, err
		}
	}
	return found, nil
}

func pick(all []resource, collection, nameOrID string) (resource, error) {
	return restapi.Choose(all, collection, nameOrID, func(r resource) (id, name string) { return r.ID, r.Name })
}
