package e2e

import (
	"bytes"
	"context"
	"crypto/ed25519"
	"crypto/x509"
	"crypto/x509/pkix"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/google/uuid"
	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/cli-runtime/pkg/genericiooptions"
	"k8s.io/client-go/rest"
	certutil "k8s.io/client-go/util/cert"

	"github.com/remuda-io/remuda/internal/cli"
	"github.com/remuda-io/remuda/internal/provider/aws/fake"
	"github.com/remuda-io/remuda/internal/sandbox"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/pkg/cloud"
	"github.com/remuda-io/remuda/test/harness"
	"github.com/remuda-io/remuda/test/testenv"
)

// killAtEveryStep runs kubectl remuda until it succeeds, and kills each run after the first write that is new.
func killAtEveryStep(f *harness.Fixture, between func(), args ...string) (output string) {
	f.T.Helper()
	target, err := url.Parse(f.Config.Host)
	f.Must(err)
	transport, err := rest.TransportFor(f.Config)
	f.Must(err)
	var seen sync.Map
	for run := 1; run <= 100; run++ {
		ctx, kill := context.WithCancel(f.Ctx)
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			body, _ := io.ReadAll(r.Body) // the API server rejects what was cut short
			proxy := &httputil.ReverseProxy{
				Transport: transport, Rewrite: func(p *httputil.ProxyRequest) { p.SetURL(target) },
				ErrorHandler: func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) },
			}
			if r.Method != http.MethodGet && !r.URL.Query().Has("dryRun") && !bytes.Contains(body, []byte("All")) {
				if _, repeated := seen.LoadOrStore(r.Method+r.URL.Path+string(body), true); !repeated {
					proxy.ModifyResponse = func(*http.Response) error { kill(); return context.Canceled }
				}
			}
			r.Body = io.NopCloser(bytes.NewReader(body))
			proxy.ServeHTTP(w, r)
		}))
		config := filepath.Join(f.T.TempDir(), "kubeconfig")
		f.Must(os.WriteFile(config, fmt.Appendf(nil, `{apiVersion: v1, kind: Config, current-context: here, clusters: [{name: c, cluster: {server: %q}}],
  contexts: [{name: here, context: {cluster: c}}, {name: management, context: {cluster: c}}]}`, server.URL), 0o600))
		streams, _, out, stderr := genericiooptions.NewTestIOStreams()
		code := cli.Main(ctx, append([]string{"kubectl-remuda", "--kubeconfig=" + config, "-n", f.Namespace}, args...), streams)
		killed := ctx.Err() != nil
		kill()
		server.Close()
		if output += out.String() + stderr.String(); !killed {
			if f.T.Logf("%s took %d runs", args, run); code != 0 || run < 3 {
				f.T.Fatalf("run %d ended with %d:\n%s%s", run, code, out, stderr)
			}
			return output
		}
		between()
	}
	f.T.Fatalf("%s makes no progress:\n%s", args, output)
	return ""
}

// fleet is an old system's pool "web", whose instances run.
type fleet struct {
	*oldSystem
	// nodes also name its machines.
	nodes []string
	flags []string
	// owner is the key on an instance, or what else says whose it is. State is all that a migration must not change.
	owner func(node string) string
	state func() string
}

// migrates takes a fleet over, hands it back, and takes it over for good.
func (o fleet) migrates() {
	f, dryRun := o.f, metav1.DeleteOptions{DryRun: []string{metav1.DryRunAll}}
	o.start()
	identities := func() string {
		return o.state() + f.Kubectl(append([]string{"get", "nodes", "-o", "jsonpath={.items[*].metadata.uid} {..deletionTimestamp} {..unschedulable}"}, o.nodes...)...)
	}
	before, former := identities(), o.owner(o.nodes[0])
	oneOwner := func() {
		for _, m := range f.ListMachines() {
			if err := o.objects(o.machineKind).Delete(f.Ctx, m.Name, dryRun); !apierrors.IsForbidden(err) && !apierrors.IsNotFound(err) {
				f.T.Fatalf("Remuda has %s, and the old system could delete it: %v", m.Name, err)
			}
		}
	}
	migrate := func(flags ...string) string {
		return killAtEveryStep(f, oneOwner, slices.Concat([]string{"migrate", "web", "--yes", "--timeout=1m"}, o.flags, flags)...)
	}
	wantOurs := func() {
		f.T.Helper()
		f.WaitMachines(len(o.nodes), "in a pool", func(m *v1beta1.Machine) bool {
			return metav1.GetControllerOf(m) != nil && m.Status.NodeRef != nil && o.owner(m.Spec.InstanceName) == m.Spec.Key
		})
		f.WaitObserved()
		if machines := f.ListMachines(); len(machines) != len(o.nodes) {
			f.T.Fatalf("the Machines are %v", machineNames(machines))
		}
	}
	pluginRejects(f, "give --yes", "migrate", "web", o.flags[0])

	if said := migrate("--keep"); strings.Contains(said, "s3cret") || !strings.Contains(said, "do not apply its manifest again") {
		f.T.Errorf("the output has a secret, or lacks what would create the pool again:\n%s", said)
	}
	wantOurs()
	oneOwner()
	// Other checks of the doctor's may fail in a sandbox.
	if said, _ := f.TryPlugin("doctor"); !strings.Contains(said, "web is at the step Adopted") {
		f.T.Errorf("the doctor says:\n%s", said)
	}
	o.wantActs()
	f.Apply(fmt.Sprintf(`{apiVersion: %s, kind: %s, metadata: {name: other}, status: {wanted: 1}}`, o.version, o.setKind))
	o.wantActs("create in other")

	migrate("--undo")
	f.Eventually("Remuda's objects to go", func() error {
		if left := f.Kubectl("get", "rma,rms,rmd,validatingadmissionpolicies", "-o", "name"); left != "" {
			return fmt.Errorf("these are left: %s", left)
		}
		return nil
	})
	for _, node := range o.nodes {
		m, err := o.objects(o.machineKind).Get(f.Ctx, node, metav1.GetOptions{})
		f.Must(err)
		f.Must(o.objects(o.machineKind).Delete(f.Ctx, node, dryRun))
		if _, paused := m.GetAnnotations()[o.pause]; paused || o.owner(node) != former || strings.Contains(f.Kubectl("get", "node", node, "-o", "jsonpath={.metadata.labels}{.metadata.annotations}"), "remuda") {
			f.T.Errorf("%s has the annotations %v and the owner %q, or its Node has Remuda's marks", node, m.GetAnnotations(), o.owner(node))
		}
	}
	o.wantActs()

	migrate()
	wantOurs()
	o.wantActs()
	for _, node := range o.nodes {
		if _, err := o.objects(o.machineKind).Get(f.Ctx, node, metav1.GetOptions{}); !apierrors.IsNotFound(err) {
			f.T.Errorf("reading the old object of %s gives %v", node, err)
		}
	}
	if _, err := f.TryPlugin("migrate", "web", "--undo", "--yes"); err == nil || f.Kubectl("get", "validatingadmissionpolicies", "-o", "name") != "" {
		f.T.Errorf("the old pool or its fence is left: %v", err)
	}
	if after := identities(); after != before {
		f.T.Errorf("the instances and Nodes were %s, and are %s", before, after)
	}
}

// ownedBy returns the field of a manifest that makes an object an old one's.
func (s *oldSystem) ownedBy(kind, name string) string {
	uid := s.f.Kubectl("get", strings.ToLower(kind)+"s."+s.version.Group, name, "-o", "jsonpath={.metadata.uid}")
	return fmt.Sprintf("ownerReferences: [{apiVersion: %s, kind: %s, name: %s, uid: %q, controller: true}]", s.version, kind, name, uid)
}

// onVCenter makes two VMs, and their old objects with machine.
func onVCenter(s *oldSystem, prefix string, machine func(name, providerID string), flags ...string) fleet {
	o := fleet{oldSystem: s, nodes: []string{prefix + "-a", prefix + "-b"}, flags: append([]string{"--account=vcsim"}, flags...)}
	for _, name := range o.nodes {
		vm, _ := foreignVM(s.f, name, uuid.NewString())
		machine(name, vm.ProviderID())
	}
	o.owner = func(node string) string { return harness.IdentityOf(s.f.VMs()[node]).Key }
	o.state = func() string { return fmt.Sprint(disturbances(s.f), len(s.f.VMs()), bootTime(s.f, o.nodes[0])) }
	return o
}

func TestMigrate(t *testing.T) {
	t.Parallel()
	testenv.Program(t, "moto_server")
	// The old systems' kinds would make the name "machines" ambiguous for other tests.
	f := harness.Private(t, sandbox.Options{})
	defineKinds(f, "Namespaced", "machine.openshift.io/v1beta1/MachineSet", "machine.openshift.io/v1beta1/Machine",
		"cluster.k8s.io/v1alpha1/MachineDeployment", "cluster.k8s.io/v1alpha1/MachineSet", "cluster.k8s.io/v1alpha1/Machine",
		"cluster.x-k8s.io/v1beta2/Cluster", "cluster.x-k8s.io/v1beta2/MachineDeployment", "cluster.x-k8s.io/v1beta2/MachineSet", "cluster.x-k8s.io/v1beta2/Machine",
		"infrastructure.cluster.x-k8s.io/v1beta2/VSphereCluster", "infrastructure.cluster.x-k8s.io/v1beta2/VSphereMachineTemplate",
		"infrastructure.cluster.x-k8s.io/v1beta2/VSphereMachine", "bootstrap.cluster.x-k8s.io/v1beta2/KubeadmConfigTemplate")
	defineKinds(f, "Cluster", "karpenter.sh/v1/NodePool", "karpenter.sh/v1/NodeClaim", "karpenter.k8s.aws/v1/EC2NodeClass")
	for _, source := range []struct {
		name string
		test func(*harness.Fixture)
	}{{"OpenShift", fromOpenShift}, {"Kubermatic", fromKubermatic}, {"ClusterAPI", fromClusterAPI}, {"Karpenter", fromKarpenter}} {
		// All call their pool "web", so one that fails is in the way of the rest.
		if !t.Run(source.name, func(t *testing.T) { source.test(f.In(t, f.NewNamespace())) }) {
			return
		}
	}
}

func fromOpenShift(f *harness.Fixture) {
	s := &oldSystem{
		f: f, version: schema.GroupVersion{Group: "machine.openshift.io", Version: "v1beta1"}, namespace: f.Namespace,
		setKind: "MachineSet", machineKind: "Machine", finalizer: "machine.machine.openshift.io",
	}
	const spec = `providerSpec: {value: {kind: VSphereMachineProviderSpec, template: ubuntu-template, numCPUs: 4, memoryMiB: 16384,
    userDataSecret: {name: ignition}, network: {devices: [{networkName: VM Network}]},
    workspace: {server: vcenter.example.com, datacenter: DC0, datastore: LocalDS_0, resourcePool: /DC0/host/DC0_C0/Resources}}}`
	f.Kubectl("create", "secret", "generic", "ignition", `--from-literal=userData={"ignition": {"version": "3.2.0"}, "s3cret": 1}`)
	f.Apply(`{apiVersion: machine.openshift.io/v1beta1, kind: MachineSet, metadata: {name: web}, status: {wanted: 2},
  spec: {replicas: 2, selector: {matchLabels: {pool: web}}, template: {metadata: {labels: {pool: web}}, spec: {` + spec + `}}}}`)
	onVCenter(s, "openshift", func(name, providerID string) {
		f.Apply(fmt.Sprintf(`{apiVersion: machine.openshift.io/v1beta1, kind: Machine, metadata: {name: %s, labels: {pool: web}, %s},
  spec: {providerID: %q, %s}, status: {nodeRef: {name: %[1]s}}}`, name, s.ownedBy("MachineSet", "web"), providerID, spec))
	}, "--copy-credentials").migrates()

	// A new machine of the pool asks for its certificate as OpenShift's do.
	f.Kubectl("scale", "rms/web", "--replicas=3")
	machines := f.WaitMachines(3, "with instances", func(m *v1beta1.Machine) bool { return m.Status.ProvisionedAt != nil })
	const user = "system:serviceaccount:openshift-machine-config-operator:node-bootstrapper"
	f.Kubectl("create", "clusterrolebinding", "bootstrapper", "--clusterrole=system:node-bootstrapper", "--user="+user)
	bootstrapper, _ := f.As(user)
	for _, request := range [][2]string{{"unknown", "unknown"}, {"joined", "openshift-a"}, {"new", machines[2].Spec.InstanceName}} {
		subject := pkix.Name{CommonName: "system:node:" + request[1], Organization: []string{"system:nodes"}}
		encoded, err := certutil.MakeCSRFromTemplate(ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize)), &x509.CertificateRequest{Subject: subject})
		f.Must(err)
		f.Eventually("the request", func() error {
			_, err := bootstrapper.CertificatesV1().CertificateSigningRequests().Create(f.Ctx, &certificatesv1.CertificateSigningRequest{
				ObjectMeta: metav1.ObjectMeta{Name: request[0]}, Spec: certificatesv1.CertificateSigningRequestSpec{
					Request: encoded, SignerName: certificatesv1.KubeAPIServerClientKubeletSignerName,
					Usages: []certificatesv1.KeyUsage{certificatesv1.UsageDigitalSignature, certificatesv1.UsageClientAuth},
				},
			}, metav1.CreateOptions{})
			return err
		})
	}
	f.Kubectl("wait", "csr/new", "--for=condition=Approved", "--timeout=100s")
	if decided := f.Kubectl("get", "csr", "unknown", "joined", "-o", "jsonpath={..conditions}"); decided != "" {
		f.T.Errorf("a request without a new Machine was decided: %s", decided)
	}
}

// deployment makes an old MachineDeployment, and its set.
func (s *oldSystem) deployment(more, template string) {
	spec := fmt.Sprintf(`spec: {replicas: 2, %s selector: {matchLabels: {pool: web}}, template: {metadata: {labels: {pool: web}}, spec: {%s}}}`, more, template)
	s.f.Apply(fmt.Sprintf(`{apiVersion: %s, kind: MachineDeployment, metadata: {name: web}, %s}`, s.version, spec))
	s.f.Apply(fmt.Sprintf(`{apiVersion: %s, kind: MachineSet, metadata: {name: web-1, %s}, status: {wanted: 2}, %s}`, s.version, s.ownedBy("MachineDeployment", "web"), spec))
}

func (s *oldSystem) member(name, spec string) {
	s.f.Apply(fmt.Sprintf(`{apiVersion: %s, kind: Machine, metadata: {name: %s, labels: {pool: web}, %s}, spec: {%s}, status: {nodeRef: {name: %[2]s}}}`,
		s.version, name, s.ownedBy("MachineSet", "web-1"), spec))
}

func fromKubermatic(f *harness.Fixture) {
	s := &oldSystem{
		f: f, version: schema.GroupVersion{Group: "cluster.k8s.io", Version: "v1alpha1"}, namespace: f.Namespace,
		setKind: "MachineSet", machineKind: "Machine", finalizer: "machine-delete-finalizer", pause: "machine-controller.kubermatic.io/initializers",
	}
	const spec = `versions: {kubelet: 1.31.4}, providerSpec: {value: {operatingSystem: ubuntu, cloudProvider: vsphere, cloudProviderSpec: {
    password: s3cret, templateVMName: ubuntu-template, datacenter: DC0, cluster: DC0_C0, datastore: LocalDS_0, cpus: 4, memoryMB: 16384}}}`
	s.deployment("", spec)
	o := onVCenter(s, "kubermatic", func(name, _ string) { s.member(name, spec) })

	// One machine that cannot be adopted has the whole pool handed back.
	f.Kubectl("patch", "machines.cluster.k8s.io", o.nodes[1], "--type=merge", "-p", `{"spec":{"providerID":"vsphere://`+uuid.NewString()+`"}}`)
	pluginRejects(f, "the pool is handed back", "migrate", "web", "--account=vcsim", "--yes")
	if left := f.ListMachines(); len(left) > 0 || o.owner(o.nodes[0]) != "" {
		f.T.Fatalf("Remuda has kept %v, or its tag", machineNames(left))
	}
	f.Kubectl("patch", "machines.cluster.k8s.io", o.nodes[1], "--type=merge", "-p", `{"spec":{"providerID":null}}`)
	o.migrates()
}

func fromClusterAPI(f *harness.Fixture) {
	s := &oldSystem{
		f: f, version: schema.GroupVersion{Group: "cluster.x-k8s.io", Version: "v1beta2"}, namespace: f.Namespace,
		setKind: "MachineSet", machineKind: "Machine", finalizer: "machine.cluster.x-k8s.io", pause: "cluster.x-k8s.io/paused",
	}
	const vm = `datacenter: DC0, datastore: LocalDS_0, resourcePool: /DC0/host/DC0_C0/Resources, template: ubuntu-template, numCPUs: 4, memoryMiB: 16384`
	const spec = `clusterName: lab, version: v1.31.4, bootstrap: {configRef: {kind: KubeadmConfigTemplate, name: join}}, infrastructureRef: {kind: %s, name: %s}`
	f.Apply(`{apiVersion: cluster.x-k8s.io/v1beta2, kind: Cluster, metadata: {name: lab}, spec: {infrastructureRef: {kind: VSphereCluster, name: lab}}}`)
	f.Apply(`{apiVersion: infrastructure.cluster.x-k8s.io/v1beta2, kind: VSphereCluster, metadata: {name: lab}, spec: {server: vcenter.example.com}}`)
	f.Apply(`{apiVersion: infrastructure.cluster.x-k8s.io/v1beta2, kind: VSphereMachineTemplate, metadata: {name: web}, spec: {template: {spec: {` + vm + `}}}}`)
	f.Apply(`{apiVersion: bootstrap.cluster.x-k8s.io/v1beta2, kind: KubeadmConfigTemplate, metadata: {name: join}, spec: {template: {spec: {}}}}`)
	s.deployment("clusterName: lab,", fmt.Sprintf(spec, "VSphereMachineTemplate", "web"))
	onVCenter(s, "capi", func(name, providerID string) {
		s.member(name, fmt.Sprintf(spec+", providerID: %q", "VSphereMachine", name, providerID))
		f.Apply(fmt.Sprintf(`{apiVersion: infrastructure.cluster.x-k8s.io/v1beta2, kind: VSphereMachine,
  metadata: {name: %s, finalizers: [vspheremachine.infrastructure.cluster.x-k8s.io], %s}, spec: {%s}}`, name, s.ownedBy("Machine", name), vm))
	}, "--from-context=management").migrates()
	if left := f.Kubectl("get", "vspheremachines,vspheremachinetemplates", "-o", "jsonpath={.items[*].kind}"); left != "VSphereMachineTemplate" {
		f.T.Errorf("these are left: %s", left)
	}
}

func fromKarpenter(f *harness.Fixture) {
	endpoint := fake.StartMoto(f.T, testenv.Program(f.T, "moto_server"))
	aws := &moto{f: f, ec2: ec2.New(ec2.Options{Region: "eu-west-1", BaseEndpoint: &endpoint, Credentials: credentials.NewStaticCredentialsProvider("any", "any", "")})}
	image, err := aws.ec2.RegisterImage(f.Ctx, &ec2.RegisterImageInput{Name: new("node")})
	f.Must(err)
	account, secret, err := f.Sandbox.Account(f.Ctx, "moto", "simulated")
	f.Must(err)
	account.Spec.Provider, account.Spec.Endpoint, account.Spec.Region = "aws", endpoint, "eu-west-1"
	secret.Data = map[string][]byte{"aws_access_key_id": []byte("any"), "aws_secret_access_key": []byte("any")}
	f.Must(f.Sandbox.Apply(f.Ctx, secret, account))

	const poolTag = "karpenter.sh/nodepool"
	tag := func(instance types.Instance, key string) string {
		if i := slices.IndexFunc(instance.Tags, func(tag types.Tag) bool { return *tag.Key == key }); i >= 0 {
			return *instance.Tags[i].Value
		}
		return ""
	}
	s := &oldSystem{f: f, version: schema.GroupVersion{Group: "karpenter.sh", Version: "v1"}, setKind: "NodePool", machineKind: "NodeClaim", finalizer: "karpenter.sh/termination"}
	s.strays = func(ctx context.Context) (ids []string, _ error) {
		live, err := aws.live(ctx)
		for _, instance := range live {
			if tag(instance, poolTag) != "" {
				ids = append(ids, "aws:///eu-west-1a/"+*instance.InstanceId)
			}
		}
		return ids, err
	}
	f.Apply(`{apiVersion: karpenter.k8s.aws/v1, kind: EC2NodeClass, metadata: {name: default},
  spec: {amiFamily: AL2023, amiSelectorTerms: [{id: ` + *image.ImageId + `}], subnetSelectorTerms: [{tags: {role: nodes}}]}}`)
	f.Apply(`{apiVersion: karpenter.sh/v1, kind: NodePool, metadata: {name: web}, status: {wanted: 2},
  spec: {template: {spec: {nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: default}}}}}`)
	o := fleet{oldSystem: s, nodes: []string{"karpenter-a", "karpenter-b"}, flags: []string{"--account=moto"}}
	for i, name := range o.nodes {
		size := []types.InstanceType{"m5.large", "c5.xlarge"}[i]
		launched, err := aws.ec2.RunInstances(f.Ctx, &ec2.RunInstancesInput{
			ImageId: image.ImageId, InstanceType: size, MinCount: new(int32(1)), MaxCount: new(int32(1)), Placement: &types.Placement{AvailabilityZone: new("eu-west-1a")},
			TagSpecifications: []types.TagSpecification{{ResourceType: "instance", Tags: []types.Tag{{Key: new(poolTag), Value: new("web")}, {Key: new("node"), Value: &name}}}},
		})
		f.Must(err)
		providerID := "aws:///eu-west-1a/" + *launched.Instances[0].InstanceId
		f.Apply(fmt.Sprintf(`{apiVersion: karpenter.sh/v1, kind: NodeClaim, status: {providerID: %q, nodeName: %s}, metadata: {name: %[2]s, %s,
  labels: {karpenter.sh/nodepool: web, %s: %s, %s: eu-west-1a}}}`, providerID, name, s.ownedBy("NodePool", "web"), corev1.LabelInstanceTypeStable, size, corev1.LabelTopologyZone))
		f.Apply(fmt.Sprintf(`{apiVersion: v1, kind: Node, metadata: {name: %s, finalizers: [karpenter.sh/termination], %s}, spec: {providerID: %q}}`, name, s.ownedBy("NodeClaim", name), providerID))
	}
	o.owner = func(node string) string {
		live, err := aws.live(f.Ctx)
		f.Must(err)
		instance := live[slices.IndexFunc(live, func(instance types.Instance) bool { return tag(instance, "node") == node })]
		return tag(instance, poolTag) + tag(instance, cloud.TagKey)
	}
	o.state = func() string { return fmt.Sprint(aws.Instances()) }
	o.migrates()
	if ties := f.Kubectl("get", "node", o.nodes[0], "-o", "jsonpath={.metadata.finalizers}{.metadata.ownerReferences}"); ties != "" {
		f.T.Errorf("the Node is still tied to Karpenter: %s", ties)
	}
}
