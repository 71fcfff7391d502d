package e2e

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/metadata"
	"k8s.io/utils/ptr"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/test/harness"
)

// The garbage collector, the quota controller and the namespace controller all stall on one kind that fails any of this.
// forManifests is false for a subresource, and for the kinds that only Remuda writes.
func forManifests(r metav1.APIResource) bool {
	return !strings.Contains(r.Name, "/") && r.Kind != "MachineRecord" && r.Kind != "CloudQuery"
}

func TestEveryKindListsStreamsAndDeletesForTheMetadataClient(t *testing.T) {
	f := harness.New(t)
	served, err := f.Kube.Discovery().ServerResourcesForGroupVersion(v1beta1.SchemeGroupVersion.String())
	f.Must(err)
	kinds := slices.DeleteFunc(served.APIResources, func(r metav1.APIResource) bool { return !forManifests(r) })
	if len(kinds) == 0 {
		t.Fatal("discovery lists no kind")
	}
	for _, resource := range kinds {
		if !slices.Contains(resource.Categories, "remuda") {
			t.Errorf("%s is not in the category remuda", resource.Name)
		}
		namespace := ""
		if resource.Namespaced {
			namespace = f.Namespace
		}
		client := metadata.NewForConfigOrDie(f.Config).Resource(v1beta1.SchemeGroupVersion.WithResource(resource.Name)).Namespace(namespace)
		_, err := client.List(f.Ctx, metav1.ListOptions{Limit: 1})
		f.Must(errors.Join(err, client.DeleteCollection(f.Ctx, metav1.DeleteOptions{}, metav1.ListOptions{LabelSelector: "test=" + f.Namespace})))
		stream, err := client.Watch(f.Ctx, metav1.ListOptions{SendInitialEvents: ptr.To(true), AllowWatchBookmarks: true,
			ResourceVersionMatch: metav1.ResourceVersionMatchNotOlderThan, TimeoutSeconds: ptr.To[int64](60)})
		f.Must(err)
		ended := false
		for event := range stream.ResultChan() {
			if ended = event.Type == watch.Bookmark && event.Object.(metav1.Object).GetAnnotations()[metav1.InitialEventsAnnotationKey] == "true"; ended {
				break
			}
		}
		stream.Stop()
		if !ended {
			t.Errorf("a streaming list of %s never ended", resource.Name)
		}
	}
}

func TestAWatchFromAnotherStoresVersionIsToldToListAgain(t *testing.T) {
	f := harness.New(t)
	if _, err := f.Machines().Watch(f.Ctx, metav1.ListOptions{ResourceVersion: "1000000000000"}); !apierrors.IsResourceExpired(err) {
		t.Errorf("the watch returned %v", err)
	}
}

func TestMachinesPageAndSelectByField(t *testing.T) {
	f := harness.New(t)
	f.CreateSet("pool", 3, f.SimulatedSpec())
	machines := f.WaitRunning(3)
	for selector, want := range map[string]int{
		"status.phase=Running": 3, "status.phase=Failed": 0, "spec.account=simulated": 3, "spec.account=other": 0,
		"status.nodeRef.name=" + machines[1].Spec.InstanceName: 1,
	} {
		list, err := f.Machines().List(f.Ctx, metav1.ListOptions{FieldSelector: selector})
		if f.Must(err); len(list.Items) != want {
			t.Errorf("%s selects %d Machines, want %d", selector, len(list.Items), want)
		}
	}
	if _, err := f.Machines().List(f.Ctx, metav1.ListOptions{FieldSelector: "spec.nodeName=x"}); err == nil || !strings.Contains(err.Error(), "status.nodeRef.name") {
		t.Errorf("an unknown field selector got %v", err)
	}
	if rows := f.Kubectl("get", "ma", "--chunk-size=2", "--no-headers"); strings.Count(rows, "Running") != 3 {
		t.Errorf("in pages of two, kubectl shows\n%s", rows)
	}
}

func TestRemoveLowersReplicasOnceHoweverOftenItIsAsked(t *testing.T) {
	f := harness.New(t)
	f.CreateSet("pool", 3, f.SimulatedSpec())
	machines := f.WaitRunning(3)
	f.CreateMachine("stranger", f.SimulatedSpec())
	remove := func(request v1beta1.RemoveRequest, options metav1.CreateOptions) error {
		_, err := f.Sets().Remove(f.Ctx, "pool", &request, options)
		return err
	}
	if err := remove(v1beta1.RemoveRequest{Machine: "stranger"}, metav1.CreateOptions{}); !apierrors.IsBadRequest(err) {
		t.Errorf("removing a stranger returned %v", err)
	}
	if err := remove(v1beta1.RemoveRequest{ObjectMeta: metav1.ObjectMeta{UID: "other"}, Machine: machines[0].Name}, metav1.CreateOptions{}); !apierrors.IsConflict(err) {
		t.Errorf("removing from a set of another uid returned %v", err)
	}
	if _, err := f.Machines().Replace(f.Ctx, "stranger", &v1beta1.ReplaceRequest{}, metav1.CreateOptions{}); !apierrors.IsBadRequest(err) {
		t.Errorf("replacing a Machine without a pool returned %v", err)
	}
	f.Must(remove(v1beta1.RemoveRequest{Machine: machines[0].Name}, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}}))

	var requests sync.WaitGroup
	for range 10 {
		requests.Go(func() {
			if err := remove(v1beta1.RemoveRequest{Machine: machines[1].Name}, metav1.CreateOptions{}); err != nil && !apierrors.IsNotFound(err) {
				t.Error(err)
			}
		})
	}
	requests.Wait()
	f.WaitGone(machines[1].Name)
	left := f.WaitRunning(3)
	scale, err := f.Sets().GetScale(f.Ctx, "pool", metav1.GetOptions{})
	if f.Must(err); scale.Spec.Replicas != 2 || left[0].UID != machines[0].UID || left[1].UID != machines[2].UID {
		t.Errorf("replicas are %d, and %s and %s are left", scale.Spec.Replicas, left[0].Name, left[1].Name)
	}
}

func TestServerSideApplyTracksOwnersOnScaleAndStatus(t *testing.T) {
	f := harness.New(t)
	f.Apply(tenantSet("pool", 0, "account: simulated, provider: {simulated: {}}"), "--server-side", "--field-manager=gitops")
	const scale = "{apiVersion: autoscaling/v1, kind: Scale, metadata: {name: pool}, spec: {replicas: 1}}"
	applyTo := func(subresource, body string, force bool) error {
		return f.Remuda.MachineV1beta1().RESTClient().Patch("application/apply-patch+yaml").Namespace(f.Namespace).Resource("machinesets").Name("pool").
			SubResource(subresource).Param("fieldManager", "other").Param("force", fmt.Sprint(force)).Body([]byte(body)).Do(f.Ctx).Error()
	}
	if err := applyTo("scale", scale, false); !apierrors.IsConflict(err) || !strings.Contains(err.Error(), "gitops") {
		t.Errorf("applying another's replicas returned %v", err)
	}
	f.Must(applyTo("scale", scale, true))
	f.Must(applyTo("status", `{apiVersion: machine.remuda.io/v1beta1, kind: MachineSet, metadata: {name: pool, labels: {a: b}}, spec: {replicas: 7},
		status: {conditions: [{type: Own, status: "True", reason: Set, message: "", lastTransitionTime: "2020-01-01T00:00:00Z"}]}}`, false))
	if got := f.Kubectl("get", "ms/pool", "-o", `jsonpath={.spec.replicas} {.metadata.labels.a}{.status.conditions[?(@.type=="Own")].reason}`); got != "1 Set" {
		t.Errorf("replicas, label and condition are %q", got)
	}
}
