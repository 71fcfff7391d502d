package bootstrap

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/utils/cpuset"

	"github.com/remuda-io/remuda/pkg/apis/machine/bounds"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

const defaultMaxPods = 110

// defaultEvictionHard is the kubelet's own, for the two signals that reduce what pods get.
var defaultEvictionHard = map[string]string{"memory.available": "100Mi", "nodefs.available": "10%"}

// Allocatable returns what the kubelet of a machine with this capacity leaves for pods.
func Allocatable(capacity corev1.ResourceList, profile *v1beta1.OperatingSystemProfileSpec, spec *v1beta1.MachineSpec) (corev1.ResourceList, error) {
	rendered, err := Input{Machine: &v1beta1.Machine{Spec: *spec}, Profile: profile}.kubeletConfig()
	if err != nil {
		return nil, err
	}
	return AllocatableUnder(rendered, capacity)
}

// AllocatableUnder is Allocatable for a kubelet's configuration file.
func AllocatableUnder(kubeletConfig []byte, capacity corev1.ResourceList) (corev1.ResourceList, error) {
	var config struct {
		MaxPods, PodsPerCore         int64
		KubeReserved, SystemReserved corev1.ResourceList
		ReservedSystemCPUs           string
		EvictionHard                 map[string]string
		MergeDefaultEvictionSettings bool
	}
	if err := json.Unmarshal(kubeletConfig, &config); err != nil {
		return nil, err
	}
	reservedCPUs, err := cpuset.Parse(config.ReservedSystemCPUs)
	if err != nil {
		return nil, fmt.Errorf("reservedSystemCPUs: %w", err)
	}
	thresholds := map[string]string{}
	if config.EvictionHard == nil || config.MergeDefaultEvictionSettings {
		maps.Copy(thresholds, defaultEvictionHard)
	}
	maps.Copy(thresholds, config.EvictionHard)
	pods := cmp.Or(config.MaxPods, defaultMaxPods)
	if config.PodsPerCore > 0 {
		pods = min(pods, config.PodsPerCore*capacity.Cpu().Value())
	}

	signals := map[corev1.ResourceName]string{corev1.ResourceMemory: "memory.available", corev1.ResourceEphemeralStorage: "nodefs.available"}
	allocatable := corev1.ResourceList{}
	for name, all := range capacity {
		left := all.DeepCopy()
		if name == corev1.ResourceCPU && !reservedCPUs.IsEmpty() {
			left.Sub(*resource.NewQuantity(int64(reservedCPUs.Size()), resource.DecimalSI))
		} else {
			left.Sub(config.KubeReserved[name])
			left.Sub(config.SystemReserved[name])
		}
		left.Sub(evictionMargin(thresholds[signals[name]], all))
		if left.Sign() < 0 {
			left.Set(0)
		}
		allocatable[name] = left
	}
	allocatable[corev1.ResourcePods] = *resource.NewQuantity(pods, resource.DecimalSI)
	return allocatable, nil
}

// evictionMargin reads a threshold such as 100Mi or 10%. The kubelet takes 100% to mean none, and keeps
// a share in 32 bits.
func evictionMargin(threshold string, all resource.Quantity) resource.Quantity {
	if number, relative := strings.CutSuffix(threshold, "%"); relative {
		if percent, err := strconv.ParseFloat(number, 32); err == nil && percent < 100 {
			return *resource.NewQuantity(int64(float64(all.Value())*float64(float32(percent)/100)), resource.BinarySI)
		}
	}
	margin, _ := bounds.ParseQuantity(threshold) // anything else is no margin
	return margin
}
