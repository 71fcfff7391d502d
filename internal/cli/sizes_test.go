package cli

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

func TestSizesAreWrittenInEachProvidersOwnFields(t *testing.T) {
	listed := func(name, cpus, memory, architecture string) v1beta1.CloudSize {
		return v1beta1.CloudSize{Name: name, Architecture: architecture, Capacity: corev1.ResourceList{"cpu": resource.MustParse(cpus), "memory": resource.MustParse(memory)}}
	}
	filter := sizeFilter{cpus: span{4, 8}, memory: span{0, 32}, memoryPerCPU: span{4, 4}, architecture: "amd64"}
	for provider, want := range map[string]string{
		"aws": "instanceType", "azure": "vmSize", "azureStackHub": "vmSize", "gcp": "machineType", "openstack": "flavor", "hetzner": "serverType",
		"digitalOcean": "size", "linode": "type", "vultr": "plan", "ibmCloud": "profile", "alibaba": "instanceType", "simulated": "size",
	} {
		sizes, err := filter.choose(provider, []v1beta1.CloudSize{
			listed("large", "8", "32Gi", "amd64"), listed("arm", "4", "16Gi", "arm64"), listed(`a "b"`, "4", "16Gi", ""), listed("lean", "4", "8Gi", "amd64"),
		})
		if encoded, _ := json.Marshal(sizes); err != nil || len(sizes) != 2 || !strings.HasPrefix(string(encoded), fmt.Sprintf(`[{"name":"a-b","provider":{%q:{%q:"a \"b\""}}}`, provider, want)) {
			t.Errorf("%s: got %s, %v", provider, encoded, err)
		}
	}
	for _, provider := range []string{"vsphere", "libvirt", "kubeVirt", "nutanix", "openNebula", "cloudDirector"} {
		sizes, err := filter.choose(provider, nil)
		if encoded, _ := json.Marshal(sizes); err != nil || len(sizes) != 2 || sizes[1].Name != "8x32" || !strings.Contains(string(encoded), `"memory":"32Gi"`) {
			t.Errorf("%s: got %s, %v", provider, encoded, err)
		}
	}
	if _, err := filter.choose("bareMetal", nil); err == nil {
		t.Error("physical hosts have sizes")
	}
	if _, err := filter.choose("aws", slices.Repeat([]v1beta1.CloudSize{listed("m", "4", "16Gi", "")}, 101)); !strings.Contains(fmt.Sprint(err), "101 sizes match") {
		t.Errorf("got %v", err)
	}
}

func TestARangeIsOneNumberOrTwo(t *testing.T) {
	for text, want := range map[string]string{"2-64": "2-64", "4": "4", "1.5-8": "1.5-8", "8-2": "", "-2": "", "2-": "", "4Gi": "", "NaN": ""} {
		var s span
		if err := s.Set(text); (err != nil) != (want == "") || (err == nil && s.String() != want) {
			t.Errorf("%q is %s, %v", text, &s, err)
		}
	}
}
