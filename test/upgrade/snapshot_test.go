package upgrade

import (
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/remuda-io/remuda/internal/installation"
	"github.com/remuda-io/remuda/internal/sandbox"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

// snapshot holds all that a release has stored: its objects, the installation's ConfigMap, the marks on Nodes, and
// the instances with their tags. It maps "Kind/name", and then the path of a field, to its value.
// Objects are read without this build's types, which would hide a field that they lack.
type snapshot map[string]map[string]string

func (s snapshot) add(kind, name string, object any) error {
	text, err := json.Marshal(object)
	if err != nil {
		return err
	}
	var tree any
	if err := json.Unmarshal(text, &tree); err != nil {
		return err
	}
	s[kind+"/"+name] = map[string]string{}
	flatten(s[kind+"/"+name], "", tree)
	return nil
}

func flatten(fields map[string]string, path string, value any) {
	switch value := value.(type) {
	case map[string]any:
		// An empty selector means "all", and an absent one does not.
		fields[path] = "{}"
		for key, member := range value {
			flatten(fields, path+"."+key, member)
		}
	case []any:
		if strings.HasSuffix(path, ".conditions") {
			for _, condition := range value {
				flatten(fields, fmt.Sprintf("%s[%s]", path, condition.(map[string]any)["type"]), condition)
			}
			return
		}
		fields[path] = fmt.Sprintf("%d items", len(value))
		for i, item := range value {
			flatten(fields, fmt.Sprintf("%s[%d]", path, i), item)
		}
	case nil:
	case string:
		// The old release respells a duration, and this build keeps it as it is written.
		if length, err := time.ParseDuration(value); err == nil {
			value = length.String()
		}
		fields[path] = strconv.Quote(value)
	default:
		fields[path] = fmt.Sprintf("%#v", value)
	}
}

func (s snapshot) count(kind string) (count int) {
	for name := range s {
		if strings.HasPrefix(name, kind+"/") {
			count++
		}
	}
	return count
}

// within returns the fields that an earlier snapshot has too.
func (s snapshot) within(earlier snapshot) snapshot {
	kept := snapshot{}
	for name, fields := range s {
		kept[name] = maps.Clone(fields)
		maps.DeleteFunc(kept[name], func(path, _ string) bool { return earlier[name][path] == "" })
	}
	return kept
}

// kinds returns the kinds that the running API server stores, by their resources.
func (c cluster) kinds() map[string]string {
	c.T.Helper()
	served, err := c.Kube.Discovery().ServerResourcesForGroupVersion(v1beta1.SchemeGroupVersion.String())
	c.Must(err)
	kinds := map[string]string{}
	for _, resource := range served.APIResources {
		if !strings.Contains(resource.Name, "/") {
			kinds[resource.Name] = resource.Kind
		}
	}
	return kinds
}

func (c cluster) snapshot() snapshot {
	c.T.Helper()
	s := snapshot{}
	for resource, kind := range c.oldKinds {
		list, err := c.Dynamic.Resource(v1beta1.SchemeGroupVersion.WithResource(resource)).List(c.Ctx, metav1.ListOptions{})
		c.Must(err)
		for _, object := range list.Items {
			// Each release shows its own built-in profiles, which extend themselves.
			if extends, _, _ := unstructured.NestedString(object.Object, "spec", "extends"); extends != object.GetName() {
				c.Must(s.add(kind, object.GetName(), object.Object))
			}
		}
	}
	nodes, err := c.Kube.CoreV1().Nodes().List(c.Ctx, metav1.ListOptions{})
	c.Must(err)
	for _, node := range nodes.Items {
		node.ManagedFields = nil
		c.Must(s.add("Node", node.Name, map[string]any{"metadata": node.ObjectMeta, "spec": node.Spec}))
	}
	instances, err := c.Sandbox.Simulated(sandbox.Simulated).Instances(c.Ctx)
	c.Must(err)
	for _, instance := range instances {
		c.Must(s.add("Instance", instance.ID, instance))
	}
	for name, vm := range c.VMs() {
		c.Must(s.add("VM", name, vm))
	}
	state, err := c.Kube.CoreV1().ConfigMaps(v1beta1.SystemNamespace).Get(c.Ctx, installation.ConfigMapName, metav1.GetOptions{})
	c.Must(err)
	// These move with every write and every start.
	delete(state.Data, "mark")
	delete(state.Data, "store")
	c.Must(s.add("ConfigMap", state.Name, state.Data))
	return s
}

// These match "Kind/name.path", and say what may change in spite of a whole upgrade.
var (
	// byAnyWrite includes writes to the cluster's own objects, which go on throughout.
	byAnyWrite = []string{`\.metadata\.resourceVersion$`}
	// byControllers is what they report in their own words, or work out anew.
	byControllers = append([]string{
		`\.metadata\.managedFields`,
		`\.conditions\[\w+\]\.(reason|message|lastTransitionTime)$`,
		// It moves to the hash's next version. A wrong value would show as drift.
		`\.status\.profileHash$`,
		`^FleetConfig/default\.status\.version$`,
		`^Machine(Set|Deployment)/[^.]+\.status\.(exhausted|lastProgressAt|shape)`,
	}, byAnyWrite...)
	// byEdits is what remains of an edit that has been undone, or of a change of release: only the old one counts a
	// drifted Machine as updated, and keeps claims in an IPPool's status.
	byEdits = append([]string{
		`\.(generation|observedGeneration)$`, `^MachineDeployment/drifted\.status\.updatedReplicas$`, `^IPPool/[^.]+\.status\.claims`,
	}, byControllers...)
	// byARestore is what a new etcd gives out itself.
	byARestore = append([]string{
		`\.storeID$`,
	}, byEdits...)
)

const driftReason = ".status.conditions[Drifted].reason"

// differences lists the objects that have come or gone, the fields that have lost their values, and the Machines
// that have newly drifted. Any other field may be added.
func differences(before, after snapshot, mayChange []string) (found []string) {
	excused := regexp.MustCompile(strings.Join(mayChange, "|"))
	for name, fields := range after {
		if before[name] == nil {
			found = append(found, name+" is new")
		} else if fields[driftReason] != before[name][driftReason] {
			found = append(found, fmt.Sprintf("%s has drifted in [%s], and had in [%s]", name, fields[driftReason], before[name][driftReason]))
		}
	}
	for name, fields := range before {
		if after[name] == nil {
			found = append(found, name+" is gone")
			continue
		}
		for path, was := range fields {
			if now := after[name][path]; now != was && !excused.MatchString(name+path) {
				found = append(found, fmt.Sprintf("%s%s was [%s], and is [%s]", name, path, was, now))
			}
		}
	}
	slices.Sort(found)
	return found
}

func TestDifferences(t *testing.T) {
	const stored = `{"metadata": {"resourceVersion": "1"}, "spec": {"size": "small", "allowed": {}, "zones": ["a"]}, "status": {"conditions": [{"type": "Ready", "status": "True"}]}}`
	of := func(name, text string) snapshot {
		s := snapshot{}
		if err := s.add("Machine", name, json.RawMessage(text)); err != nil {
			t.Fatal(err)
		}
		return s
	}
	for name, c := range map[string]struct{ old, new, want string }{
		"another version":   {`"1"`, `"2"`, ""},
		"an added default":  {`"size"`, `"image": "default", "size"`, ""},
		"a new condition":   {`[{`, `[{"type": "Usable", "status": "True"}, {`, ""},
		"a changed value":   {`small`, `large`, `.spec.size was ["small"], and is ["large"]`},
		"a lost field":      {`"size": "small",`, ``, `.spec.size was ["small"], and is []`},
		"a lost empty one":  {`"allowed": {},`, ``, `.spec.allowed was [{}]`},
		"a longer list":     {`["a"]`, `["a", "b"]`, `.spec.zones was [1 items]`},
		"a false condition": {`True`, `False`, `.status.conditions[Ready].status`},
		"drift":             {`[{`, `[{"type": "Drifted", "reason": "Class"}, {`, `has drifted in ["Class"]`},
	} {
		got := strings.Join(differences(of("a", stored), of("a", strings.Replace(stored, c.old, c.new, 1)), byControllers), "\n")
		if (got == "") != (c.want == "") || !strings.Contains(got, c.want) {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
	if got, want := differences(of("a", stored), of("b", stored), byControllers), []string{"Machine/a is gone", "Machine/b is new"}; !slices.Equal(got, want) {
		t.Errorf("a replacement: got %q, want %q", got, want)
	}
}
