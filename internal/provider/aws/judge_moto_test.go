package aws

import (
	"errors"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/smithy-go"

	"github.com/remuda-io/remuda/internal/provider/aws/fake"
	"github.com/remuda-io/remuda/test/testenv"
)

func TestTheJudgeMoto(t *testing.T) {
	ctx, endpoint := t.Context(), fake.StartMoto(t, testenv.Program(t, "moto_server"))
	client := ec2.New(ec2.Options{Region: "eu-west-1", BaseEndpoint: &endpoint, Credentials: credentials.NewStaticCredentialsProvider("any", "any", "")})
	image := must(client.RegisterImage(ctx, &ec2.RegisterImageInput{Name: aws.String("judged")})).ImageId
	right := ec2.RunInstancesInput{
		ImageId: image, MinCount: aws.Int32(1), MaxCount: aws.Int32(1), SubnetId: must(client.DescribeSubnets(ctx, &ec2.DescribeSubnetsInput{})).Subnets[0].SubnetId,
	}
	wrong := right
	wrong.SubnetId = aws.String("subnet-0123abcd")
	_, err := client.RunInstances(ctx, &wrong)
	if rejection, ok := errors.AsType[smithy.APIError](err); !ok || rejection.ErrorCode() != "InvalidSubnetID.NotFound" {
		t.Errorf("a launch into a subnet that does not exist: %v", err)
	}
	if _, err := client.RunInstances(ctx, &right); err != nil {
		t.Error(err)
	}
}
