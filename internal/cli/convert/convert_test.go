package convert

import (
	"bytes"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"go.yaml.in/yaml/v3"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	sigsyaml "sigs.k8s.io/yaml"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/test/testenv"
)

var update = flag.Bool("update", false, "rewrite testdata/*.golden")

func sampleNames(t testing.TB) []string {
	paths, err := filepath.Glob("testdata/*.yaml")
	if err != nil || len(paths) == 0 {
		t.Fatalf("no samples: %v", err)
	}
	for i, path := range paths {
		paths[i] = strings.TrimSuffix(filepath.Base(path), ".yaml")
	}
	return paths
}

func sample(t testing.TB, name string) string {
	data, err := os.ReadFile("testdata/" + name + ".yaml")
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func optionsFor(name string) Options { return Options{Adopt: strings.HasPrefix(name, "adopt-")} }

func run(text string, options Options) *Result {
	return Convert([]File{{Name: "in.yaml", Data: []byte(text)}}, options)
}

func printObjects(t testing.TB, result *Result) string {
	var out strings.Builder
	for _, object := range result.Objects {
		data, err := sigsyaml.Marshal(object)
		if err != nil {
			t.Fatal(err)
		}
		fmt.Fprintf(&out, "---\n%s", data)
	}
	return out.String()
}

func printAdvice(result *Result) string {
	var out strings.Builder
	for _, message := range result.Messages {
		fmt.Fprintln(&out, message)
	}
	for _, step := range slices.Concat(result.Steps, result.HandOver) {
		fmt.Fprintln(&out, "step:", step)
	}
	return out.String()
}

func TestSamplesConvertAsRecorded(t *testing.T) {
	providers := map[string]bool{"simulated": true, "external": true, "libvirt": true}
	for _, name := range sampleNames(t) {
		result := run(sample(t, name), optionsFor(name))
		got, path := printAdvice(result)+printObjects(t, result), "testdata/"+name+".golden"
		if result.Failed() || strings.Contains(got, "s3cret") {
			t.Errorf("%s failed, or printed a secret:\n%s", name, printAdvice(result))
		}
		if *update {
			if err := os.WriteFile(path, []byte(got), 0o644); err != nil {
				t.Fatal(err)
			}
		}
		want, err := os.ReadFile(path)
		if diff := cmp.Diff(string(want), got); err != nil || diff != "" {
			t.Errorf("%s: %v (-want +got):\n%s", path, err, diff)
		}
		for _, object := range result.Objects {
			if account, ok := object.(*v1beta1.CloudAccount); ok {
				providers[account.Spec.Provider] = true
			}
		}
	}
	for member := range reflect.TypeFor[v1beta1.ProviderSpec]().Fields() {
		if name, _, _ := strings.Cut(member.Tag.Get("json"), ","); !providers[name] {
			t.Errorf("no sample converts to the provider %s", name)
		}
	}
}

// visit calls do for every node of a document, with the path that a message would give it.
func visit(n *yaml.Node, path string, do func(n *yaml.Node, path string)) {
	do(n, path)
	for i, child := range n.Content {
		switch {
		case n.Kind == yaml.SequenceNode:
			visit(child, fmt.Sprintf("%s[%d]", path, i), do)
		case i%2 == 1:
			visit(child, field{path: path}.child(&node{key: n.Content[i-1].Value}).path, do)
		}
	}
}

func another(text string) string {
	if number, err := strconv.Atoi(text); err == nil {
		return strconv.Itoa(number + 4)
	}
	if truth, err := strconv.ParseBool(text); err == nil {
		return strconv.FormatBool(!truth)
	}
	return text + "x"
}

// Tracking reads cannot see a value that is read and then forgotten. This test can: changing any one
// value, or adding a field anywhere, must change the outcome, unless a message names that field.
func TestEveryFieldIsCarriedOverOrNamed(t *testing.T) {
	meansTheSame := []string{"value.apiVersion", "cluster.x-k8s.io/paused]", "exclude-node-draining]"}
	for _, name := range sampleNames(t) {
		documents := strings.Split(sample(t, name), "---\n")
		for i, document := range documents {
			if !strings.Contains(document, "kind: Machine") && !strings.Contains(document, "MachineSet\n") && !strings.Contains(document, "Autoscaler\n") {
				continue
			}
			others := slices.Delete(slices.Clone(documents), i, i+1)
			if !optionsFor(name).Adopt {
				others = slices.DeleteFunc(others, func(other string) bool { return strings.Contains(other, "kind: Machine") })
			}
			var root yaml.Node
			if err := yaml.Unmarshal([]byte(document), &root); err != nil {
				t.Fatal(err)
			}
			convert := func() *Result {
				text, err := yaml.Marshal(&root)
				if err != nil {
					t.Fatal(err)
				}
				return Convert([]File{{"changed", text}, {"others", []byte(strings.Join(others, "---\n"))}}, optionsFor(name))
			}
			before := convert()
			check := func(path string) {
				named := slices.ContainsFunc(before.Messages, func(m Message) bool {
					return m.File == "changed" && strings.HasPrefix(m.Text, "not carried over") &&
						(len(m.Fields) == 0 || slices.ContainsFunc(m.Fields, func(f string) bool { return strings.HasPrefix(path, f) }))
				})
				if !named && !slices.ContainsFunc(meansTheSame, func(end string) bool { return strings.HasSuffix(path, end) }) && reflect.DeepEqual(before, convert()) {
					t.Errorf("%s, document %d: %s is dropped silently", name, i+1, path)
				}
			}
			visit(root.Content[0], "", func(n *yaml.Node, path string) {
				was := *n
				switch {
				case n.Kind == yaml.MappingNode:
					n.Content = append(slices.Clone(n.Content), &yaml.Node{Kind: yaml.ScalarNode, Value: "novel"}, &yaml.Node{Kind: yaml.ScalarNode, Value: "1"})
					check(path + ".novel")
				case n.Kind == yaml.ScalarNode && path != "apiVersion":
					n.Value, n.Tag = another(n.Value), ""
					check(path)
				}
				*n = was
			})
		}
	}
}

func TestWhatCannotBeConvertedNamesFileObjectAndField(t *testing.T) {
	const config = "spec.template.spec.providerSpec.value."
	for _, test := range []struct{ sample, old, new, want string }{
		{"kubermatic", "cloudProvider: linode", "cloudProvider: anexia", "MachineDeployment kube-system/linode: " + config + "cloudProvider: Remuda has no provider for anexia"},
		{"kubermatic", "vsphereURL: vcenter.example.com", "", "kube-system/vsphere: " + config + "cloudProviderSpec.vsphereURL: is missing: machine-controller took it from VSPHERE_ADDRESS"},
		{"kubermatic", "token: s3cret-hetzner", `token: ""`, "token: is missing: machine-controller took it from HZ_TOKEN"},
		{"kubermatic", "serverType: cx32", "serverType: {secretKeyRef: {namespace: kube-system, name: cloud, key: token}}", "serverType: comes from the key token of the Secret kube-system/cloud"},
		{"kubermatic", "data: {group: nodes}", "data: {}", "securityGroups[0]: comes from the key group of the ConfigMap kube-system/settings, which is missing"},
		{"kubermatic", "region: ams3", "region: << REGION >>", "region: contains the placeholder << REGION >>"},
		{"kubermatic", "diskSize: 20480", "diskSize: 20,480", `diskSize: is "20,480", but must be a whole number`},
		{"kubermatic", "diskSize: 20480", "diskSize: 20.000", `diskSize: is "20.000"`},
		{"kubermatic", "diskSize: 20480", "diskSize: 020480", `diskSize: is "020480"`},
		{"kubermatic", "diskSize: 20480", "diskSize: 4294967297", `diskSize: is "4294967297"`},
		{"kubermatic", "https://one.example.com", "https://admin:s3cret@one.example.com", "would reject spec.endpoint of the converted CloudAccount"},
		{"kubermatic", "ubuntu\n          cloudProvider: opennebula", "flatcar\n          cloudProvider: opennebula", "operatingSystem: Remuda lacks this system on this provider: the profile needs Ignition"},
		{"kubermatic", "password: s3cret-one", "password: *s3cret-one", "in.yaml: is not valid YAML or JSON"},
		{"kubermatic", "vcpu: 2", "vcpu: 2\n            vcpu: 4", `the key "vcpu" is given twice`},
		{"openshift", "kind: PowerVSMachineProviderConfig", "kind: LibvirtMachineProviderConfig", "MachineSet openshift-machine-api/powervs: " + config + "kind: Remuda has no provider"},
		{"openshift", "flavor: m2.large", "", "openstack: " + config + "flavor: is missing"},
		{"openshift", "sshKeys: [ops]", "sshKeys: ops", "sshKeys: must be a list"},
		{"openshift", "name: powervs,", "name: aws,", "metadata.name: is also the name of a different object at in.yaml:"},
		{"openshift", "{matchLabels: {pool: gcp}}", "{matchLabels: {pool: other}}", "would reject spec.template.metadata.labels of the converted MachineSet"},
		{"policies", "selector: {}", "selector: {pool: workers}", "lab/all: spec.selector.pool: is no part of a selector"},
		{"policies", "kind: MachineAutoscaler", "", "kind: is missing"},
		{"controlplane-vsphere", "- name: left", "- name: right", "vsphere[0].name: the failure domain is missing from the input"},
		{"adopt-openshift", "providerID: aws:///eu-west-1a/i-01", "", "workers-k2x9p: spec.providerID: is missing"},
		{"adopt-openshift", "i-02", "i-01", "spec.providerID: is also that of the Machine openshift-machine-api/workers-k2x9p"},
		{"adopt-openshift", "  replicas: 1\n", "  replicas: 0\n", "spec.replicas: is 0, but the input has 1"},
		{"adopt-openshift", "  replicas: 1\n", "  replicas: 2\n", "spec.replicas: is 2, but the input has 1"},
		{"adopt-openshift", "  labels: {machine.openshift.io/cluster-api-machineset: workers}\n", "", "none of the pool's Machines is in the input"},
		{"adopt-openshift", "generateName: workers-", "deletionTimestamp: 2026-01-01T00:00:00Z", "the object is being deleted"},
		{"adopt-openshift", "phase: Running", "phase: Failed", "status.phase: the Machine has failed"},
		{"openshift", "osType: Linux", "osType: Windows", "osDisk.osType: Remuda lacks this system"},
		{"clusterapi", "osType: Linux", "osType: Windows", "(AzureMachineTemplate fleet/azure).spec.template.spec.osDisk.osType: Remuda lacks this system"},
		{"clusterapi", "kind: AWSMachineTemplate, name: aws", "kind: GCPMachineTemplate, name: aws", "Remuda has no provider for GCPMachineTemplate"},
		{"clusterapi", "kind: AWSMachineTemplate, name: aws", "kind: AWSMachineTemplate, name: lost", "is missing from the input: add the AWSMachineTemplate lost"},
		{"clusterapi", "instanceType: m6i.large", "instanceType: ${TYPE:=m6i.large}", "contains the placeholder ${TYPE:=m6i.large}"},
		{"adopt-karpenter", "al2023@", "windows2022@", "alias: Remuda lacks this system on every provider"},
		{"adopt-karpenter", "al2023@", "bottlerocket@", "it has no profile for bottlerocket"},
		{"adopt-karpenter", "kubernetes.io/arch: amd64", "kubernetes.io/arch: arm64", "a pool has one architecture"},
		{"adopt-kubermatic", "hcloud://4711", "kubermatic://hetzner/1", "spec.providerID: is Kubermatic's own"},
	} {
		text, options := sample(t, test.sample), optionsFor(test.sample)
		if !strings.Contains(text, test.old) {
			t.Fatalf("%s lacks %q", test.sample, test.old)
		}
		result := run(strings.Replace(text, test.old, test.new, 1), options)
		said := printAdvice(result)
		if !slices.ContainsFunc(result.Messages, func(m Message) bool {
			return m.Severity == Error && m.File == "in.yaml" && strings.Contains(m.String(), test.want)
		}) {
			t.Errorf("with %q, want an error with %q, got:\n%s", test.new, test.want, said)
		}
		if strings.Contains(said+printObjects(t, result), "s3cret") {
			t.Errorf("with %q, a secret is printed:\n%s", test.new, said)
		}
		if whole := len(run(text, options).Objects); len(result.Objects) >= whole || (options.Adopt && len(result.Objects)+len(result.Steps) > 0) {
			t.Errorf("with %q, there are still %d of %d objects, and %d steps", test.new, len(result.Objects), whole, len(result.Steps))
		}
	}
}

func TestAccountsAreSharedOnlyWithTheSameCredential(t *testing.T) {
	pool, _, _ := strings.Cut(sample(t, "adopt-kubermatic"), "---\n")
	renamed := func(name, token string) string {
		return "---\n" + strings.NewReplacer("name: nodes", "name: "+name, "s3cret-hetzner", token).Replace(pool)
	}
	accountsOf := func(result *Result) (printed int, used []string) {
		for _, object := range result.Objects {
			if deployment, ok := object.(*v1beta1.MachineDeployment); ok {
				used = append(used, deployment.Spec.Template.Spec.Account)
			} else {
				printed++
			}
		}
		return printed, used
	}
	three := renamed("a", "one") + renamed("b", "two") + renamed("c", "one")
	if printed, used := accountsOf(run(three, Options{})); printed != 2 || len(used) != 3 || used[0] == used[1] || used[0] != used[2] {
		t.Errorf("%d accounts are printed, and the pools use %v", printed, used)
	}
	var apart []string
	for _, result := range []*Result{
		run(renamed("a", "one"), Options{}), run(renamed("b", "two"), Options{}),
		run(renamed("a", "one"), Options{Namespace: "team-a"}), run(renamed("a", "one"), Options{Namespace: "team-b"}),
	} {
		if _, used := accountsOf(result); result.Failed() {
			t.Error(printAdvice(result))
		} else if slices.Contains(apart, used[0]) {
			t.Errorf("two conversions print different accounts as %s", used[0])
		} else {
			apart = append(apart, used[0])
		}
	}
	if !run(three, Options{Account: "mine"}).Failed() {
		t.Error("one given account serves two credentials")
	}
	result := run(renamed("a", `""`)+renamed("b", `""`), Options{Account: "mine"})
	if printed, used := accountsOf(result); result.Failed() || printed != 0 || !slices.Equal(used, []string{"mine", "mine"}) {
		t.Errorf("with --account, %d accounts are printed, and the pools use %v:\n%s", printed, used, printAdvice(result))
	}
}

func TestTheOldControlPlaneSetsWebhookIsRemovedBeforeItsFinalizer(t *testing.T) {
	set := &object{converter: &converter{}, groupKind: groupKind{openShiftGroup, "ControlPlaneMachineSet"}, name: "cluster", root: field{node: &node{}}}
	steps := strings.Join(handOver([]*object{set}), "\n")
	if webhook := strings.Index(steps, "validatingwebhookconfiguration controlplanemachineset"); webhook < 0 || webhook > strings.Index(steps, "patch controlplanemachinesets") {
		t.Error(steps)
	}
}

func TestOverlappingSelectorsDoNotTradeMachines(t *testing.T) {
	nodes := sample(t, "adopt-kubermatic")
	twin := strings.NewReplacer("name: nodes", "name: twins", "4711", "4712").Replace(nodes)
	result := run(nodes+"---\n"+twin, Options{Adopt: true})
	var labelled []string
	for _, object := range result.Objects {
		if m, ok := object.(*v1beta1.Machine); ok {
			labelled = append(labelled, m.Name+" in "+m.Labels[v1beta1.DeploymentLabel])
		}
	}
	if want := []string{"nodes-5d8f-q7w4z in nodes", "twins-5d8f-q7w4z in twins"}; !slices.Equal(labelled, want) {
		t.Errorf("got %v, want %v:\n%s", labelled, want, printAdvice(result))
	}

	workers := sample(t, "adopt-openshift")
	set, _, _ := strings.Cut(workers, "---\n")
	said := printAdvice(run(workers+"---\n"+strings.Replace(set, "name: workers", "name: twins", 1), Options{Adopt: true}))
	if !strings.Contains(said, "either might take the Machine") {
		t.Errorf("two sets select one Machine, unremarked:\n%s", said)
	}
}

func TestANamespaceTakesAllButTheControlPlane(t *testing.T) {
	var got []string
	for _, object := range run(sample(t, "adopt-openshift"), Options{Adopt: true, Namespace: "team"}).Objects {
		if account, ok := object.(*v1beta1.CloudAccount); ok {
			got = append(got, "an account for "+metav1.FormatLabelSelector(account.Spec.AllowedNamespaces))
		} else {
			got = append(got, object.GetNamespace()+"/"+object.GetName())
		}
	}
	if want := []string{
		"an account for kubernetes.io/metadata.name in (team)", "an account for <none>", "team/workers-k2x9p", "remuda-system/master-0", "team/workers", "team/workers",
	}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func FuzzConvert(f *testing.F) {
	for _, name := range sampleNames(f) {
		text := sample(f, name)
		if len(text) < 4000 {
			f.Add([]byte(text), optionsFor(name).Adopt)
			continue
		}
		for document := range strings.SplitSeq(text, "---\n") {
			f.Add([]byte(document), false)
		}
	}
	f.Add([]byte(`{"kind": "List", "items": [{"apiVersion": "autoscaling.openshift.io/v1", "kind": "ClusterAutoscaler", "metadata": {"name": "default"}}]}`), false)
	f.Fuzz(func(t *testing.T, data []byte, adopt bool) {
		defer testenv.Watchdog()()
		result := Convert([]File{{Name: "in", Data: bytes.Clone(data)}}, Options{Adopt: adopt})
		if printObjects(t, result) == "" && !result.Failed() {
			t.Error("there is neither an object nor an error")
		}
	})
}
