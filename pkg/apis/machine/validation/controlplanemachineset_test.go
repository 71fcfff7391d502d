package validation

import (
	"testing"

	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/yaml"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

const activeControlPlane = `
metadata: {name: cluster, namespace: remuda-system}
spec:
  state: Active
  replicas: 3
  kubeadm: {pkiSecretRef: {name: pki}}
  template: {spec: {role: ControlPlane, account: a, provider: {simulated: {}}, kubernetesVersion: 1.33.4}}`

func TestControlPlaneMachineSet(t *testing.T) {
	checkPatches(t, activeControlPlane, ValidateControlPlaneMachineSet, map[string]string{
		"spec: {replicas: 5, zones: [{name: a}]}":                                              "",
		"spec: {state: Inactive, kubeadm: {pkiSecretRef: null}}":                               "",
		"spec: {kubeadm: {pkiSecretRef: null}}":                                                "spec.kubeadm.pkiSecretRef",
		"metadata: {name: other}":                                                              "metadata.name",
		"metadata: {namespace: team}":                                                          "metadata.namespace",
		"spec: {replicas: 4}":                                                                  "3 or 5",
		"spec: {template: {spec: {role: Worker}}}":                                             "must be ControlPlane",
		"spec: {template: {spec: {provider: {simulated: {spot: true}}}}}":                      "spot instance",
		"spec: {zones: [{name: a, provider: {simulated: {spot: true}}}]}":                      "spec.zones[0].provider",
		"spec: {template: {spec: {provider: {simulated: null, external: {name: a.example}}}}}": "",
		"spec: {template: {spec: {provider: {simulated: null, userProvisioned: {}}}}}":         "a control plane works only with",
		"spec: {template: {spec: {deletion: {instance: Release}}}}":                            "member of etcd",
		"spec: {kubeadm: {extraFiles: [{path: /etc/../x, secretRef: {name: s}, key: k}]}}":     "extraFiles[0].path",
		"spec: {strategy: {maintenanceWindows: [{schedule: sometimes, duration: 1h}]}}":        "maintenanceWindows[0].schedule",
	})
}

func TestControlPlaneMachineSetUpdate(t *testing.T) {
	from := func(patch string) func(*v1beta1.ControlPlaneMachineSet) field.ErrorList {
		var old v1beta1.ControlPlaneMachineSet
		for _, layer := range []string{activeControlPlane, patch} {
			if err := yaml.Unmarshal([]byte(layer), &old); err != nil {
				t.Fatal(err)
			}
		}
		return func(set *v1beta1.ControlPlaneMachineSet) field.ErrorList {
			return ValidateControlPlaneMachineSetUpdate(set, &old)
		}
	}
	checkPatches(t, activeControlPlane, from("{}"), map[string]string{
		"spec: {template: {spec: {kubernetesVersion: 1.34.3}}}": "",
		"spec: {template: {spec: {kubernetesVersion: 1.35.0}}}": "one minor version",
		"spec: {state: Inactive}":                               "cannot be undone",
		"spec: {replicas: 5}":                                   "immutable",
	})
}
