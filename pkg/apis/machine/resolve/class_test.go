package resolve

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"sigs.k8s.io/yaml"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

func TestAMachineIsChargedItsClassesSizeOnlyIfItHasThatSize(t *testing.T) {
	// Each class was measured at 2 CPUs, in its zone a.
	for _, test := range []struct{ base, a, b, wantInB string }{
		{"aws: {instanceType: m5.large}", "aws: {availabilityZone: a}", "aws: {availabilityZone: b}", "2"},
		{"aws: {instanceType: m5.4xlarge}", "aws: {instanceType: m5.large}", "aws: {availabilityZone: b}", "0"},
		{"gcp: {machineType: n1-standard-2}", "gcp: {zone: a}", "gcp: {gpus: {type: nvidia-tesla-t4, count: 4}}", "0"},
		{"powerVS: {memory: 8Gi}", "powerVS: {image: a}", "powerVS: {memory: 512Gi}", "0"},
		{"vsphere: {template: small}", "vsphere: {cluster: a}", "vsphere: {cpus: 64}", "0"},
		{"vsphere: {template: small}", "vsphere: {cluster: a}", "vsphere: {template: huge}", "0"},
		{"vsphere: {cpus: 2, memory: 4Gi}", "vsphere: {cluster: a}", "vsphere: {cpus: 64}", "64"},
	} {
		class := &v1beta1.MachineClass{}
		class.Status.Capacity = corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("2")}
		text := "{provider: {" + test.base + "}, zones: [{name: a, provider: {" + test.a + "}}, {name: b, provider: {" + test.b + "}}]}"
		if err := yaml.UnmarshalStrict([]byte(text), &class.Spec); err != nil {
			t.Fatal(err)
		}
		for zone, want := range map[string]string{"a": "2", "b": test.wantInB} {
			spec, err := Class(&v1beta1.MachineSpec{Zone: zone}, class, "team")
			if err != nil {
				t.Fatal(err)
			}
			if capacity := Capacity(spec, class); capacity.Cpu().String() != want {
				t.Errorf("%s: in the zone %s it has %s CPUs, want %s", text, zone, capacity.Cpu(), want)
			}
		}
	}
}
