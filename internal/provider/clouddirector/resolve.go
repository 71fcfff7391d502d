package clouddirector

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"path"
	"slices"

	"github.com/remuda-io/remuda/internal/provider/internal/restapi"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/pkg/cloud"
)

const field = "provider.cloudDirector."

// inVDC finds an object of the config's datacenter. A query ignores case, and takes * for a wildcard.
func (o *organization) inVDC(ctx context.Context, kind, fieldName, name, vdc string) (record, error) {
	records, err := o.query(ctx, kind, equal("name", name), equal("vdcName", vdc))
	if err != nil {
		return record{}, err
	}
	records = restapi.Where(records, func(r record) bool { return r.Name == name && r.VDCName == vdc })
	return restapi.Only(records, fmt.Sprintf("%s%s, in the datacenter %q", field, fieldName, vdc), name)
}

func (o *organization) vApp(ctx context.Context, spec *v1beta1.CloudDirectorSpec) (record, error) {
	return o.inVDC(ctx, "vApp", "vApp", spec.VApp, spec.VDC)
}

// template returns the one VM of the config's vApp template.
func (o *organization) template(ctx context.Context, spec *v1beta1.CloudDirectorSpec) (record, error) {
	records, err := o.query(ctx, "vm", equal("isVAppTemplate", "true"), equal("containerName", spec.Template), equal("catalogName", spec.Catalog))
	if err != nil {
		return record{}, err
	}
	records = restapi.Where(records, func(r record) bool { return r.Container == spec.Template })
	return restapi.Only(records, fmt.Sprintf("%stemplate, among the VMs of the catalog %q", field, spec.Catalog), spec.Template)
}

// resolve returns the references to what the config names.
func (o *organization) resolve(ctx context.Context, spec *v1beta1.CloudDirectorSpec, vApp record) (item sourcedItem, err error) {
	template, err := o.template(ctx, spec)
	if err != nil {
		return item, err
	}
	item.Source.HREF = template.HREF
	if spec.StorageProfile != "" {
		profile, err := o.inVDC(ctx, "orgVdcStorageProfile", "storageProfile", spec.StorageProfile, spec.VDC)
		if err != nil {
			return item, err
		}
		item.StorageProfile = &reference{HREF: profile.HREF}
	}
	sizing, placement, err := o.policies(ctx, spec, vApp)
	if err != nil {
		return item, err
	}
	if sizing.ID != "" || placement.ID != "" {
		item.Policies = &computePolicy{Placement: placement.reference(), Sizing: sizing.reference()}
	}
	return item, o.checkNetworks(ctx, spec, vApp)
}

func (o *organization) checkNetworks(ctx context.Context, spec *v1beta1.CloudDirectorSpec, vApp record) error {
	type network struct {
		Name string `xml:"networkName,attr"`
	}
	var section struct {
		Networks []network `xml:"NetworkConfig"`
	}
	if err := o.read(ctx, pathOf("vApp", vApp.HREF)+"/networkConfigSection", &section); err != nil {
		return fmt.Errorf("reading the vApp's networks: %w", err)
	}
	for _, wanted := range spec.Networks {
		if !slices.Contains(section.Networks, network{wanted.Name}) {
			return cloud.Errorf(cloud.InvalidConfig, "%snetworks: the vApp has no network %q", field, wanted.Name)
		}
	}
	return nil
}

type policy struct {
	ID       string `json:"id"`
	Name     string `json:"name"`
	CPUs     int64  `json:"cpuCount"`
	MemoryMB int64  `json:"memory"`
}

func (p policy) reference() *reference {
	if p.ID == "" {
		return nil
	}
	return &reference{HREF: p.ID, ID: p.ID}
}

// policies returns those that the config names. The others are zero.
func (o *organization) policies(ctx context.Context, spec *v1beta1.CloudDirectorSpec, vApp record) (sizing, placement policy, err error) {
	if spec.SizingPolicy == "" && spec.PlacementPolicy == "" {
		return sizing, placement, nil
	}
	all, err := restapi.AllPages(func(p policy) string { return p.ID }, func(number int) (restapi.Page[policy], error) {
		var reply struct {
			Total  int      `json:"resultTotal"`
			Pages  int      `json:"pageCount"`
			Values []policy `json:"values"`
		}
		content, _, err := o.api.Do(ctx, http.MethodGet,
			fmt.Sprintf("/cloudapi/2.0.0/vdcs/urn:vcloud:vdc:%s/computePolicies?pageSize=128&page=%d", url.PathEscape(path.Base(vApp.VDC)), number), acceptJSON, nil)
		if err == nil {
			err = json.Unmarshal(content, &reply)
		}
		return restapi.Page[policy]{Items: reply.Values, Total: reply.Total, More: number < reply.Pages}, err
	})
	if err != nil {
		return sizing, placement, fmt.Errorf("listing the datacenter's policies: %w", err)
	}
	describe := func(p policy) (string, string) { return p.ID, p.Name }
	if spec.SizingPolicy != "" {
		sizing, err = restapi.Choose(all, field+"sizingPolicy", spec.SizingPolicy, describe)
	}
	if spec.PlacementPolicy != "" && err == nil {
		placement, err = restapi.Choose(all, field+"placementPolicy", spec.PlacementPolicy, describe)
	}
	return sizing, placement, err
}

// Shape implements cloud.Cloud. The config comes before the sizing policy, and that before the template.
func (o *organization) Shape(ctx context.Context, config *v1beta1.ProviderSpec) (cloud.Shape, error) {
	spec := config.CloudDirector
	shape := cloud.Shape{CPUs: int64(spec.CPUs), Architecture: "amd64"}
	if spec.Memory != nil {
		shape.MemoryBytes = spec.Memory.Value()
	}
	if spec.DiskSize != nil {
		shape.DiskBytes = spec.DiskSize.Value()
	}
	incomplete := func() bool { return shape.CPUs == 0 || shape.MemoryBytes == 0 }
	fill := func(cpus, memoryMB int64) {
		shape.CPUs, shape.MemoryBytes = cmp.Or(shape.CPUs, cpus), cmp.Or(shape.MemoryBytes, memoryMB<<20)
	}
	if incomplete() && spec.SizingPolicy != "" {
		vApp, err := o.vApp(ctx, spec)
		if err != nil {
			return cloud.Shape{}, err
		}
		sizing, _, err := o.policies(ctx, spec, vApp)
		if err != nil {
			return cloud.Shape{}, err
		}
		fill(sizing.CPUs, sizing.MemoryMB)
	}
	if incomplete() {
		template, err := o.template(ctx, spec)
		if err != nil {
			return cloud.Shape{}, err
		}
		fill(template.CPUs, template.MemoryMB)
	}
	return shape, nil
}
