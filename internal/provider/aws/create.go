package aws

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/pkg/cloud"
)

const (
	// waitMark is added to the resume token for each poll that a mismatch of the client token lasts.
	waitMark = "."
	// propagationTime is the longest that EC2 tells callers to wait for a new resource to show.
	propagationTime = 5 * time.Minute
)

// Ensure implements cloud.Cloud.
func (r *region) Ensure(ctx context.Context, ref cloud.Ref, boot cloud.Boot) (cloud.Progress, error) {
	progress, err := r.ensureInstance(ctx, ref, boot)
	if err != nil || !progress.Done || !ref.Config.AWS.IPForwarding {
		return progress, err
	}
	// RunInstances has no such parameter.
	off := &types.AttributeBooleanValue{Value: aws.Bool(false)}
	if _, err := r.ec2.ModifyInstanceAttribute(ctx, &ec2.ModifyInstanceAttributeInput{InstanceId: &progress.Instance.ID, SourceDestCheck: off}); err != nil {
		return cloud.Progress{}, fmt.Errorf("turning off the source/destination check: %w", err)
	}
	return progress, nil
}

// ensureInstance launches with one call. Its resume token is the instance's ID, or waitMarks.
func (r *region) ensureInstance(ctx context.Context, ref cloud.Ref, boot cloud.Boot) (cloud.Progress, error) {
	switch {
	case ref.Observed != nil && ref.Observed.State == v1beta1.InstanceRunning:
		return cloud.Progress{Done: true, Instance: ref.Observed}, nil
	case ref.Observed != nil && ref.Observed.State == v1beta1.InstanceStarting && ref.Resume == ref.Observed.ID:
		// List calls will show it running. Only a call of its own shows why it has ended, so every other step makes one.
		return cloud.Wait(pollInterval, ""), nil
	case ref.Observed != nil:
		return r.follow(ctx, ref.Observed.ID)
	case strings.Trim(ref.Resume, waitMark) != "":
		return r.follow(ctx, ref.Resume)
	}

	earlier, err := r.describe(ctx, ownerFilters(ref.Identity)...)
	if err != nil {
		return cloud.Progress{}, err
	}
	if i := slices.IndexFunc(earlier, func(i types.Instance) bool { return !isTerminated(i) || failureKind(i) == cloud.Gone }); i >= 0 {
		return r.progress(earlier[i])
	}
	return r.launch(ctx, ref, boot, clientToken(ref.Identity, earlier))
}

// clientToken is the same for every retry of one attempt. EC2 answers a token with its instance for a
// day after that has died, so an attempt that follows a launch which found no capacity is named after it.
func clientToken(id cloud.Identity, failed []types.Instance) string {
	if len(failed) == 0 {
		return id.UUID("launch")
	}
	last := slices.MaxFunc(failed, func(a, b types.Instance) int { return aws.ToTime(a.LaunchTime).Compare(aws.ToTime(b.LaunchTime)) })
	return id.UUID("launch after " + aws.ToString(last.InstanceId))
}

func (r *region) follow(ctx context.Context, id string) (cloud.Progress, error) {
	instance, err := r.get(ctx, id)
	if err != nil || instance == nil {
		return cloud.Wait(pollInterval, id), err
	}
	return r.progress(*instance)
}

func (r *region) progress(from types.Instance) (cloud.Progress, error) {
	instance := r.convert(from)
	switch instance.State {
	case v1beta1.InstanceGone:
		_, why := stateReason(from)
		return cloud.Progress{}, cloud.Errorf(failureKind(from), "EC2 terminated instance %s: %s", instance.ID, why)
	case v1beta1.InstanceRunning, v1beta1.InstanceStopped:
		// Whoever stopped it meant to. It is complete, and remediation is not this call's business.
		return cloud.Progress{Done: true, Instance: instance}, nil
	}
	return cloud.Progress{Instance: instance, RetryAfter: pollInterval, Resume: instance.ID}, nil
}

// failureKind says why a launch that EC2 had accepted came to nothing.
func failureKind(terminated types.Instance) cloud.Kind {
	reason, _ := stateReason(terminated)
	_, code, _ := strings.Cut(reason, ".")
	if kind := kindOfCode(code); kind == cloud.NoCapacity || kind == cloud.Quota {
		return kind
	}
	return cloud.Gone
}

func (r *region) Reboot(ctx context.Context, ref cloud.Ref) error {
	instance, err := r.theOne(ctx, ref)
	if err != nil {
		return err
	}
	ids := []string{aws.ToString(instance.InstanceId)}
	if stateOf(instance) == v1beta1.InstanceStopped {
		_, err = r.ec2.StartInstances(ctx, &ec2.StartInstancesInput{InstanceIds: ids})
	} else {
		_, err = r.ec2.RebootInstances(ctx, &ec2.RebootInstancesInput{InstanceIds: ids})
	}
	return err
}

func (r *region) theOne(ctx context.Context, ref cloud.Ref) (types.Instance, error) {
	found, err := r.owned(ctx, ref)
	if err != nil {
		return types.Instance{}, err
	}
	if len(found) != 1 {
		return types.Instance{}, cloud.Errorf(cloud.Transient, "EC2 shows %d instances with the key %s", len(found), ref.Key)
	}
	return found[0], nil
}
