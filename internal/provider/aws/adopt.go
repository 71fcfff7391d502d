package aws

import (
	"context"
	"fmt"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/remuda-io/remuda/pkg/cloud"
)

// Karpenter terminates an instance that has its tag and no NodeClaim, so adoption moves the value to a tag of ours.
const (
	karpenterTag = "karpenter.sh/nodepool"
	formerPool   = "remuda-karpenter-nodepool"
)

// Adopt tags the instance and the volumes that EC2 will delete with it.
func (r *region) Adopt(ctx context.Context, ref cloud.Ref) (cloud.Progress, error) {
	id := instanceID(ref.ProviderID)
	if id == "" {
		return cloud.Progress{}, cloud.Errorf(cloud.InvalidConfig, "providerID %q is not of the form aws:///ZONE/INSTANCE", ref.ProviderID)
	}
	found, err := r.get(ctx, id)
	if err != nil {
		return cloud.Progress{}, err
	}
	if found == nil || isTerminated(*found) {
		return cloud.Progress{}, cloud.Errorf(cloud.InvalidConfig, "there is no instance %s in %s", id, r.name)
	}
	tags := tagMap(found.Tags)
	if tags[cloud.TagKey] != "" && !ref.Owns(tags) {
		return cloud.Progress{}, cloud.Errorf(cloud.InvalidConfig, "instance %s carries the key of another Machine", id)
	}
	// The key comes last, because it says that the adoption is complete.
	if err := r.renameTag(ctx, id, tags, karpenterTag, formerPool); err != nil {
		return cloud.Progress{}, err
	}
	if _, err := r.ec2.CreateTags(ctx, &ec2.CreateTagsInput{Resources: withVolumes(found), Tags: tagList(ref.Tags())}); err != nil {
		return cloud.Progress{}, err
	}
	instance := r.convert(*found)
	instance.Identity = ref.Identity
	return cloud.Progress{Done: true, Instance: instance}, nil
}

// Release implements cloud.Releaser. It also serves an instance whose adoption has stopped before the key.
func (r *region) Release(ctx context.Context, ref cloud.Ref, handBack bool) (cloud.Progress, error) {
	id := instanceID(ref.ProviderID)
	if id == "" {
		return cloud.Progress{Done: true}, nil
	}
	found, err := r.get(ctx, id)
	if err != nil || found == nil || isTerminated(*found) {
		return cloud.Progress{Done: err == nil}, err
	}
	tags := tagMap(found.Tags)
	if handBack && (tags[cloud.TagKey] == "" || ref.Owns(tags)) {
		err = r.renameTag(ctx, id, tags, formerPool, karpenterTag)
	}
	if err == nil && ref.Owns(tags) {
		err = r.deleteTags(ctx, withVolumes(found), append(cloud.TagKeys(), formerPool)...)
	}
	return cloud.Progress{Done: err == nil}, err
}

func withVolumes(instance *types.Instance) []string {
	resources := []string{aws.ToString(instance.InstanceId)}
	for _, device := range instance.BlockDeviceMappings {
		if device.Ebs != nil && aws.ToBool(device.Ebs.DeleteOnTermination) {
			resources = append(resources, aws.ToString(device.Ebs.VolumeId))
		}
	}
	return resources
}

func (r *region) renameTag(ctx context.Context, id string, tags map[string]string, from, to string) error {
	value, tagged := tags[from]
	if !tagged {
		return nil
	}
	_, err := r.ec2.CreateTags(ctx, &ec2.CreateTagsInput{Resources: []string{id}, Tags: []types.Tag{{Key: &to, Value: &value}}})
	if err == nil {
		err = r.deleteTags(ctx, []string{id}, from)
	}
	if err != nil {
		return fmt.Errorf("renaming the tag %s: %w", from, err)
	}
	return nil
}

func (r *region) deleteTags(ctx context.Context, resources []string, keys ...string) error {
	request := &ec2.DeleteTagsInput{Resources: resources}
	for _, key := range keys {
		request.Tags = append(request.Tags, types.Tag{Key: &key})
	}
	_, err := r.ec2.DeleteTags(ctx, request)
	return err
}
