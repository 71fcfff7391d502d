// Package devices allocates pods' resource claims with kube-scheduler's own allocator. It is apart from the engine,
// so that programs which only read plans do not link a CEL interpreter.
package devices

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/tools/cache"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"k8s.io/dynamic-resource-allocation/cel"
	"k8s.io/dynamic-resource-allocation/resourceclaim"
	"k8s.io/dynamic-resource-allocation/structured"
	"k8s.io/klog/v2"
)

const (
	// A claim can be written so that the search takes very long. It then fits nowhere.
	searchTimeout = 200 * time.Millisecond
	expressions   = 100
)

var (
	features = structured.Features{AdminAccess: true, PrioritizedList: true, PartitionableDevices: true, DeviceTaints: true}
	compiled = sync.OnceValue(func() *cel.Cache { return cel.NewCache(expressions, cel.Features{}) })
)

// Allocations implements fit.Devices for one decision.
type Allocations struct {
	claims  map[cache.ObjectName]*claim
	classes classes
	// shared are the slices that belong to no single node.
	shared []*resourcev1.ResourceSlice
	taken  sets.Set[structured.DeviceID]
}

type claim struct {
	// unallocated is the claim without its status.
	unallocated *resourcev1.ResourceClaim
	allocation  *resourcev1.AllocationResult
	// users counts the pods that have taken it.
	users   int
	tooSlow bool
}

// New returns the allocations that the claims have now.
func New(claims []*resourcev1.ResourceClaim, deviceClasses map[string]*resourcev1.DeviceClass, shared []*resourcev1.ResourceSlice) *Allocations {
	a := &Allocations{claims: map[cache.ObjectName]*claim{}, classes: deviceClasses, shared: shared, taken: sets.New[structured.DeviceID]()}
	for _, object := range claims {
		c := &claim{unallocated: &resourcev1.ResourceClaim{ObjectMeta: object.ObjectMeta, Spec: object.Spec}}
		a.claims[cache.MetaObjectToName(object)] = c
		a.set(c, object.Status.Allocation)
	}
	return a
}

// set replaces a claim's allocation, and returns the one before. Either may be nil.
func (a *Allocations) set(c *claim, allocation *resourcev1.AllocationResult) (before *resourcev1.AllocationResult) {
	before, c.allocation = c.allocation, allocation
	a.taken.Delete(devicesOf(before)...).Insert(devicesOf(allocation)...)
	return before
}

func devicesOf(allocation *resourcev1.AllocationResult) (devices []structured.DeviceID) {
	if allocation == nil {
		return nil
	}
	for _, result := range allocation.Devices.Results {
		if result.AdminAccess == nil || !*result.AdminAccess {
			devices = append(devices, structured.MakeDeviceID(result.Driver, result.Pool, result.Device))
		}
	}
	return devices
}

// claimsOf returns those of a pod's claims that exist, and the pod's name for one that does not.
func (a *Allocations) claimsOf(pod *corev1.Pod) (found []*claim, missing string) {
	for i, reference := range pod.Spec.ResourceClaims {
		name, _, err := resourceclaim.Name(pod, &pod.Spec.ResourceClaims[i])
		if err == nil && name == nil {
			continue // the pod needs none for it
		}
		if err != nil || a.claims[cache.NewObjectName(pod.Namespace, *name)] == nil {
			missing = cmp.Or(missing, reference.Name)
		} else if c := a.claims[cache.NewObjectName(pod.Namespace, *name)]; !slices.Contains(found, c) {
			found = append(found, c)
		}
	}
	return found, missing
}

// Unmodelled implements fit.Devices.
func (a *Allocations) Unmodelled(pod *corev1.Pod) string {
	if _, missing := a.claimsOf(pod); missing != "" {
		return fmt.Sprintf("its resource claim %q does not exist", missing)
	}
	return ""
}

// Fits implements fit.Devices.
func (a *Allocations) Fits(pod *corev1.Pod, node *corev1.Node, own []*resourcev1.ResourceSlice) bool {
	claims, _ := a.claimsOf(pod)
	for _, c := range claims {
		if c.allocation != nil && c.allocation.NodeSelector != nil {
			if reaches, _ := nodeaffinity.NewLazyErrorNodeSelector(c.allocation.NodeSelector).Match(node); !reaches { // a malformed term matches nothing
				return false
			}
		}
	}
	open, results := a.allocate(claims, node, own)
	return len(results) == len(open)
}

// allocate returns those of the claims that have no allocation, and either one for each of them, or none.
func (a *Allocations) allocate(claims []*claim, node *corev1.Node, own []*resourcev1.ResourceSlice) (open []*claim, results []resourcev1.AllocationResult) {
	var objects []*resourcev1.ResourceClaim
	for _, c := range claims {
		if c.allocation == nil {
			open, objects = append(open, c), append(objects, c.unallocated)
		}
	}
	if len(open) == 0 || len(own)+len(a.shared) == 0 || slices.ContainsFunc(open, func(c *claim) bool { return c.tooSlow }) {
		return open, nil
	}
	ctx, cancel := context.WithTimeout(klog.NewContext(context.Background(), klog.Logger{}), searchTimeout)
	defer cancel()
	allocator, err := structured.NewAllocator(ctx, features, structured.AllocatedState{AllocatedDevices: a.taken}, a.classes, append(movedTo(node, own), a.shared...), compiled())
	if err == nil {
		results, err = allocator.Allocate(ctx, node, objects)
	}
	if err != nil {
		open[0].tooSlow = ctx.Err() != nil
		return open, nil
	}
	return open, results
}

// movedTo returns slices as a node would publish them.
func movedTo(node *corev1.Node, own []*resourcev1.ResourceSlice) []*resourcev1.ResourceSlice {
	moved := slices.Clone(own)
	for i, slice := range own {
		if *slice.Spec.NodeName != node.Name {
			moved[i] = new(*slice)
			moved[i].Spec.NodeName, moved[i].Spec.Pool.Name = &node.Name, node.Name+"/"+slice.Spec.Pool.Name
		}
	}
	return moved
}

// Take implements fit.Devices.
func (a *Allocations) Take(pod *corev1.Pod, node *corev1.Node, own []*resourcev1.ResourceSlice) (undo func()) {
	claims, _ := a.claimsOf(pod)
	open, results := a.allocate(claims, node, own)
	for i := range results {
		a.set(open[i], &results[i])
	}
	for _, c := range claims {
		c.users++
	}
	return func() {
		for _, c := range claims {
			c.users--
		}
		for _, c := range open {
			a.set(c, nil)
		}
	}
}

// Release implements fit.Devices.
func (a *Allocations) Release(pod *corev1.Pod) (undo func()) {
	claims, _ := a.claimsOf(pod)
	freed := map[*claim]*resourcev1.AllocationResult{}
	for _, c := range claims {
		if c.users--; c.users == 0 {
			freed[c] = a.set(c, nil)
		}
	}
	return func() {
		for _, c := range claims {
			c.users++
		}
		for c, allocation := range freed {
			a.set(c, allocation)
		}
	}
}

// classes implements structured.DeviceClassLister.
type classes map[string]*resourcev1.DeviceClass

func (c classes) List() ([]*resourcev1.DeviceClass, error) {
	return slices.Collect(maps.Values(c)), nil
}

func (c classes) Get(name string) (*resourcev1.DeviceClass, error) {
	if c[name] == nil {
		return nil, fmt.Errorf("there is no DeviceClass %s", name)
	}
	return c[name], nil
}
