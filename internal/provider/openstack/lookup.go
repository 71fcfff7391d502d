package openstack

import (
	"context"
	"net/http"
	"reflect"
	"slices"
	"strings"

	"github.com/google/uuid"
	"github.com/gophercloud/gophercloud/v2"
	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/flavors"
	"github.com/gophercloud/gophercloud/v2/openstack/image/v2/images"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/external"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/security/groups"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/networks"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/subnets"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/pkg/cloud"
)

// one returns the only match. Names are not unique in OpenStack, and a guess could be someone else's. T is a
// struct with a field ID, as all of the SDK's resources are.
func one[T any](what string, matches []T, err error) (T, error) {
	var none T
	switch {
	case err != nil:
		return none, err
	case len(matches) == 0:
		return none, cloud.Errorf(cloud.InvalidConfig, "the project has no %s", what)
	case len(matches) > 1:
		var ids []string
		for _, match := range matches[:min(len(matches), 5)] {
			ids = append(ids, reflect.ValueOf(match).FieldByName("ID").String())
		}
		return none, cloud.Errorf(cloud.InvalidConfig, "the project has more than one %s; give an ID, such as %s", what, strings.Join(ids, " or "))
	}
	return matches[0], nil
}

// idOrName returns its argument in the first place if that is an ID, and otherwise in the second.
func idOrName(text string) (id, name string) {
	if len(text) == 36 && uuid.Validate(text) == nil {
		return text, ""
	}
	return "", text
}

func (c *connection) flavor(ctx context.Context, name string) (flavors.Flavor, error) {
	listed, err := all(ctx, "listing flavors", flavors.ListDetail(c.compute, nil), flavors.ExtractFlavors)
	listed = slices.DeleteFunc(listed, func(f flavors.Flavor) bool { return f.Name != name && f.ID != name })
	return one("flavor "+name, listed, err)
}

func (c *connection) findImage(ctx context.Context, image string) (images.Image, error) {
	opts := images.ListOpts{Status: images.ImageStatusActive}
	if opts.ID, opts.Name = idOrName(image); opts.ID != "" {
		// List calls leave out hidden and community images, which can be booted by ID.
		found, err := images.Get(ctx, c.image, opts.ID).Extract()
		if gophercloud.ResponseCodeIs(err, http.StatusNotFound) {
			return one("image "+image, []images.Image{}, nil)
		} else if err != nil {
			return images.Image{}, explain("reading the image", err)
		}
		return *found, nil
	}
	listed, err := all(ctx, "listing images", images.List(c.image, opts), images.ExtractImages)
	return one("active image "+image, slices.DeleteFunc(listed, func(i images.Image) bool { return i.Name != image }), err)
}

func describe(filter v1beta1.OpenStackFilter) string {
	text := strings.TrimSpace(filter.ID + " " + filter.Name)
	if len(filter.Tags) > 0 {
		text = strings.TrimSpace(text + " with the tags " + strings.Join(filter.Tags, ", "))
	}
	return text
}

func (c *connection) networkID(ctx context.Context, filter *v1beta1.OpenStackFilter) (string, error) {
	var opts networks.ListOptsBuilder = external.ListOptsExt{ListOptsBuilder: networks.ListOpts{}, External: new(false)}
	what := "internal network"
	if filter != nil {
		opts, what = networks.ListOpts{ID: filter.ID, Name: filter.Name, Tags: strings.Join(filter.Tags, ",")}, "network "+describe(*filter)
	}
	listed, err := all(ctx, "listing networks", networks.List(c.network, opts), networks.ExtractNetworks)
	network, err := one(what, listed, err)
	return network.ID, err
}

// subnet looks within a network, if networkID is set.
func (c *connection) subnet(ctx context.Context, networkID string, filter v1beta1.OpenStackFilter) (subnets.Subnet, error) {
	opts := subnets.ListOpts{NetworkID: networkID, ID: filter.ID, Name: filter.Name, Tags: strings.Join(filter.Tags, ",")}
	listed, err := all(ctx, "listing subnets", subnets.List(c.network, opts), subnets.ExtractSubnets)
	return one("subnet "+describe(filter), listed, err)
}

func (c *connection) securityGroupIDs(ctx context.Context, names []string) ([]string, error) {
	var ids []string
	for _, group := range names {
		id, name := idOrName(group)
		if id == "" {
			// An administrator sees every project's groups, and each has one named default.
			listed, err := all(ctx, "listing security groups", groups.List(c.network, groups.ListOpts{Name: name, ProjectID: c.projectID}), groups.ExtractGroups)
			found, err := one("security group "+name, listed, err)
			if err != nil {
				return nil, err
			}
			id = found.ID
		}
		ids = append(ids, id)
	}
	return ids, nil
}
