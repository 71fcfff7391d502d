package clouds

import (
	"testing"

	"github.com/remuda-io/remuda/internal/provider/alibaba"
	alibabafake "github.com/remuda-io/remuda/internal/provider/alibaba/fake"
	"github.com/remuda-io/remuda/internal/provider/aws"
	awsfake "github.com/remuda-io/remuda/internal/provider/aws/fake"
	"github.com/remuda-io/remuda/internal/provider/azure"
	azurefake "github.com/remuda-io/remuda/internal/provider/azure/fake"
	"github.com/remuda-io/remuda/internal/provider/clouddirector"
	clouddirectorfake "github.com/remuda-io/remuda/internal/provider/clouddirector/fake"
	"github.com/remuda-io/remuda/internal/provider/digitalocean"
	digitaloceanfake "github.com/remuda-io/remuda/internal/provider/digitalocean/fake"
	"github.com/remuda-io/remuda/internal/provider/gcp"
	gcpfake "github.com/remuda-io/remuda/internal/provider/gcp/fake"
	"github.com/remuda-io/remuda/internal/provider/hetzner"
	hetznerfake "github.com/remuda-io/remuda/internal/provider/hetzner/fake"
	"github.com/remuda-io/remuda/internal/provider/ibmcloud"
	ibmcloudfake "github.com/remuda-io/remuda/internal/provider/ibmcloud/fake"
	"github.com/remuda-io/remuda/internal/provider/linode"
	linodefake "github.com/remuda-io/remuda/internal/provider/linode/fake"
	"github.com/remuda-io/remuda/internal/provider/nutanix"
	nutanixfake "github.com/remuda-io/remuda/internal/provider/nutanix/fake"
	"github.com/remuda-io/remuda/internal/provider/opennebula"
	opennebulafake "github.com/remuda-io/remuda/internal/provider/opennebula/fake"
	"github.com/remuda-io/remuda/internal/provider/powervs"
	powervsfake "github.com/remuda-io/remuda/internal/provider/powervs/fake"
	"github.com/remuda-io/remuda/internal/provider/vultr"
	vultrfake "github.com/remuda-io/remuda/internal/provider/vultr/fake"
	"github.com/remuda-io/remuda/pkg/cloud"
	"github.com/remuda-io/remuda/pkg/cloud/cloudtest"
)

var clouds = map[string]struct {
	provider cloud.Provider
	start    func(*testing.T) cloudtest.Backend
	// config joins the load balancer of a fake that has one.
	config string
}{
	"alibaba": {
		alibaba.New(), func(t *testing.T) cloudtest.Backend { return alibabafake.New(t).Backend() },
		"instanceType: ecs.gn7i, imageID: m-ubuntu, vSwitch: {id: vsw-many}, securityGroups: [{name: nodes}], loadBalancers: [{id: lb-api}]",
	},
	"aws": {
		aws.New(), func(t *testing.T) cloudtest.Backend { return awsfake.Start(t).Backend() },
		"instanceType: g5g.xlarge, ami: {id: " + awsfake.Image + "}, securityGroups: [{filters: [{name: group-name, values: [nodes]}]}], " +
			"loadBalancers: [{name: classic, type: Classic}, {name: api, type: Network}]",
	},
	"azureStackHub": {
		azure.NewStackHub(), func(t *testing.T) cloudtest.Backend {
			return azurefake.Start(t, azurefake.Options{HubProfile: "2020-09-01"}).Backend()
		},
		"resourceGroup: " + azurefake.Group + ", vmSize: Standard_DS3_v2, image: '" + azurefake.Image + "', dataDisks: [{lun: 0, size: 16Gi}], " +
			"network: {vnet: vnet, subnet: nodes, publicIP: true, loadBalancers: [{name: api}]}",
	},
	"cloudDirector": {
		clouddirector.New(), func(t *testing.T) cloudtest.Backend { return clouddirectorfake.New(t).Backend(t, "{}") },
		"vdc: east, vApp: '" + clouddirectorfake.VAppName + "', catalog: images, template: ubuntu, networks: [{name: nodes}]",
	},
	"digitalOcean": {
		digitalocean.New(), func(t *testing.T) cloudtest.Backend { return digitaloceanfake.Start().Backend(t, "{}", "{}") },
		"region: fra1, size: s-4vcpu-8gb, image: ubuntu-24-04-x64, loadBalancerIDs: [" + digitaloceanfake.BalancerID + "]",
	},
	"gcp": {
		gcp.New(), func(t *testing.T) cloudtest.Backend { return gcpfake.New(t).Backend() },
		"zone: europe-west1-b, machineType: g2-standard-4, image: node, targetPools: [api], instanceGroups: [{name: control, backendService: internal}]",
	},
	"hetzner": {
		hetzner.New(), func(t *testing.T) cloudtest.Backend { return hetznerfake.Start().Backend(t, "{}", "{}") },
		"serverType: cx33, location: fsn1, image: ubuntu-24.04, networks: [private], loadBalancers: [{name: api, usePrivateIP: true}]",
	},
	"ibmCloud": {
		ibmcloud.New(), func(t *testing.T) cloudtest.Backend { return ibmcloudfake.New(t).Backend() },
		"profile: gx3-16x80x1l4, vpc: prod, subnet: nodes, image: ubuntu, loadBalancers: [{name: api, pool: control, port: 6443}]",
	},
	"linode": {
		linode.New(), func(t *testing.T) cloudtest.Backend { return linodefake.Start().Backend(t, "{}", "{}") },
		"region: de-fra-2, type: g6-standard-4, image: linode/ubuntu24.04, privateIP: true, nodeBalancers: [{id: 7, configID: 8, port: 6443}]",
	},
	"nutanix": {
		nutanix.New(), func(t *testing.T) cloudtest.Backend { return nutanixfake.New(t).Backend(t, "{}") },
		"cluster: east, subnets: [nodes], image: ubuntu, vcpuSockets: 2, memory: 8Gi",
	},
	"openNebula": {
		opennebula.New(), func(t *testing.T) cloudtest.Backend { return opennebulafake.New(t).Backend(t, "{}") },
		"vcpus: 2, memory: 8Gi, image: ubuntu, datastore: ceph, networks: [nodes]",
	},
	"powerVS": {
		powervs.New(), func(t *testing.T) cloudtest.Backend { return powervsfake.New(t).Backend(t, "{}") },
		"image: rhel, networkPattern: DHCPSERVER, loadBalancers: [{name: api}]",
	},
	"vultr": {
		vultr.New(), func(t *testing.T) cloudtest.Backend { return vultrfake.Start().Backend(t, "{}", "{}") },
		"region: fra, plan: vc2-4c-8gb, image: '2284', loadBalancerIDs: [" + vultrfake.BalancerID + "]",
	},
}
