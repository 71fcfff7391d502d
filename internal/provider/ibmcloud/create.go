package ibmcloud

import (
	"context"
	"fmt"
	"net/http"

	"github.com/remuda-io/remuda/internal/provider/internal/ibm"
	"github.com/remuda-io/remuda/internal/provider/internal/restapi"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/pkg/cloud"
)

type prototype struct {
	Name          string          `json:"name"`
	Profile       ibm.Reference   `json:"profile"`
	Image         ibm.Reference   `json:"image"`
	VPC           ibm.Reference   `json:"vpc"`
	Zone          ibm.Reference   `json:"zone"`
	ResourceGroup ibm.Reference   `json:"resource_group,omitzero"`
	Host          ibm.Reference   `json:"placement_target,omitzero"`
	Keys          []ibm.Reference `json:"keys,omitempty"`
	UserData      string          `json:"user_data"`
	Interface     struct {
		Name           string          `json:"name"`
		Subnet         ibm.Reference   `json:"subnet"`
		SecurityGroups []ibm.Reference `json:"security_groups,omitempty"`
	} `json:"primary_network_interface"`
	Boot bootAttachment `json:"boot_volume_attachment"`
}

type bootAttachment struct {
	Name       string `json:"name"`
	AutoDelete bool   `json:"delete_volume_on_instance_delete"`
	Volume     volume `json:"volume"`
}

type volume struct {
	Profile       ibm.Reference `json:"profile"`
	Capacity      int64         `json:"capacity,omitempty"`
	IOPS          int32         `json:"iops,omitempty"`
	Bandwidth     int32         `json:"bandwidth,omitempty"`
	EncryptionKey ibm.Reference `json:"encryption_key,omitzero"`
	Tags          []string      `json:"user_tags,omitempty"`
}

const nameTaken = "validation_unique_failed"

// createRules type the rejections of a request that was built from a Machine's config. They match codes, from the
// list of error messages in IBM's documentation of VPC on Classic.
var createRules = []restapi.Rule{
	{Kind: cloud.Transient, Phrases: []string{nameTaken}},
	{Kind: cloud.Quota, Phrases: []string{"over_quota"}},
	{Kind: cloud.InvalidConfig, Phrases: []string{"validation_", "not_found:", "bad_field:"}},
}

// Ensure adds the config's tags, which the create call cannot carry, as its last step.
func (r *region) Ensure(ctx context.Context, ref cloud.Ref, boot cloud.Boot) (cloud.Progress, error) {
	progress, err := r.Driver.Ensure(ctx, ref, boot)
	if err != nil || !progress.Done || len(ref.Config.IBMCloud.Tags) == 0 {
		return progress, err
	}
	ref.Observed = progress.Instance
	created, err := r.Existing(ctx, ref)
	if err == nil {
		err = ibm.AttachTags(ctx, r.tagging, created.Native.CRN, ref.Config.IBMCloud.Tags)
	}
	if err != nil {
		return cloud.Progress{}, fmt.Errorf("tagging the instance: %w", err)
	}
	return progress, nil
}

func (r *region) Create(ctx context.Context, ref cloud.Ref, boot cloud.Boot) (*server, error) {
	spec := ref.Config.IBMCloud
	request := prototype{
		Name: ref.Name, Profile: ibm.Reference{Name: spec.Profile}, UserData: string(boot.UserData),
		Boot: bootAttachment{Name: installationPrefix + ref.Installation, AutoDelete: true, Volume: bootVolume(spec)},
	}
	request.Interface.Name = keyPrefix + ref.Key
	if err := r.resolve(ctx, spec, &request); err != nil {
		return nil, err
	}
	var created instance
	err := r.vpc.Call(ctx, http.MethodPost, "/instances", nil, request, &created)
	if err == nil {
		return new(r.convert(created)), nil
	}
	if restapi.ContainsAny(err.Error(), nameTaken) {
		// Unless the instance with that name can be seen to be another's, it may be an earlier call's.
		if holders, _ := r.FindNamed(ctx, ref.Name); len(holders) > 0 && !ref.Owns(holders[0].Tags()) {
			return nil, cloud.Errorf(cloud.InvalidConfig, "the instance %s in %s is not this Machine's", ref.Name, r.name)
		}
	}
	return nil, restapi.Classify(err, createRules)
}

func bootVolume(spec *v1beta1.IBMCloudSpec) volume {
	from := spec.BootVolume
	result := volume{
		Profile: ibm.Reference{Name: from.Profile}, IOPS: from.IOPS, Bandwidth: from.BandwidthMbps,
		EncryptionKey: ibm.Reference{CRN: from.EncryptionKey}, Tags: spec.Tags,
	}
	if from.Size != nil {
		result.Capacity = from.Size.Value() >> 30
	}
	return result
}

// Tag sets the two names that mark an instance. The key comes last, since List calls go by it.
func (r *region) Tag(ctx context.Context, ref cloud.Ref, s server) error {
	rename := func(collection string, part ibm.Reference, name string) error {
		if part.Name == name {
			return nil
		}
		return r.vpc.Call(ctx, http.MethodPatch, ibm.Path("instances", s.ID, collection, part.ID), nil, ibm.Reference{Name: name}, nil)
	}
	boot, primary := installationPrefix+ref.Installation, keyPrefix+ref.Key
	if ref.Key == "" {
		boot, primary = "boot", "primary"
	}
	if err := rename("volume_attachments", s.Native.Boot, boot); err != nil {
		return err
	}
	if s.Native.PrimaryAttachment.ID != "" {
		return rename("network_attachments", s.Native.PrimaryAttachment, primary)
	}
	return rename("network_interfaces", s.Native.Primary.Reference, primary)
}

func (r *region) Restart(ctx context.Context, s server) error {
	action := struct {
		Type  string `json:"type"`
		Force bool   `json:"force"`
	}{"reboot", true}
	if s.State == v1beta1.InstanceStopped {
		action.Type = "start"
	}
	return r.vpc.Call(ctx, http.MethodPost, ibm.Path("instances", s.ID, "actions"), nil, action, nil)
}
