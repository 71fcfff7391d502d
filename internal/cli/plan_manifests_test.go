package cli

import (
	"encoding/json"
	"errors"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/yaml"
)

func TestPlanPatchesAsKubectlApplyDoes(t *testing.T) {
	kubelet := func(config string) string { return "template: {spec: {os: {kubeletConfig: {" + config + "}}}}" }
	for name, tc := range map[string]struct {
		last, live, wanted string
		patchType          types.PatchType
		says               string
	}{
		"a zone that another added stays": {"zones: [{name: a}]", "zones: [{name: a}, {name: b}]", "zones: [{name: a}, {name: c}]", types.StrategicMergePatchType, `"zones":[{"name":"c"}]`},
		"a zone that is left out goes":    {"zones: [{name: a}, {name: b}]", "zones: [{name: a}, {name: b}]", "zones: [{name: a}]", types.StrategicMergePatchType, `{"$patch":"delete","name":"b"}`},
		"beyond the schema":               {kubelet("evictionHard: {a: b}"), kubelet("evictionHard: {a: b}"), kubelet("evictionHard: {c: d}"), types.MergePatchType, `{"a":null,"c":"d"}`},
	} {
		t.Run(name, func(t *testing.T) {
			set := func(spec string) *unstructured.Unstructured {
				object := &unstructured.Unstructured{}
				if err := yaml.Unmarshal([]byte("{apiVersion: machine.remuda.io/v1beta1, kind: MachineSet, metadata: {name: pool}, spec: {"+spec+"}}"), object); err != nil {
					t.Fatal(err)
				}
				return object
			}
			last, lastErr := json.Marshal(set(tc.last))
			live := set(tc.live)
			live.SetAnnotations(map[string]string{corev1.LastAppliedConfigAnnotation: string(last)})
			patchType, patch, err := clientSidePatch(live, set(tc.wanted))
			if err := errors.Join(lastErr, err); err != nil || patchType != tc.patchType || !strings.Contains(string(patch), tc.says) {
				t.Errorf("got the %s %s, %v", patchType, patch, err)
			}
		})
	}
}
