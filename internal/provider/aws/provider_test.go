package aws

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/remuda-io/remuda/internal/provider/aws/fake"
	"github.com/remuda-io/remuda/internal/provider/internal/providertest"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/pkg/cloud"
	"github.com/remuda-io/remuda/pkg/cloud/cloudtest"
)

const (
	plain = `aws: {instanceType: g5g.xlarge, ami: {id: ` + fake.Image + `}}`
	// The subnet's filter matches in two zones, where a client token alone would not prevent a second instance.
	full = `
aws:
  instanceType: g5g.xlarge
  ami: {filters: [{name: name, values: [node-*]}], owners: ["111111111111"]}
  subnet: {filters: [{name: "tag:Name", values: [private-*]}]}
  securityGroups: [{id: sg-2}, {filters: [{name: group-name, values: [nodes]}]}]
  rootVolume: {size: 40Gi}
  dataVolumes: [{deviceName: /dev/sdf, size: 100Gi}]
  market: Spot
  loadBalancers: [{name: classic, type: Classic}, {name: api, type: Network}]`
)

func roleSecret(secretKey string) map[string][]byte {
	return map[string][]byte{"credentials": []byte("[default]\naws_access_key_id = " + fake.AccessKeyID +
		"\naws_secret_access_key = " + secretKey + "\nrole_arn = " + fake.Role + "\nexternal_id = " + fake.ExternalID)}
}

func TestConformance(t *testing.T) {
	cloudtest.Run(t, cloudtest.Suite{
		Provider: New(),
		Start: func(t *testing.T) cloudtest.Backend {
			b := fake.Start(t).Backend().JudgedBy(botocore())
			b.Account.Secret, b.WrongSecret = roleSecret(fake.SecretKey), roleSecret("wrong-secret-key")
			b.Secrets = []string{fake.SecretKey, "wrong-secret-key"}
			b.Config, b.BadConfig = providertest.Config(t, full), providertest.Config(t, full)
			b.BadConfig.AWS.SetImage("ami-0123")
			return b
		},
		Shape:       cloud.Shape{CPUs: 4, MemoryBytes: 8 << 30, DiskBytes: 40 << 30, GPUs: 1, GPUResource: "nvidia.com/gpu", Architecture: "arm64"},
		CreateCalls: 3, ListCalls: 4,
	})
}

func start(t *testing.T, config string) (*fake.Cloud, *providertest.Machine) {
	f := fake.Start(t)
	return f, providertest.NewMachine(t, New(), f.Backend().JudgedBy(botocore()), config)
}

func wantParameters(t *testing.T, got url.Values, want string) {
	t.Helper()
	for pair := range strings.FieldsSeq(want) {
		if name, value, _ := strings.Cut(pair, "="); got.Get(name) != value {
			t.Errorf("%s = %q, want %q", name, got.Get(name), value)
		}
	}
}

func TestDefaultsAreSafe(t *testing.T) {
	f, m := start(t, plain)
	m.Create()
	wantParameters(t, f.LastLaunch, `MetadataOptions.HttpTokens=required MetadataOptions.HttpPutResponseHopLimit=1
		BlockDeviceMapping.1.DeviceName=/dev/xvda BlockDeviceMapping.1.Ebs.Encrypted=true BlockDeviceMapping.1.Ebs.VolumeType=gp3
		NetworkInterface.1.AssociatePublicIpAddress= IamInstanceProfile.Name= InstanceMarketOptions.MarketType=`)
}

func TestEveryFieldReachesTheRequest(t *testing.T) {
	f, m := start(t, `
aws:
  instanceType: m7a.large
  ami: {filters: [{name: name, values: [node-*]}], owners: ["111111111111"]}
  availabilityZone: eu-west-1b
  vpcID: vpc-1
  securityGroups: [{filters: [{name: group-name, values: [nodes, ingress]}]}]
  publicIP: false
  ipv6: true
  ipForwarding: true
  networkInterfaceType: EFA
  instanceProfile: arn:aws:iam::123456789012:instance-profile/node
  keyName: ops
  metadataService: {authentication: Optional, hopLimit: 2}
  confidentialCompute: AMDSEVSNP
  rootVolume: {size: 40Gi, iops: 4000, throughputMiBps: 250, kmsKey: alias/nodes}
  dataVolumes: [{deviceName: /dev/sdf, size: 1Ti, type: st1, encrypted: false, retain: true}]
  placement: {tenancy: host, hostID: h-1, group: spread, partition: 3}
  capacityReservationID: cr-1
  market: CapacityBlock
  tags: {cost: a&b=c}`)
	m.Create()
	wantParameters(t, f.LastLaunch, `InstanceType=m7a.large ImageId=`+fake.Image+` KeyName=ops
		NetworkInterface.1.SubnetId=subnet-b NetworkInterface.1.SecurityGroupId.1=sg-1 NetworkInterface.1.SecurityGroupId.2=sg-2
		NetworkInterface.1.AssociatePublicIpAddress=false NetworkInterface.1.InterfaceType=efa NetworkInterface.1.Ipv6AddressCount=1
		IamInstanceProfile.Arn=arn:aws:iam::123456789012:instance-profile/node CpuOptions.AmdSevSnp=enabled
		MetadataOptions.HttpTokens=optional MetadataOptions.HttpPutResponseHopLimit=2
		BlockDeviceMapping.1.Ebs.VolumeSize=40 BlockDeviceMapping.1.Ebs.Iops=4000 BlockDeviceMapping.1.Ebs.Throughput=250
		BlockDeviceMapping.1.Ebs.KmsKeyId=alias/nodes BlockDeviceMapping.2.DeviceName=/dev/sdf BlockDeviceMapping.2.Ebs.VolumeSize=1024
		BlockDeviceMapping.2.Ebs.VolumeType=st1 BlockDeviceMapping.2.Ebs.Encrypted=false BlockDeviceMapping.2.Ebs.DeleteOnTermination=false
		Placement.Tenancy=host Placement.HostId=h-1 Placement.GroupName=spread Placement.PartitionNumber=3
		CapacityReservationSpecification.CapacityReservationTarget.CapacityReservationId=cr-1 InstanceMarketOptions.MarketType=capacity-block
		TagSpecification.1.Tag.2.Key=cost TagSpecification.1.Tag.2.Value=a&b=c`)
	if len(f.Forwarding) != 1 {
		t.Errorf("the source/destination check is off for %v", f.Forwarding)
	}
	m.Delete()
	if left := m.SideResources(); len(left) != 1 {
		t.Errorf("the volumes %v are left, want just the retained one", left)
	}
}

func TestALaunchThatDiesForLackOfCapacityIsTriedAgain(t *testing.T) {
	f, m := start(t, plain)
	for reason, want := range map[string]cloud.Kind{"Server.InsufficientInstanceCapacity": cloud.NoCapacity, "Client.VolumeLimitExceeded": cloud.Quota} {
		f.Do(func() { f.DieAtLaunch = reason })
		providertest.WantKind(t, m.TryCreate(), want)
	}
	f.Do(func() { f.DieAtLaunch = "" })
	m.Create()
	if got := m.Instances(); len(got) != 1 {
		t.Errorf("the cloud has %v, want one instance", got)
	}
}

func TestAZoneWithoutTheTypeIsPassedOver(t *testing.T) {
	for lacking, other := range map[string]string{"a": "b", "b": "a"} {
		f, m := start(t, plain)
		f.Do(func() { f.NotOfferedIn = fake.Region + lacking })
		if m.Create(); m.Listed().Zone != fake.Region+other {
			t.Errorf("the instance is %s", m.Ref.ProviderID)
		}
	}
	f, m := start(t, `aws: {instanceType: g5g.xlarge, ami: {id: `+fake.Image+`}, subnet: {id: subnet-a}}`)
	f.Do(func() { f.NotOfferedIn = fake.Region + "a" })
	providertest.WantKind(t, m.TryCreate(), cloud.NoCapacity)
}

func TestALaunchThatDiesOtherwiseIsNotRepeated(t *testing.T) {
	f, m := start(t, plain)
	f.Do(func() { f.DieAtLaunch = "Client.InternalError" })
	// The last try comes when EC2 no longer lists the instance, and only the token remembers it.
	for range 3 {
		providertest.WantKind(t, m.TryCreate(), cloud.Gone)
		f.Do(func() { f.DieAtLaunch = "" })
		f.Advance(time.Hour)
	}
}

func TestATokenWhoseInstanceIsLongGoneIsNotWaitedOn(t *testing.T) {
	f, m := start(t, plain)
	f.Do(func() { f.DieAtLaunch = "Server.InsufficientInstanceCapacity" })
	if _, err := m.Cloud.Ensure(t.Context(), m.Ref, cloud.Boot{UserData: []byte("an older token")}); err != nil {
		t.Fatal(err)
	}
	for range 3 {
		f.Advance(time.Hour)
	}
	providertest.WantKind(t, m.TryCreate(), cloud.Gone)
}

func TestARetryWithOtherUserDataCreatesNoSecondInstance(t *testing.T) {
	_, m := start(t, plain)
	if _, err := m.Cloud.Ensure(t.Context(), m.Ref, cloud.Boot{UserData: []byte("an older token")}); err != nil {
		t.Fatal(err)
	}
	m.Create()
	if got := m.Instances(); len(got) != 1 {
		t.Errorf("the cloud has %v, want one instance", got)
	}
}

func TestAPersistentSpotRequestDoesNotOutliveItsMachine(t *testing.T) {
	for _, destroyedByOthers := range []bool{false, true} {
		f, m := start(t, `aws: {instanceType: m7i.large, ami: {id: `+fake.Image+`}, market: Spot, spot: {maxPrice: "0.1", interruptionBehavior: Stop}}`)
		m.Create()
		wantParameters(t, f.LastLaunch, "InstanceMarketOptions.SpotOptions.MaxPrice=0.1")
		if destroyedByOthers {
			m.Destroy(m.Ref.ProviderID)
		}
		m.Delete()
		m.WantEmpty()
	}
}

func TestListShowsASpotNotice(t *testing.T) {
	f, m := start(t, full)
	m.Create()
	if m.Listed().Interrupted {
		t.Error("interrupted before the notice")
	}
	f.GiveNotice(m.Ref.ProviderID)
	if !m.Listed().Interrupted {
		t.Error("not interrupted after the notice")
	}
	f.Do(func() { f.Denied = map[string]bool{"DescribeSpotInstanceRequests": true} })
	if m.Listed().State != v1beta1.InstanceRunning {
		t.Error("not listed as running without the permission to read notices")
	}
}

func TestThrottlingIsNotTakenForAnOutage(t *testing.T) {
	f, m := start(t, plain)
	f.Throttle(time.Minute)
	_, err := m.Cloud.List(t.Context(), cloud.Filter{})
	providertest.WantKind(t, err, cloud.Throttled)
	if typed, _ := errors.AsType[*cloud.Error](err); typed.Operation != "EC2 DescribeInstances" {
		t.Errorf("the error would pause %q", typed.Operation)
	}
}

func TestWorkloadIdentity(t *testing.T) {
	f := fake.Start(t)
	b := f.Backend()
	b.Account.Secret, b.Account.WorkloadIdentity = nil, &v1beta1.WorkloadIdentity{Principal: fake.Role}
	b.Account.IdentityToken = func(_ context.Context, audience string) (string, error) {
		return map[string]string{"sts.amazonaws.com": fake.IdentityToken, "other": "another-token"}[audience], nil
	}
	m := providertest.NewMachine(t, New(), b, plain)
	m.Create()
	f.ExpireLogins()
	m.Delete()

	b.Account.WorkloadIdentity.Audience = "other"
	providertest.WantKind(t, providertest.NewMachine(t, New(), b, plain).TryCreate(), cloud.Unauthorized)
}

func TestACredentialsFileCannotNameProgramsOrFiles(t *testing.T) {
	for _, line := range []string{"credential_process = /bin/canary", "web_identity_token_file = /canary", "credential_source = canary", "canary"} {
		secret := roleSecret(fake.SecretKey)
		secret["credentials"] = append(secret["credentials"], "\n"+line...)
		_, err := New().Connect(t.Context(), cloud.Account{Region: fake.Region, Secret: secret, HTTP: &http.Client{}})
		providertest.WantKind(t, err, cloud.Unauthorized)
		if strings.Contains(err.Error(), "canary") {
			t.Errorf("the error quotes the file: %v", err)
		}
	}
}

func TestNormalizeProviderID(t *testing.T) {
	for id, want := range map[string]string{
		"aws:///eu-west-1a/i-0abc": "aws:///i-0abc", "aws:////i-0abc": "aws:///i-0abc", "aws:///i-0abc": "aws:///i-0abc",
		"gce://p/z/i-0abc": "gce://p/z/i-0abc", "aws:///eu-west-1a/fargate/i-0abc": "aws:///eu-west-1a/fargate/i-0abc",
	} {
		if got := (provider{}).NormalizeProviderID(id); got != want {
			t.Errorf("%s became %s, want %s", id, got, want)
		}
	}
}
