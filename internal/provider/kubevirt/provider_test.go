package kubevirt

import (
	"crypto/tls"
	"encoding/base64"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/remuda-io/remuda/internal/provider/internal/providertest"
	"github.com/remuda-io/remuda/internal/provider/internal/restapi"
	"github.com/remuda-io/remuda/internal/provider/kubevirt/fake"
	"github.com/remuda-io/remuda/pkg/cloud"
	"github.com/remuda-io/remuda/pkg/cloud/cloudtest"
)

func TestAgainstARealAPIServer(t *testing.T) {
	server := startAPIServer(t)
	t.Run("Conformance", func(t *testing.T) {
		cloudtest.Run(t, cloudtest.Suite{
			Provider: New(), Start: func(t *testing.T) cloudtest.Backend {
				return fake.New(t, fake.Cluster{Admin: server.admin, Transport: server.transport, Token: remudaToken}).Backend().JudgedBy(oldestRelease())
			},
			Shape:       cloud.Shape{CPUs: 2, MemoryBytes: 8 << 30, DiskBytes: 20 << 30, Architecture: "amd64"},
			CreateCalls: 7, ListCalls: 6,
			Lacks: map[string]string{"LoadBalancers": "a Service selects VMs by their labels", "ExpiredLogin": "there is no login"},
		})
	})

	t.Run("AKubeconfigWithAClientCertificate", func(t *testing.T) {
		encode := base64.StdEncoding.EncodeToString
		conn, err := New().Connect(t.Context(), cloud.Account{
			Project: "default",
			Secret: kubeconfig(
				fmt.Sprintf("server: %q, certificate-authority-data: %s", server.admin.Base, encode(server.serving)),
				fmt.Sprintf("client-certificate-data: %s, client-key-data: %s", encode(server.client), encode(server.clientKey))),
			HTTPWith: func(config *tls.Config) *http.Client {
				return &http.Client{Transport: &http.Transport{TLSClientConfig: config, DisableKeepAlives: true}}
			},
		})
		check(t, err)
		_, err = conn.List(t.Context(), cloud.Filter{Installation: "a"})
		check(t, err)
	})

	t.Run("AMissingAPIIsNoMissingVM", func(t *testing.T) {
		err := server.admin.JSON(t.Context(), http.MethodGet, "/apis/kubevirt.io/v9/namespaces/a/virtualmachines/b", nil, nil)
		if restapi.IgnoreNotFound(err) == nil {
			t.Error("it was taken for one")
		}
	})
}

func kubeconfig(cluster, user string) map[string][]byte {
	return map[string][]byte{"kubeconfig": fmt.Appendf(nil,
		"{clusters: [{name: c, cluster: {%s}}], users: [{name: u, user: {%s}}], contexts: [{name: x, context: {cluster: c, user: u}}], current-context: x}", cluster, user)}
}

func TestAKubeconfigMayHoldOnlyInlineCredentials(t *testing.T) {
	const server, token = `server: "https://infra.example.com"`, "token: t"
	for _, fields := range [][2]string{
		{server, token + ", exec: {command: /bin/true}"},
		{server, token + ", auth-provider: {name: oidc}"},
		{server, token + ", tokenFile: /token"},
		{server, token + ", client-key: /key"},
		{server, token + ", as: admin"},
		{server + ", certificate-authority: /ca", token},
		{server + ", insecure-skip-tls-verify: true", token},
		{server + `, proxy-url: "http://proxy.example.com"`, token},
		{strings.Replace(server, "https", "http", 1), token},
	} {
		_, err := New().Connect(t.Context(), cloud.Account{Project: "a", Secret: kubeconfig(fields[0], fields[1])})
		providertest.WantKind(t, err, cloud.Unauthorized)
	}
	_, err := New().Connect(t.Context(), cloud.Account{Project: "a", Secret: kubeconfig(server, token)})
	check(t, err)
}

func TestTheManifestHasEveryField(t *testing.T) {
	spec := providertest.Config(t, `
kubeVirt:
  cpus: 4
  memory: 8Gi
  preference: {name: ubuntu, scope: Namespace}
  image: docker://registry.example.com/flatcar:1
  imageImport: {secretName: pull, pullMethod: Node}
  rootDisk: {size: 20Gi, storageClassName: fast, accessMode: ReadWriteMany}
  dataDisks: [{size: 1Gi}]
  networks: [net/storage]
  subnet: tenant
  multiqueue: false
  dnsPolicy: None
  dnsConfig: {nameservers: [192.0.2.53]}
  evictionStrategy: LiveMigrate
  zone: a
  nodeSelector: {pool: vms}
  tolerations: [{key: vms, operator: Exists}]
  topologySpread: [{topologyKey: rack, whenUnsatisfiable: DoNotSchedule}]
  labels: {role: worker}`).KubeVirt
	ref := cloud.Ref{Identity: cloud.Identity{Installation: "i", Key: "k", Machine: "m"}, Name: "w"}
	providertest.WantJSON(t, manifest(ref, spec, cloud.Ignition), `
metadata: {name: w, labels: {remuda-key: k, role: worker}, annotations: {remuda-machine: m}}
spec:
  runStrategy: Always
  preference: {name: ubuntu, kind: VirtualMachinePreference}
  dataVolumeTemplates:
  - metadata: {name: w-disk0}
    spec:
      source: {registry: {url: "docker://registry.example.com/flatcar:1", secretRef: pull, pullMethod: node}}
      storage: {storageClassName: fast, accessModes: [ReadWriteMany], resources: {requests: {storage: 20Gi}}}
  - spec: {source: {blank: {}}}
  template:
    metadata: {name: null, labels: {role: worker}, annotations: {ovn.kubernetes.io/logical_switch: tenant}}
    spec:
      domain: {cpu: {cores: 4}, memory: {guest: 8Gi}, devices: {networkInterfaceMultiqueue: false, interfaces: [{name: default, bridge: {}}, {name: net1}]}}
      networks: [{pod: {}}, {name: net1, multus: {networkName: net/storage}}]
      volumes: [{dataVolume: {name: w-disk0}}, {dataVolume: {name: w-disk1}}, {cloudInitConfigDrive: {secretRef: {name: remuda-userdata-k}}}]
      dnsPolicy: None
      dnsConfig: {nameservers: [192.0.2.53]}
      evictionStrategy: LiveMigrate
      nodeSelector: {pool: vms, topology.kubernetes.io/zone: a, topology.kubernetes.io/region: null}
      tolerations: [{key: vms}]
      topologySpreadConstraints: [{topologyKey: rack, maxSkew: 1, whenUnsatisfiable: DoNotSchedule}]`)
}
