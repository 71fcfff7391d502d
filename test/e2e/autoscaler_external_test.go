package e2e

import (
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/discovery/cached/memory"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/restmapper"
	"k8s.io/client-go/scale"
	"k8s.io/client-go/util/retry"
	externalmetrics "k8s.io/metrics/pkg/apis/external_metrics/v1beta1"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

const autoscalingExamples = "../../artifacts/examples/autoscaling/"

func TestHPAScalesADeployment(t *testing.T) {
	s := newScaling(t)
	var queued atomic.Int64
	s.serveExternalMetric("queued_builds", func(string, labels.Set) ([]float64, error) { return []float64{float64(queued.Load())}, nil })
	s.apply("MachineDeployment", "builders", simulatedTemplate("simulated", "", ""))
	queued.Store(30)
	s.Kubectl("apply", "-f", autoscalingExamples+"hpa.yaml")
	s.Kubectl("patch", "hpa", "builders", "-p", `{"spec":{"behavior":{"scaleDown":{"stabilizationWindowSeconds":0}}}}`)
	s.WaitRunning(3)
	queued.Store(5)
	s.WaitRunning(1)
}

// serveExternalMetric registers a server of the external metrics API, with one metric.
func (s scaling) serveExternalMetric(name string, read func(namespace string, selector labels.Set) ([]float64, error)) {
	group := externalmetrics.SchemeGroupVersion.String()
	routes := http.NewServeMux()
	answer := func(path string, body func(*http.Request) (any, error)) {
		routes.HandleFunc("GET /apis/"+group+path, func(w http.ResponseWriter, request *http.Request) {
			content, err := body(request)
			if err != nil {
				http.Error(w, err.Error(), http.StatusInternalServerError)
				return
			}
			w.Header().Set("Content-Type", "application/json")
			_ = json.NewEncoder(w).Encode(content)
		})
	}
	answer("", func(*http.Request) (any, error) {
		return metav1.APIResourceList{
			TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "APIResourceList"}, GroupVersion: group,
			APIResources: []metav1.APIResource{{Name: name, Namespaced: true, Kind: "ExternalMetricValueList", Verbs: []string{"get"}}},
		}, nil
	})
	answer("/namespaces/{namespace}/"+name, func(request *http.Request) (any, error) {
		selector, err := labels.ConvertSelectorToLabelsMap(request.FormValue("labelSelector"))
		if err != nil {
			return nil, err
		}
		values, err := read(request.PathValue("namespace"), selector)
		list := externalmetrics.ExternalMetricValueList{TypeMeta: metav1.TypeMeta{APIVersion: group, Kind: "ExternalMetricValueList"}}
		for _, value := range values {
			list.Items = append(list.Items, externalmetrics.ExternalMetricValue{
				MetricName: name, Timestamp: metav1.Now(), Value: *resource.NewMilliQuantity(int64(value*1000), resource.DecimalSI),
			})
		}
		return list, err
	})
	server := httptest.NewTLSServer(routes)
	s.T.Cleanup(server.Close)

	s.Apply(fmt.Sprintf(`
{apiVersion: v1, kind: Service, metadata: {name: metrics}, spec: {type: ExternalName, externalName: localhost}}
---
apiVersion: apiregistration.k8s.io/v1
kind: APIService
metadata: {name: v1beta1.external.metrics.k8s.io}
spec:
  group: external.metrics.k8s.io
  version: v1beta1
  groupPriorityMinimum: 100
  versionPriority: 100
  insecureSkipTLSVerify: true
  service: {namespace: %s, name: metrics, port: %d}
`, s.Namespace, server.Listener.Addr().(*net.TCPAddr).Port))
	s.T.Cleanup(func() { s.Kubectl("delete", "apiservice", "v1beta1.external.metrics.k8s.io") })
	s.Kubectl("wait", "--for=condition=Available", "--timeout=2m", "apiservice/v1beta1.external.metrics.k8s.io")
}

// TestUpstreamAutoscalersRequests makes the requests of the upstream clusterapi provider, with the
// same sorts of client, and under the example's role.
func TestUpstreamAutoscalersRequests(t *testing.T) {
	s := newScaling(t)
	s.Kubectl("apply", "-f", autoscalingExamples+"external.yaml")
	t.Cleanup(func() { s.Kubectl("delete", "--ignore-not-found", "-f", autoscalingExamples+"external.yaml") })
	config := rest.CopyConfig(s.Config)
	config.Impersonate.UserName = "system:serviceaccount:kube-system:cluster-autoscaler"

	served, err := s.Kube.Discovery().ServerResourcesForGroupVersion(v1beta1.SchemeGroupVersion.String())
	s.Must(err)
	for name, kind := range map[string]string{
		"machines": "Machine", "machinesets": "MachineSet", "machinedeployments": "MachineDeployment", "machinesets/scale": "Scale", "machinedeployments/scale": "Scale",
	} {
		if !slices.ContainsFunc(served.APIResources, func(r metav1.APIResource) bool { return r.Name == name && r.Kind == kind && r.Namespaced }) {
			t.Errorf("discovery has no namespaced %s of kind %s", name, kind)
		}
	}
	scales, err := scale.NewForConfig(rest.CopyConfig(config), restmapper.NewDeferredDiscoveryRESTMapper(memory.NewMemCacheClient(s.Kube.Discovery())),
		dynamic.LegacyAPIPathResolverFunc, scale.NewDiscoveryScaleKindResolver(s.Kube.Discovery()))
	s.Must(err)
	for _, kind := range []string{"MachineSet", "MachineDeployment"} {
		s.parallel(kind, func(s scaling) { upstreamScales(upstream{s, dynamic.NewForConfigOrDie(config), scales}, kind) })
	}
	s.parallel("malformed bounds are rejected", func(s scaling) {
		s.CreateSet("pool", 0, s.SimulatedSpec())
		if _, err := s.TryKubectl("", "annotate", "machineset", "pool", v1beta1.MaxSizeAnnotation+"=many"); err == nil || !strings.Contains(err.Error(), "whole number") {
			s.T.Errorf("got %v", err)
		}
	})
}

type upstream struct {
	scaling
	client dynamic.Interface
	scales scale.ScalesGetter
}

func (u upstream) resource(kind string) dynamic.ResourceInterface {
	return u.client.Resource(v1beta1.SchemeGroupVersion.WithResource(strings.ToLower(kind) + "s")).Namespace(u.Namespace)
}

func (u upstream) get(kind, name string) *unstructured.Unstructured {
	u.T.Helper()
	object, err := u.resource(kind).Get(u.Ctx, name, metav1.GetOptions{})
	u.Must(err)
	return object
}

func (u upstream) changeSize(kind string, change int32) {
	u.T.Helper()
	pools := v1beta1.SchemeGroupVersion.WithResource(strings.ToLower(kind) + "s")
	current, err := u.scales.Scales(u.Namespace).Get(u.Ctx, pools.GroupResource(), "pool", metav1.GetOptions{})
	u.Must(err)
	_, err = u.scales.Scales(u.Namespace).Patch(u.Ctx, pools, "pool", types.MergePatchType,
		fmt.Appendf(nil, `{"spec":{"replicas":%d}}`, current.Spec.Replicas+change), metav1.PatchOptions{})
	u.Must(err)
}

func upstreamScales(u upstream, kind string) {
	text := func(object *unstructured.Unstructured, path ...string) string {
		value, _, _ := unstructured.NestedString(object.Object, path...)
		return value
	}
	u.pool(kind, "pool", simulatedTemplate("simulated", "size: gpu, zone: a", "node: {labels: {pool: train}, taints: [{key: gpu, value: only, effect: NoSchedule}]}"), "maxReplicas: 4")
	u.createPods(1, u.template("web", "1", "tolerations: [{operator: Exists}], nodeSelector: {never: matches}"))

	// It finds a group at zero replicas by its annotations alone.
	var pool *unstructured.Unstructured
	u.Eventually("the group's annotations", func() error {
		pool = u.get(kind, "pool")
		found := pool.GetAnnotations()
		got := []string{found[v1beta1.MinSizeAnnotation], found[v1beta1.MaxSizeAnnotation]}
		for _, key := range []string{"cpu", "memory", "maxPods", "gpu-count", "gpu-type", "taints"} {
			got = append(got, found[v1beta1.CapacityAnnotationPrefix+key])
		}
		return scalingWant(strings.Join(got, " "), "0 4 7600m 32268Mi 110 1 nvidia.com/gpu gpu=only:NoSchedule")
	})
	promised, err := labels.ConvertSelectorToLabelsMap(pool.GetAnnotations()[v1beta1.CapacityAnnotationPrefix+"labels"])
	u.Must(err)
	if replicas, found, _ := unstructured.NestedInt64(pool.Object, "spec", "replicas"); !found || replicas != 0 || promised["pool"] != "train" {
		u.T.Fatalf("the group is %v", pool.Object)
	}

	u.changeSize(kind, 3)
	u.WaitRunning(3)
	selector, _, err := unstructured.NestedStringMap(pool.Object, "spec", "selector", "matchLabels")
	u.Must(err)
	members, err := u.resource("Machine").List(u.Ctx, metav1.ListOptions{LabelSelector: labels.Set(selector).String()})
	u.Must(err)
	u.Must(scalingWant(len(members.Items), 3))

	// It walks from a Node to its group.
	chosen := &members.Items[1]
	node, err := u.Kube.CoreV1().Nodes().Get(u.Ctx, text(chosen, "status", "nodeRef", "name"), metav1.GetOptions{})
	u.Must(err)
	u.Must(scalingWant(node.Spec.ProviderID, text(chosen, "spec", "providerID")))
	u.Must(scalingWant(node.Annotations[v1beta1.GroupName+"/machine"], u.Namespace+"/"+chosen.GetName()))
	if !promised.AsSelector().Matches(labels.Set(node.Labels)) {
		u.T.Errorf("the group promised the labels %v, and its Node has %v", promised, node.Labels)
	}
	owner := chosen.GetOwnerReferences()[0]
	if kind == "MachineDeployment" {
		u.Eventually("the marks of a rollout", func() error {
			set := u.get(owner.Kind, owner.Name)
			return scalingWant(set.GetLabels()["cluster.x-k8s.io/deployment-name"]+"@"+set.GetAnnotations()["machinedeployment.clusters.x-k8s.io/revision"], "pool@1")
		})
		owner = u.get(owner.Kind, owner.Name).GetOwnerReferences()[0]
	}
	u.Must(scalingWant(owner.Kind+"/"+owner.Name, kind+"/pool"))

	// It marks a Machine by a full update, and then lowers the replicas.
	u.Must(retry.RetryOnConflict(retry.DefaultRetry, func() error {
		machine := u.get("Machine", chosen.GetName())
		machine.SetAnnotations(labels.Merge(machine.GetAnnotations(), labels.Set{v1beta1.GroupName + "/delete-machine": time.Now().String()}))
		_, err := u.resource("Machine").Update(u.Ctx, machine, metav1.UpdateOptions{})
		return err
	}))
	u.changeSize(kind, -1)
	u.WaitGone(chosen.GetName())
	u.WaitRunning(2)
	u.Must(scalingWant(len(u.events("NotTriggerScaleUp")), 0))

	u.Kubectl("delete", "machineautoscaler", "pool")
	u.Eventually("the annotations to be deleted", func() error {
		return scalingWant(u.get(kind, "pool").GetAnnotations()[v1beta1.MaxSizeAnnotation], "")
	})
}
