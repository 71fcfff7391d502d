package devices

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func nodeNamed(name string) *corev1.Node {
	return &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name}}
}

func podWith(claim string) *corev1.Pod {
	return &corev1.Pod{Spec: corev1.PodSpec{ResourceClaims: []corev1.PodResourceClaim{{Name: "device", ResourceClaimName: &claim}}}}
}

func slicesOf(driver string) []*resourcev1.ResourceSlice {
	return []*resourcev1.ResourceSlice{{Spec: resourcev1.ResourceSliceSpec{
		Driver: driver, NodeName: new("first"), Pool: resourcev1.ResourcePool{Name: "first", ResourceSliceCount: 1}, Devices: []resourcev1.Device{{Name: "only"}},
	}}}
}

func claimsForOneGPU(names ...string) *Allocations {
	var claims []*resourcev1.ResourceClaim
	for _, name := range names {
		claim := &resourcev1.ResourceClaim{ObjectMeta: metav1.ObjectMeta{Name: name}}
		claim.Spec.Devices.Requests = []resourcev1.DeviceRequest{{
			Name: "one", Exactly: &resourcev1.ExactDeviceRequest{DeviceClassName: "gpu", AllocationMode: resourcev1.DeviceAllocationModeExactCount, Count: 1},
		}}
		claims = append(claims, claim)
	}
	class := &resourcev1.DeviceClass{}
	class.Spec.Selectors = []resourcev1.DeviceSelector{{CEL: &resourcev1.CELDeviceSelector{Expression: `device.driver == "gpu.example.com"`}}}
	return New(claims, map[string]*resourcev1.DeviceClass{"gpu": class}, nil)
}

func TestADeviceServesOneClaimAtATime(t *testing.T) {
	a, gpus, first, second := claimsForOneGPU("a", "b"), slicesOf("gpu.example.com"), nodeNamed("first"), nodeNamed("second")
	expect := func(what, claim string, node *corev1.Node, want bool) {
		t.Helper()
		if got := a.Fits(podWith(claim), node, gpus); got != want {
			t.Errorf("%s: fits is %v", what, got)
		}
	}
	undoTake := a.Take(podWith("a"), first, gpus)
	expect("another claim on the same Node", "b", first, false)
	expect("another claim on a Node like it", "b", second, true)
	expect("another pod of the same claim", "a", first, true)
	expect("the same claim on another Node", "a", second, false)

	undoRelease := a.Release(podWith("a"))
	expect("once the pod has left", "b", first, true)
	undoRelease()
	expect("once that is undone", "b", first, false)
	undoTake()
	expect("once all is undone", "b", first, true)
}

func TestAClaimFitsOnlyDevicesOfItsClass(t *testing.T) {
	a := claimsForOneGPU("a")
	if a.Fits(podWith("a"), nodeNamed("first"), slicesOf("nic.example.com")) || a.Fits(podWith("a"), nodeNamed("first"), nil) {
		t.Error("it fits a Node without a GPU")
	}
	if known, missing := a.Unmodelled(podWith("a")), a.Unmodelled(podWith("b")); known != "" || missing == "" {
		t.Errorf("a claim that exists gives %q, and a missing one %q", known, missing)
	}
}
