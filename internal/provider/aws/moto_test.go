package aws

import (
	"encoding/base64"
	"net/http"
	"path"
	"slices"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	elb "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancing"
	elbtypes "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancing/types"
	elbv2 "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"

	"github.com/remuda-io/remuda/internal/provider/aws/fake"
	"github.com/remuda-io/remuda/internal/provider/internal/providertest"
	"github.com/remuda-io/remuda/pkg/cloud"
	"github.com/remuda-io/remuda/pkg/cloud/cloudtest"
	"github.com/remuda-io/remuda/test/testenv"
)

// TestConformanceOnMoto checks the provider against someone else's reading of AWS. moto is never late,
// full or strict about credentials, so those cases are left to the fake.
func TestConformanceOnMoto(t *testing.T) {
	endpoint := fake.StartMoto(t, testenv.Program(t, "moto_server"))
	lacks := map[string]string{}
	for _, name := range []string{
		"Paging", "ListBudget", "Crashes", "LostReplies", "RefusedCalls", "ThrottledCalls", "DeleteUnresolved", "DeleteUnfinished",
		"NoCapacity", "Quota", "ExpiredLogin", "WrongCredentials", "Reboot", "UnknownErrors", "SparseReplies",
	} {
		lacks[name] = "left to the fake: moto does not model it, or takes too long"
	}
	cloudtest.Run(t, cloudtest.Suite{
		Provider: New(), Start: func(t *testing.T) cloudtest.Backend { return motoBackend(t, endpoint) }, Lacks: lacks,
		Shape:       cloud.Shape{CPUs: 4, MemoryBytes: 16 << 30, DiskBytes: 40 << 30, GPUs: 1, GPUResource: "nvidia.com/gpu", Architecture: "amd64"},
		CreateCalls: 5,
	})
}

// must is for the calls that set moto up and look into it.
func must[T any](result T, err error) T {
	if err != nil {
		panic(err)
	}
	return result
}

func motoBackend(t *testing.T, endpoint string) cloudtest.Backend {
	ctx := t.Context()
	_ = must(http.Post(endpoint+"/moto-api/reset", "", nil)).Body.Close()
	account := cloud.Account{
		Region: "eu-west-1", Endpoint: endpoint, ServiceEndpoints: map[string]string{"sts": endpoint, "elasticloadbalancing": endpoint},
		Secret: roleSecret("any"), HTTP: &http.Client{},
	}
	r := must(New().Connect(ctx, account)).(*region)

	image := must(r.ec2.RegisterImage(ctx, &ec2.RegisterImageInput{Name: aws.String("node-1")})).ImageId
	subnet := must(r.ec2.DescribeSubnets(ctx, &ec2.DescribeSubnetsInput{})).Subnets[0]
	must(r.classic.CreateLoadBalancer(ctx, &elb.CreateLoadBalancerInput{
		LoadBalancerName: aws.String("classic"), Subnets: []string{*subnet.SubnetId},
		Listeners: []elbtypes.Listener{{Protocol: aws.String("TCP"), LoadBalancerPort: 6443, InstancePort: aws.Int32(6443)}},
	}))
	group := must(r.elb.CreateTargetGroup(ctx, &elbv2.CreateTargetGroupInput{
		Name: aws.String("by-ip"), TargetType: "ip", Protocol: "TCP", Port: aws.Int32(6443), VpcId: subnet.VpcId,
	})).TargetGroups[0].TargetGroupArn

	config := providertest.Config(t, `
aws:
  instanceType: g4dn.xlarge
  ami: {filters: [{name: name, values: [node-*]}], owners: [self]}
  securityGroups: [{filters: [{name: group-name, values: [default]}]}]
  rootVolume: {size: 40Gi}
  dataVolumes: [{deviceName: /dev/sdf, size: 100Gi}]
  loadBalancers: [{name: classic, type: Classic}, {name: by-ip, type: TargetGroup}]`)
	bad := config.DeepCopy()
	bad.AWS.SetImage("ami-0123abcd")

	providerID := func(i types.Instance) string { return "aws:///" + *i.Placement.AvailabilityZone + "/" + *i.InstanceId }
	live := func(keep func(types.Instance) bool) (ids []string) {
		for _, instance := range must(r.describe(ctx)) {
			if instance.State.Name != "terminated" && keep(instance) {
				ids = append(ids, providerID(instance))
			}
		}
		return ids
	}
	plant := func(tags []types.Tag) string {
		return providerID(must(r.ec2.RunInstances(ctx, &ec2.RunInstancesInput{
			ImageId: image, MinCount: aws.Int32(1), MaxCount: aws.Int32(1), SubnetId: subnet.SubnetId,
			TagSpecifications: []types.TagSpecification{{ResourceType: types.ResourceTypeInstance, Tags: tags}},
		})).Instances[0])
	}
	return cloudtest.Backend{
		Account: account, Config: config, BadConfig: bad, Advance: func(time.Duration) {},
		Instances: func() []string { return live(func(types.Instance) bool { return true }) },
		SideResources: func() (ids []string) {
			for _, volume := range must(r.ec2.DescribeVolumes(ctx, &ec2.DescribeVolumesInput{})).Volumes {
				if len(volume.Tags) > 0 {
					ids = append(ids, *volume.VolumeId)
				}
			}
			return ids
		},
		Members: func() []string {
			classic := map[string]bool{}
			for _, member := range must(r.classic.DescribeLoadBalancers(ctx, &elb.DescribeLoadBalancersInput{})).LoadBalancerDescriptions[0].Instances {
				classic[*member.InstanceId] = true
			}
			var addresses []string
			for _, target := range must(r.elb.DescribeTargetHealth(ctx, &elbv2.DescribeTargetHealthInput{TargetGroupArn: group})).TargetHealthDescriptions {
				addresses = append(addresses, *target.Target.Id)
			}
			if len(addresses) != len(classic) {
				return append(addresses, "the two balancers differ")
			}
			return live(func(i types.Instance) bool {
				return classic[*i.InstanceId] && slices.Contains(addresses, *i.PrivateIpAddress)
			})
		},
		UserData: func(id string) []byte {
			reply := must(r.ec2.DescribeInstanceAttribute(ctx, &ec2.DescribeInstanceAttributeInput{InstanceId: aws.String(path.Base(id)), Attribute: "userData"}))
			return must(base64.StdEncoding.DecodeString(*reply.UserData.Value))
		},
		Plant: func(name string) string { return plant(tagList(map[string]string{"Name": name})) },
		Clone: func(id string) string { return plant(must(r.get(ctx, path.Base(id))).Tags) },
		Destroy: func(id string) {
			must(r.ec2.TerminateInstances(ctx, &ec2.TerminateInstancesInput{InstanceIds: []string{path.Base(id)}}))
		},
	}
}
