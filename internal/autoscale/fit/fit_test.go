package fit

import (
	"flag"
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/cache"
	"pgregory.net/rapid"
	"sigs.k8s.io/yaml"
)

func TestMain(m *testing.M) {
	_, _ = flag.Set("rapid.seed", "1"), flag.Set("rapid.nofailfile", "true") // defaults, since the command line is parsed later
	m.Run()
}

type fataler interface{ Fatalf(string, ...any) }

func decode[T any](t fataler, text string) *T {
	object := new(T)
	if err := yaml.UnmarshalStrict([]byte(text), object); err != nil {
		t.Fatalf("%s: %v", text, err)
	}
	return object
}

// pod takes the inside of a spec, in YAML's flow style.
func pod(t fataler, app, spec string) *corev1.Pod {
	namespace, app, qualified := strings.Cut(app, "/")
	if !qualified {
		namespace, app = "team", namespace
	}
	return decode[corev1.Pod](t, fmt.Sprintf("{metadata: {name: p, namespace: %s, labels: {app: %s}}, spec: {%s}}", namespace, app, spec))
}

func node(name, zone string) *corev1.Node {
	object := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{"host": name}}}
	if zone != "" {
		object.Labels["zone"], object.Labels[corev1.LabelTopologyZone] = zone, zone
	}
	object.Status.Allocatable = corev1.ResourceList{"cpu": resource.MustParse("4"), "memory": resource.MustParse("8Gi"), "pods": resource.MustParse("3")}
	return object
}

func objects(t fataler) Objects {
	claim := func(spec string) *corev1.PersistentVolumeClaim {
		return decode[corev1.PersistentVolumeClaim](t, "spec: {"+spec+"}")
	}
	return Objects{
		Namespaces: map[string]*corev1.Namespace{"team": {}, "other": decode[corev1.Namespace](t, "metadata: {labels: {tier: gold}}")},
		Claims: map[cache.ObjectName]*corev1.PersistentVolumeClaim{
			{Namespace: "team", Name: "in-b"}:      claim("volumeName: in-b"),
			{Namespace: "team", Name: "labelled"}:  claim("volumeName: labelled"),
			{Namespace: "team", Name: "p-scratch"}: claim("storageClassName: only-a"),
			{Namespace: "team", Name: "unbound"}:   claim(""),
			{Namespace: "team", Name: "local"}:     claim("storageClassName: local"),
		},
		Volumes: map[string]*corev1.PersistentVolume{
			"in-b":     decode[corev1.PersistentVolume](t, "spec: {nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: zone, operator: In, values: [b]}]}]}}}"),
			"labelled": decode[corev1.PersistentVolume](t, "metadata: {labels: {failure-domain.beta.kubernetes.io/zone: b__c}}"),
		},
		StorageClasses: map[string]*storagev1.StorageClass{
			"only-a": decode[storagev1.StorageClass](t, "{volumeBindingMode: WaitForFirstConsumer, allowedTopologies: [{matchLabelExpressions: [{key: zone, values: [a]}]}]}"),
			"local":  decode[storagev1.StorageClass](t, "{volumeBindingMode: WaitForFirstConsumer, provisioner: kubernetes.io/no-provisioner}"),
		},
	}
}

func cpu(amount string) string { return "{resources: {requests: {cpu: " + amount + "}}}" }

func affinity(kind, app, key, more string) string {
	return fmt.Sprintf("affinity: {%s: {requiredDuringSchedulingIgnoredDuringExecution: [{labelSelector: {matchLabels: {app: %s}}, topologyKey: %s, %s}]}}", kind, app, key, more)
}

func spreadOver(key, more string) string {
	return "topologySpreadConstraints: [{maxSkew: 1, topologyKey: " + key + ", whenUnsatisfiable: DoNotSchedule, labelSelector: {matchLabels: {app: web}}, " + more + "}]"
}

func claiming(name string) string {
	return "volumes: [{name: v, persistentVolumeClaim: {claimName: " + name + "}}]"
}

func TestWhereAPodFits(t *testing.T) {
	const everywhere = "a1 a2 b1 bare"
	port := func(more string) string { return "containers: [{ports: [{hostPort: 80, " + more + "}]}]" }
	// A pod of the app "running" is on a1. The node "tainted" is in zone b, and "bare" has no zone.
	for name, test := range map[string]struct{ running, runningSpec, spec, want string }{
		"requests add up":                       {"db", "containers: [" + cpu("2") + "]", "containers: [" + cpu("1") + "," + cpu("1100m") + "]", "a2 b1 bare"},
		"an exact fit":                          {"db", "containers: [" + cpu("2") + "]", "containers: [" + cpu("2") + "]", everywhere},
		"an init container counts alone":        {"db", "containers: [" + cpu("1") + "]", "initContainers: [" + cpu("4") + "], containers: [" + cpu("1") + "]", "a2 b1 bare"},
		"a sidecar counts on top":               {"db", "", "initContainers: [{restartPolicy: Always, resources: {requests: {cpu: 3}}}], containers: [" + cpu("2") + "]", ""},
		"overhead counts":                       {"db", "", "overhead: {cpu: 1m}, containers: [" + cpu("4") + "]", ""},
		"an extended resource":                  {"db", "", "containers: [{resources: {requests: {nvidia.com/gpu: 1}}}]", ""},
		"no request fits an overcommitted node": {"db", "containers: [" + cpu("5") + "]", "", everywhere},
		"a node selector":                       {"db", "", "nodeSelector: {zone: a}", "a1 a2"},
		"a toleration":                          {"db", "", "nodeSelector: {zone: b}, tolerations: [{key: special, operator: Exists}]", "b1 tainted"},
		"a host port":                           {"db", port("hostIP: 10.0.0.1"), port("protocol: TCP"), "a2 b1 bare"},
		"a host port of another protocol":       {"db", port(""), port("protocol: UDP"), everywhere},
		"a host port on another address":        {"db", port("hostIP: 10.0.0.1"), port("hostIP: 10.0.0.2"), everywhere},
		"affinity":                              {"db", "", affinity("podAffinity", "db", "zone", ""), "a1 a2"},
		"affinity to nobody":                    {"db", "", affinity("podAffinity", "cache", "zone", ""), ""},
		"affinity of the first of its kind":     {"db", "", affinity("podAffinity", "web", "zone", ""), "a1 a2 b1"},
		"affinity of the second of its kind":    {"web", "", affinity("podAffinity", "web", "host", ""), "a1"},
		"anti-affinity":                         {"db", "", affinity("podAntiAffinity", "db", "zone", ""), "b1 bare"},
		"the running pod's anti-affinity":       {"db", affinity("podAntiAffinity", "web", "host", ""), "", "a2 b1 bare"},
		"anti-affinity stays in its namespace":  {"other/db", "", affinity("podAntiAffinity", "db", "zone", ""), everywhere},
		"anti-affinity by namespace selector":   {"other/db", "", affinity("podAntiAffinity", "db", "zone", "namespaceSelector: {matchLabels: {tier: gold}}"), "b1 bare"},
		"spread":                                {"web", "", spreadOver("zone", ""), "b1"},
		"spread ignores other namespaces":       {"other/web", "", spreadOver("zone", ""), "a1 a2 b1"},
		"spread over the selected nodes only":   {"web", "", "nodeSelector: {zone: a}, " + spreadOver("zone", ""), "a1 a2"},
		"spread that ignores the selector":      {"web", "", "nodeSelector: {zone: a}, " + spreadOver("zone", "nodeAffinityPolicy: Ignore"), ""},
		"spread over too few domains":           {"web", "", "nodeSelector: {zone: a}, " + spreadOver("zone", "minDomains: 2"), ""},
		"a bound volume":                        {"db", "", claiming("in-b"), "b1"},
		"a volume with zone labels":             {"db", "", claiming("labelled"), "b1 bare"},
		"a volume yet to be created":            {"db", "", "volumes: [{name: scratch, ephemeral: {}}]", "a1 a2"},
	} {
		t.Run(name, func(t *testing.T) {
			cluster := NewCluster(objects(t))
			tainted := node("tainted", "b")
			tainted.Spec.Taints = []corev1.Taint{{Key: "special", Effect: corev1.TaintEffectNoSchedule}}
			for _, object := range []*corev1.Node{node("a1", "a"), node("a2", "a"), node("b1", "b"), node("bare", ""), tainted} {
				cluster.AddNode(object)
			}
			cluster.Bind(cluster.NewPod(pod(t, test.running, test.runningSpec)), cluster.nodes[0])

			var got []string
			pending := cluster.NewPod(pod(t, "web", test.spec))
			for _, node := range cluster.nodes {
				if cluster.Check(pending, node).Rule == "" {
					got = append(got, node.Name)
				}
			}
			if strings.Join(got, " ") != test.want {
				t.Errorf("fits %q, want %q", got, test.want)
			}
		})
	}
}

func TestWhatIsNotModelledIsNamed(t *testing.T) {
	for spec, want := range map[string]string{
		"schedulerName: volcano":           "",
		"resourceClaims: [{name: gpu}]":    "resource claims",
		"volumes: [{name: d, iscsi: {}}]":  "names a disk directly",
		claiming("missing"):                `claim "missing" does not exist`,
		claiming("unbound"):                "is not bound yet",
		claiming("local"):                  "created in advance",
		"schedulerName: default-scheduler": "",
	} {
		cluster := NewCluster(objects(t))
		if got := cluster.ClassOf(cluster.NewPod(pod(t, "web", spec))).Unmodelled; !strings.Contains(got, want) || (want == "") != (got == "") {
			t.Errorf("%s: got %q, want %q", spec, got, want)
		}
	}
}

// Counters and skip marks are kept up step by step. After any history they must answer as a cluster
// does that is built afresh from the result.
func TestAnyHistoryAnswersLikeAFreshCluster(t *testing.T) {
	var kinds []*corev1.Pod
	for _, spec := range []string{
		"", "containers: [" + cpu("3") + "]", "containers: [{ports: [{hostPort: 80}]}]", spreadOver("zone", ""), spreadOver("host", "minDomains: 3"),
		affinity("podAffinity", "db", "zone", ""), affinity("podAntiAffinity", "web", "zone", ""), affinity("podAntiAffinity", "db", "host", ""),
	} {
		kinds = append(kinds, pod(t, "web", spec), pod(t, "db", spec))
	}
	firstFitAfresh := func(from *Cluster, pending *corev1.Pod) string {
		fresh := NewCluster(Objects{})
		for _, node := range from.nodes {
			copied := fresh.AddNode(node.Node)
			copied.drained = node.drained
			for _, p := range node.Pods {
				fresh.Bind(fresh.NewPod(p.Pod), copied)
			}
		}
		for _, node := range fresh.nodes {
			if node.Open() && fresh.Check(fresh.NewPod(pending), node).Rule == "" {
				return node.Name
			}
		}
		return ""
	}

	rapid.Check(t, func(t *rapid.T) {
		cluster, created := NewCluster(Objects{}), 0
		var steps func(depth int)
		steps = func(depth int) {
			for range rapid.IntRange(1, 30>>depth).Draw(t, "steps") {
				switch step := rapid.IntRange(0, 9).Draw(t, "step"); {
				case step < 2 || len(cluster.nodes) == 0:
					created++
					cluster.AddNode(node(fmt.Sprint("n", created), rapid.SampledFrom([]string{"a", "b", "c", ""}).Draw(t, "zone")))
				case step == 2:
					if node := cluster.nodes[rapid.IntRange(0, len(cluster.nodes)-1).Draw(t, "node")]; !node.drained {
						cluster.Drain(node)
					}
				case step == 3 && depth < 2:
					cluster.Try(func() bool { steps(depth + 1); return rapid.Bool().Draw(t, "keep") })
				default:
					pending := kinds[rapid.IntRange(0, len(kinds)-1).Draw(t, "kind")]
					want, got := firstFitAfresh(cluster, pending), ""
					if node := cluster.Place(cluster.NewPod(pending)); node != nil {
						got = node.Name
					}
					if got != want {
						t.Fatalf("placed on %q, but a fresh cluster says %q", got, want)
					}
				}
			}
		}
		steps(0)
	})
}

func TestAPodInMidResizeCountsWhatItStillHas(t *testing.T) {
	c := NewCluster(Objects{})
	for status, want := range map[string]int64{
		"": 1000,
		"containerStatuses: [{name: app, allocatedResources: {cpu: 1000m}, resources: {requests: {cpu: 1}}}]": 1000,
		"containerStatuses: [{name: app, allocatedResources: {cpu: 3}}]":                                      3000,
		"containerStatuses: [{name: app, allocatedResources: {cpu: 1}, resources: {requests: {cpu: 2}}}]":     2000,
		"containerStatuses: [{name: app, resources: {requests: {cpu: 500m}}}]":                                1000,
	} {
		object := decode[corev1.Pod](t, "{spec: {containers: [{name: app, resources: {requests: {cpu: 1}}}]}, status: {"+status+"}}")
		if got := c.NewPod(object).Requests.MilliCPU; got != want {
			t.Errorf("with the status {%s} it counts %dm, want %dm", status, got, want)
		}
	}
}
