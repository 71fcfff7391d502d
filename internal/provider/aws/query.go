package aws

import (
	"context"
	"encoding/base64"
	"errors"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"

	"github.com/remuda-io/remuda/pkg/cloud"
)

// ConsoleOutput implements cloud.ConsoleReader.
func (r *region) ConsoleOutput(ctx context.Context, ref cloud.Ref) ([]byte, error) {
	instance, err := r.theOne(ctx, ref)
	if err != nil {
		return nil, err
	}
	// Only Nitro instances give their latest output. Others give what EC2 has buffered shortly after their start.
	reply, err := r.ec2.GetConsoleOutput(ctx, &ec2.GetConsoleOutputInput{InstanceId: instance.InstanceId, Latest: aws.Bool(true)})
	if hasCode(err, "UnsupportedOperation") {
		reply, err = r.ec2.GetConsoleOutput(ctx, &ec2.GetConsoleOutputInput{InstanceId: instance.InstanceId})
	}
	if err != nil {
		return nil, err
	}
	return base64.StdEncoding.DecodeString(aws.ToString(reply.Output))
}

// Check implements cloud.Checker. EC2 answers a dry run with an error either way.
func (r *region) Check(ctx context.Context, ref cloud.Ref) ([]string, error) {
	r.lookups.forget()
	subnets, err := r.findSubnets(ctx, ref.Identity, ref.Config.AWS)
	if err != nil {
		return nil, rejection(err)
	}
	found, err := r.resolve(ctx, ref.Config.AWS, subnets[0])
	if err != nil {
		return nil, rejection(err)
	}
	checked, request := []string{"image", "network"}, launchRequest(ref, cloud.Boot{}, found)
	request.DryRun = aws.Bool(true)
	switch _, err = r.ec2.RunInstances(ctx, request); {
	case hasCode(err, "DryRunOperation"):
		return append(checked, "permissions"), nil
	case err == nil:
		return checked, errors.New("the endpoint has ignored DryRun, and launched an instance, which shows in kubectl remuda orphans")
	}
	return checked, rejection(err)
}
