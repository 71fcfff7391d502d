package v1beta1

import (
	"strconv"

	"k8s.io/apimachinery/pkg/api/resource"
)

// Mount makes a disk a directory of the node. A disk without data is formatted first.
type Mount struct {
	// path is the directory, such as /var/lib/containerd. What the image has there is copied to the disk.
	Path string `json:"path"`
	// disk names one of the provider's data disks: by its name on vSphere, libvirt and OpenStack, by its lun on
	// Azure, and by its deviceName on AWS. Give either this or device.
	// +optional
	Disk string `json:"disk,omitempty"`
	// device is a block device of the node, such as /dev/disk/by-id/nvme-eui.0025385b71b07e2f.
	// +optional
	Device string `json:"device,omitempty"`
	// filesystem is ext4 (the default) or xfs. A disk that has one already keeps its own.
	// +optional
	Filesystem string `json:"filesystem,omitempty"`
}

// DataDisk is an empty disk that is created with an instance.
// +k8s:deepcopy-gen=false
// +k8s:openapi-gen=false
type DataDisk struct {
	// Name is what a Mount calls it.
	Name string
	// Device is where the guest finds it. Where that cannot be known beforehand, the guest goes by Size.
	Device string
	Size   *resource.Quantity
}

// DataDisks returns those of the member that is set, as far as a Mount can name them.
func (p *ProviderSpec) DataDisks() (disks []DataDisk) {
	switch {
	case p.VSphere != nil:
		for _, disk := range p.VSphere.DataDisks {
			disks = append(disks, DataDisk{Name: disk.Name, Size: &disk.Size})
		}
	case p.Libvirt != nil:
		for _, disk := range p.Libvirt.DataDisks {
			disks = append(disks, DataDisk{Name: disk.Name, Device: "/dev/disk/by-id/virtio-" + disk.Name})
		}
	case p.OpenStack != nil:
		for _, disk := range p.OpenStack.AdditionalBlockDevices {
			disks = append(disks, DataDisk{Name: disk.Name, Size: &disk.Size})
		}
	case p.Azure != nil:
		for _, disk := range p.Azure.DataDisks {
			disks = append(disks, DataDisk{Name: strconv.Itoa(int(disk.LUN)), Size: disk.Size})
		}
	case p.AWS != nil:
		for _, disk := range p.AWS.DataVolumes {
			disks = append(disks, DataDisk{Name: disk.DeviceName, Size: disk.Size})
		}
	}
	return disks
}
