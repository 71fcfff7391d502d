package bootstrap

import (
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
)

// The rules are those of https://kubernetes.io/docs/tasks/administer-cluster/reserve-compute-resources/.
func TestAllocatableFollowsTheKubeletsConfiguration(t *testing.T) {
	capacity := corev1.ResourceList{"cpu": resource.MustParse("4"), "memory": resource.MustParse("8000Mi")}
	for config, want := range map[string]string{
		`{}`: "4 7900Mi 110",
		`{"maxPods": 42, "kubeReserved": {"cpu": "1", "memory": "500Mi"}, "systemReserved": {"cpu": "250m"}}`: "2750m 7400Mi 42",
		`{"podsPerCore": 10}`:  "4 7900Mi 40",
		`{"podsPerCore": 100}`: "4 7900Mi 110",
		`{"reservedSystemCPUs": "0-1", "kubeReserved": {"cpu": "200m"}}`:                     "2 7900Mi 110",
		`{"evictionHard": {"memory.available": "25%"}}`:                                      "4 6000Mi 110",
		`{"evictionHard": {"memory.available": "100%"}}`:                                     "4 8000Mi 110",
		`{"evictionHard": {"nodefs.available": "5%"}}`:                                       "4 8000Mi 110",
		`{"evictionHard": {"nodefs.available": "5%"}, "mergeDefaultEvictionSettings": true}`: "4 7900Mi 110",
		`{"systemReserved": {"cpu": "5"}}`:                                                   "0 7900Mi 110",
	} {
		left, err := AllocatableUnder([]byte(config), capacity)
		if got := fmt.Sprint(left.Cpu(), left.Memory(), left.Pods()); err != nil || got != want {
			t.Errorf("%s leaves %s, %v; want %s", config, got, err, want)
		}
	}
}
