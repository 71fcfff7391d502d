package bootstrap

import (
	"encoding/json"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

const defaultMaxPods = 110

// Allocatable returns what the kubelet of a machine with this capacity leaves for pods.
func Allocatable(capacity corev1.ResourceList, profile *v1beta1.OperatingSystemProfileSpec, spec *v1beta1.MachineSpec) (corev1.ResourceList, error) {
	rendered, err := Input{Machine: &v1beta1.Machine{Spec: *spec}, Profile: profile}.kubeletConfig()
	if err != nil {
		return nil, err
	}
	config := struct {
		MaxPods        int64               `json:"maxPods"`
		KubeReserved   corev1.ResourceList `json:"kubeReserved"`
		SystemReserved corev1.ResourceList `json:"systemReserved"`
		EvictionHard   map[string]string   `json:"evictionHard"`
	}{MaxPods: defaultMaxPods}
	if err := json.Unmarshal(rendered, &config); err != nil {
		return nil, err
	}

	signals := map[corev1.ResourceName]string{corev1.ResourceMemory: "memory.available", corev1.ResourceEphemeralStorage: "nodefs.available"}
	allocatable := corev1.ResourceList{corev1.ResourcePods: *resource.NewQuantity(config.MaxPods, resource.DecimalSI)}
	for name, all := range capacity {
		left := all.DeepCopy()
		left.Sub(config.KubeReserved[name])
		left.Sub(config.SystemReserved[name])
		left.Sub(evictionMargin(config.EvictionHard[signals[name]], all))
		if left.Sign() < 0 {
			left.Set(0)
		}
		allocatable[name] = left
	}
	return allocatable, nil
}

// evictionMargin reads a threshold such as 100Mi or 10%. The kubelet takes 100% to mean none.
func evictionMargin(threshold string, all resource.Quantity) resource.Quantity {
	if number, relative := strings.CutSuffix(threshold, "%"); relative {
		if percent, err := strconv.ParseFloat(number, 64); err == nil && percent < 100 {
			return *resource.NewQuantity(int64(float64(all.Value())*percent/100), resource.BinarySI)
		}
	}
	margin, _ := resource.ParseQuantity(threshold) // anything else is no margin
	return margin
}
