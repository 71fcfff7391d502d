package nutanix

import (
	"strings"
	"testing"
	"time"

	"github.com/remuda-io/remuda/internal/provider/internal/providertest"
	"github.com/remuda-io/remuda/internal/provider/nutanix/fake"
	"github.com/remuda-io/remuda/pkg/cloud"
	"github.com/remuda-io/remuda/pkg/cloud/cloudtest"
)

const everything = `
nutanix:
  cluster: east
  subnets: [nodes, overlay-1]
  image: ubuntu
  project: team
  vcpuSockets: 2
  vcpusPerSocket: 4
  cpuPassthrough: true
  memory: 8Gi
  systemDiskSize: 40Gi
  bootType: SecureBoot
  dataDisks:
  - {size: 1Gi, flashMode: true, storageContainerUUID: container-1}
  - {size: 2Gi, deviceIndex: 1}
  - {image: tools, deviceType: CDROM}
  gpus: [{name: T4}, {deviceID: 7864}]
  categories: [{key: Env, value: a}, {key: Env, value: b/c}]`

func TestConformance(t *testing.T) {
	cloudtest.Run(t, cloudtest.Suite{
		Provider: New(), Start: func(t *testing.T) cloudtest.Backend { return fake.New(t).Backend(t, everything).JudgedBy(swagger()) },
		Shape:       cloud.Shape{CPUs: 8, MemoryBytes: 8 << 30, DiskBytes: 40 << 30, GPUs: 2, GPUResource: "nvidia.com/gpu", Architecture: "amd64"},
		CreateCalls: 18, ListCalls: 3,
		Lacks: map[string]string{"LoadBalancers": "version 3 of the API has none", "ExpiredLogin": "the password goes with every call"},
	})
}

func newMachine(t *testing.T, config string) (*fake.Fake, *providertest.Machine) {
	f := fake.New(t)
	return f, providertest.NewMachine(t, New(), f.Backend(t, everything).JudgedBy(swagger()), config)
}

func TestEveryFieldReachesTheVM(t *testing.T) {
	f, m := newMachine(t, everything)
	m.Create()
	providertest.WantJSON(t, f.VM(m.Ref.ProviderID), `
metadata: {project_reference: {kind: project, uuid: project-1}, categories_mapping: {Env: [a, b/c]}}
spec:
  name: worker-1
  cluster_reference: {uuid: pe-1}
  resources:
    num_sockets: 2
    num_vcpus_per_socket: 4
    enable_cpu_passthrough: true
    memory_size_mib: 8192
    machine_type: Q35
    boot_config: {boot_type: SECURE_BOOT}
    nic_list: [{subnet_reference: {uuid: vlan-1}}, {subnet_reference: {uuid: overlay-1}}]
    gpu_list: [{device_id: 7864, mode: PASSTHROUGH_COMPUTE, vendor: NVIDIA}, {device_id: 7864}]
    disk_list:
    - {data_source_reference: {uuid: image-1}, disk_size_mib: 40960, device_properties: {disk_address: {adapter_type: SCSI, device_index: 0}}}
    - device_properties: {disk_address: {adapter_type: SCSI, device_index: 2}}
      storage_config: {flash_mode: ENABLED, storage_container_reference: {uuid: container-1}}
    - {disk_size_mib: 2048, storage_config: null, data_source_reference: null, device_properties: {disk_address: {device_index: 1}}}
    - {data_source_reference: {uuid: image-2}, device_properties: {device_type: CDROM, disk_address: {adapter_type: SATA, device_index: 0}}}`)
}

func TestABadConfigNamesItsCause(t *testing.T) {
	for _, c := range [][3]string{
		{"east", "north", `provider.nutanix: cluster: nothing matches "north"`},
		{"nodes", "twin", `provider.nutanix: subnet: "twin" is ambiguous`},
		{"nodes", "vlan-2", `provider.nutanix: subnet: nothing matches "vlan-2"`},
		{"east", "west", `provider.nutanix.gpus: no host of the cluster has the GPU "T4"`},
		{"Env", "Other", `provider.nutanix.categories: there is no category "Other"`},
		{"8Gi", "1Mi", "creating the VM: 422"},
	} {
		_, m := newMachine(t, strings.Replace(everything, c[0], c[1], 1))
		m.WantRejection("InvalidConfig: " + c[2])
		m.Delete()
		m.WantEmpty()
	}
}

func TestAVMThatFailsToBuildIsRemoved(t *testing.T) {
	f, m := newMachine(t, everything)
	f.Fault = "the image is corrupt"
	m.WantRejection("InstanceVanished: the cloud could not build the instance: INTERNAL_ERROR: the image is corrupt")
	if left := m.Instances(); len(left) > 0 {
		t.Errorf("%q is left", left)
	}
}

func TestUpdatesKeepWhatTheyDoNotMeanToChange(t *testing.T) {
	f := fake.New(t)
	// Without the judge, to which a newer release's field is unknown.
	m := providertest.NewMachine(t, New(), f.Backend(t, everything), everything)
	id := f.Plant(t, `{name: master-0, description: by the installer, resources: {power_state: "ON", newer_setting: true,
		disk_list: [{uuid: system}, {volume_group_reference: {kind: volume_group, uuid: pv}}]}}`)
	vm := f.VM(id)
	m.Ref.ProviderID = "nutanix://" + strings.ToUpper(strings.TrimPrefix(id, "nutanix://"))
	if got := (provider{}).NormalizeProviderID(m.Ref.ProviderID); got != id {
		t.Errorf("the providerID is normalised to %s, want %s", got, id)
	}
	if _, err := m.Cloud.(cloud.Adopter).Adopt(t.Context(), m.Ref); err != nil {
		t.Fatal(err)
	}
	m.Advance(time.Minute)
	if !strings.HasPrefix(*vm.Spec.Description, "by the installer\nremuda-installation:") {
		t.Errorf("the description is %q", *vm.Spec.Description)
	}
	m.Delete()
	m.WantEmpty()
	providertest.WantJSON(t, vm, `{metadata: {categories_mapping: {Env: [a, b]}}, spec: {resources: {newer_setting: true, disk_list: [{uuid: system}]}}}`)
}
