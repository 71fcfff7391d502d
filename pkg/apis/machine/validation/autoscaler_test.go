package validation

import (
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/yaml"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

// checkPatches lays each patch over a valid manifest. It wants one error that contains the text, or none for "".
func checkPatches[T any](t *testing.T, valid string, validate func(*T) field.ErrorList, cases map[string]string) {
	t.Helper()
	for patch, want := range cases {
		object := new(T)
		for _, layer := range []string{valid, patch} {
			if err := yaml.Unmarshal([]byte(layer), object); err != nil {
				t.Fatalf("%s: %v", layer, err)
			}
		}
		errs := validate(object)
		if (want == "" && len(errs) > 0) || (want != "" && (len(errs) != 1 || !strings.Contains(errs[0].Error(), want))) {
			t.Errorf("%s: got %v, want %q", patch, errs, want)
		}
	}
}

func TestClusterAutoscaler(t *testing.T) {
	checkPatches(t, "metadata: {name: default}", ValidateClusterAutoscaler, map[string]string{
		"spec: {scaleDown: {unneededTime: 0s, utilizationThreshold: '1'}, resourceLimits: {gpus: [{type: nvidia.com/gpu, max: 0}]}}": "",

		"metadata: {name: other}":                            "metadata.name",
		"spec: {engine: Karpenter}":                          "spec.engine",
		"spec: {resourceLimits: {maxNodesTotal: 0}}":         "spec.resourceLimits.maxNodesTotal",
		"spec: {resourceLimits: {cores: {min: 8}}}":          "spec.resourceLimits.cores.max",
		"spec: {resourceLimits: {memory: {min: -1}}}":        "spec.resourceLimits.memory.min",
		"spec: {resourceLimits: {gpus: [{type: a b}]}}":      "spec.resourceLimits.gpus[0].type",
		"spec: {scaleDown: {utilizationThreshold: '50'}}":    "spec.scaleDown.utilizationThreshold",
		"spec: {scaleDown: {utilizationThreshold: 'NaN'}}":   "spec.scaleDown.utilizationThreshold",
		"spec: {scaleDown: {delayAfterAdd: -1s}}":            "spec.scaleDown.delayAfterAdd",
		"spec: {maxNodeProvisionTime: 0s}":                   "spec.maxNodeProvisionTime",
		"spec: {maxPodGracePeriod: 0}":                       "spec.maxPodGracePeriod",
		"spec: {expanders: [Priority, Random, Priority]}":    "spec.expanders[2]: Duplicate",
		"spec: {expanders: [least-waste]}":                   "spec.expanders[0]: Unsupported",
		"spec: {startupTaints: ['example.com/not a taint']}": "spec.startupTaints[0]",
	})
}

func TestMachineAutoscaler(t *testing.T) {
	checkPatches(t, "spec: {scaleTargetRef: {kind: MachineSet, name: a}, maxReplicas: 3}", ValidateMachineAutoscaler, map[string]string{
		"spec: {minReplicas: 3, podNamespaces: {}}":                                                       "",
		"spec: {schedules: [{schedule: 0 22 * * *, duration: 8h, maxReplicas: 0}], spare: {machines: 1}}": "",
		"spec: {schedules: [{schedule: 0 7 * * *, duration: 8h, minReplicas: 4}]}":                        "spec.schedules[0].minReplicas",
		"spec: {schedules: [{schedule: 0 7 * * *, duration: 8h}]}":                                        "give minReplicas",
		"spec: {schedules: [{schedule: daily, duration: 8h, minReplicas: 1}]}":                            "spec.schedules[0].schedule",
		"spec: {spare: {machines: 1, resources: {cpu: 1}}}":                                               "either machines or resources",
		"spec: {scaleDown: {unneededTime: -1s}}":                                                          "spec.scaleDown.unneededTime",
		"spec: {minReplicas: 4}":                                                                          "spec.maxReplicas",
		"spec: {minReplicas: -1}":                                                                         "spec.minReplicas",
		"spec: {maxReplicas: 0}":                                                                          "spec.maxReplicas",
		"spec: {scaleTargetRef: {kind: ControlPlaneMachineSet}}":                                          "spec.scaleTargetRef.kind",
		"spec: {scaleTargetRef: {apiVersion: apps/v1}}":                                                   "spec.scaleTargetRef.apiVersion",
		"spec: {scaleTargetRef: {name: ''}}":                                                              "spec.scaleTargetRef.name",
		"spec: {shape: {allocatable: {cpu: -1}}}":                                                         "spec.shape.allocatable[cpu]",
		"spec: {shape: {allocatable: {memory: 8Ei}}}":                                                     "spec.shape.allocatable[memory]",
		"spec: {shape: {taints: [{key: a}]}}":                                                             "spec.shape.taints[0].effect",
		"spec: {podNamespaces: {matchExpressions: [{key: team}]}}":                                        "spec.podNamespaces",
	})
}

func TestAutoscalerAnnotations(t *testing.T) {
	const low, high, capacity = v1beta1.MinSizeAnnotation + ": ", v1beta1.MaxSizeAnnotation + ": ", v1beta1.CapacityAnnotationPrefix
	validate := func(annotations *map[string]string) field.ErrorList {
		return ValidateAutoscalerAnnotations(*annotations)
	}
	checkPatches(t, "unrelated: text", validate, map[string]string{
		low + "'1'\n" + high + "'5'":                    "",
		capacity + "taints: a=b:NoSchedule,c:NoExecute": "",
		capacity + "labels: a=b,example.com/c=":         "",
		capacity + "csi-driver: ebs.csi.aws.com=25":     "",
		low + "'6'\n" + high + "'5'":                    "may not be greater",
		low + "'1'":                                     "may not be greater",
		high + "many":                                   "whole number",
		high + "''":                                     "whole number",
		low + "'-1'":                                    "whole number",
		capacity + "memory: 16GB":                       "quantity",
		capacity + "maxPods: '1.5'":                     "whole number",
		capacity + "labels: a":                          "key=value",
		capacity + "taints: a=b":                        "effect",
		capacity + "csi-driver: ebs":                    "driver=limit",
		v1beta1.AutoscalingOptionAnnotationPrefix + "scaledownunneededtime: '5'": "duration",
	})
}
