package aws

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"

	"github.com/remuda-io/remuda/pkg/cloud"
)

func (r *region) launch(ctx context.Context, ref cloud.Ref, boot cloud.Boot, token string) (cloud.Progress, error) {
	reply, err := r.run(ctx, ref, boot, token)
	if cloud.KindOf(rejection(err)) == cloud.InvalidConfig && r.lookups.forget() {
		// The Machine must not fail for an AMI or a group that has been replaced since it was looked up.
		reply, err = r.run(ctx, ref, boot, token)
	}
	switch {
	case hasCode(err, "IdempotentParameterMismatch") && time.Duration(len(ref.Resume))*pollInterval < propagationTime:
		// An earlier call succeeded, with other user data or an older AMI. The search by tags will show
		// its instance, unless that ended so long ago that only the token remembers it.
		return cloud.Wait(pollInterval, ref.Resume+waitMark), nil
	case hasCode(err, "IdempotentParameterMismatch"), hasCode(err, "IdempotentInstanceTerminated"):
		return cloud.Progress{}, &cloud.Error{Kind: cloud.Gone, Err: err}
	case err != nil:
		return cloud.Progress{}, rejection(err)
	case len(reply.Instances) == 0:
		return cloud.Progress{}, errors.New("the reply to RunInstances contains no instance")
	}
	// The reply lacks some of what a description has, such as the public address.
	return cloud.Wait(pollInterval, aws.ToString(reply.Instances[0].InstanceId)), nil
}

// run asks for the instance in the first of its subnets whose zone offers the type. A client token is valid only
// within a zone, so it passes over a zone only for that reason, which a retry will find too.
func (r *region) run(ctx context.Context, ref cloud.Ref, boot cloud.Boot, token string) (reply *ec2.RunInstancesOutput, err error) {
	subnets, err := r.findSubnets(ctx, ref.Identity, ref.Config.AWS)
	for _, subnet := range subnets {
		var found resolved
		if found, err = r.resolve(ctx, ref.Config.AWS, subnet); err != nil {
			break
		}
		request := launchRequest(ref, boot, found)
		request.ClientToken = &token
		if reply, err = r.ec2.RunInstances(ctx, request); !isNotOffered(err) {
			break
		}
	}
	return reply, err
}

// isNotOffered goes by the text in runs-on/runs-on#5, since the code also serves causes that pass.
func isNotOffered(err error) bool {
	return hasCode(err, "Unsupported") && strings.Contains(err.Error(), "is not supported in your requested Availability Zone")
}
