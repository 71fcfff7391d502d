package e2e

import (
	"bytes"
	"context"
	"encoding/base64"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/remuda-io/remuda/internal/provider/aws/fake"
	"github.com/remuda-io/remuda/internal/sandbox/guest"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/test/harness"
	"github.com/remuda-io/remuda/test/testenv"
)

// moto is seen through a client of the test's own. It is never full, so a proxy before it says that.
type moto struct {
	f     *harness.Fixture
	ec2   *ec2.Client
	proxy http.Handler
	full  atomic.Bool
}

func (m *moto) SetFull(full bool) { m.full.Store(full) }

func (m *moto) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body) // moto rejects what was cut short
	if m.full.Load() && bytes.Contains(body, []byte("Action=RunInstances")) {
		http.Error(w, "<Response><Errors><Error><Code>InsufficientInstanceCapacity</Code><Message>None left.</Message></Error></Errors></Response>", http.StatusInternalServerError)
		return
	}
	r.Body = io.NopCloser(bytes.NewReader(body))
	m.proxy.ServeHTTP(w, r)
}

func (m *moto) live(ctx context.Context) (live []types.Instance, _ error) {
	reply, err := m.ec2.DescribeInstances(ctx, &ec2.DescribeInstancesInput{})
	if err != nil {
		return nil, err
	}
	for _, reservation := range reply.Reservations {
		live = append(live, reservation.Instances...)
	}
	return slices.DeleteFunc(live, func(i types.Instance) bool { return i.State.Name == types.InstanceStateNameTerminated }), nil
}

func (m *moto) Instances() (providerIDs []string) {
	live, err := m.live(m.f.Ctx)
	m.f.Must(err)
	for _, instance := range live {
		providerIDs = append(providerIDs, "aws:///"+*instance.Placement.AvailabilityZone+"/"+*instance.InstanceId)
	}
	return providerIDs
}

func (m *moto) SideResources() (ids []string) {
	reply, err := m.ec2.DescribeVolumes(m.f.Ctx, &ec2.DescribeVolumesInput{})
	m.f.Must(err)
	for _, volume := range reply.Volumes {
		ids = append(ids, *volume.VolumeId)
	}
	return ids
}

func (m *moto) PoweredOn(ctx context.Context) (on []guest.Instance, _ error) {
	live, err := m.live(ctx)
	for _, instance := range live {
		if i := slices.IndexFunc(instance.Tags, func(tag types.Tag) bool { return *tag.Key == "Name" }); i >= 0 {
			on = append(on, guest.Instance{
				ID: *instance.InstanceId, Name: *instance.Tags[i].Value, Address: *instance.PrivateIpAddress, Architecture: "amd64",
				Capacity: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("2"), corev1.ResourceMemory: resource.MustParse("8Gi")},
			})
		}
	}
	return on, err
}

func (m *moto) UserData(ctx context.Context, instance guest.Instance) ([]byte, error) {
	reply, err := m.ec2.DescribeInstanceAttribute(ctx, &ec2.DescribeInstanceAttributeInput{InstanceId: &instance.ID, Attribute: types.InstanceAttributeNameUserData})
	if err != nil {
		return nil, err
	}
	return base64.StdEncoding.DecodeString(*reply.UserData.Value)
}

func TestAWSSetScalesThroughInsufficientCapacityAndLeavesNothing(t *testing.T) {
	f := harness.New(t)
	endpoint := fake.StartMoto(t, testenv.Program(t, "moto_server"))
	target, err := url.Parse(endpoint)
	f.Must(err)
	fakeCloud := &moto{f: f, proxy: httputil.NewSingleHostReverseProxy(target), ec2: ec2.New(ec2.Options{
		Region: "eu-west-1", BaseEndpoint: &endpoint, Credentials: credentials.NewStaticCredentialsProvider("any", "any", ""),
	})}
	front := httptest.NewServer(fakeCloud)
	t.Cleanup(front.Close)
	image, err := fakeCloud.ec2.RegisterImage(f.Ctx, &ec2.RegisterImageInput{Name: new("node")})
	f.Must(err)

	f.Guests.Follow(fakeCloud)
	account := f.NewAccount("simulated", func(account *v1beta1.CloudAccount, secret *corev1.Secret) {
		account.Spec.Provider, account.Spec.Endpoint, account.Spec.Region = "aws", front.URL, "eu-west-1"
		secret.Data = map[string][]byte{"aws_access_key_id": []byte("any"), "aws_secret_access_key": []byte("any")}
	})
	scaleWithKubectl(f, fakeCloud, account.Name, "aws: {instanceType: m5.large, ami: {id: "+*image.ImageId+"}, dataVolumes: [{deviceName: /dev/sdf, size: 10Gi}]}",
		"InsufficientInstanceCapacity", "m5.large")
}
