package gcp

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/remuda-io/remuda/pkg/cloud"
)

// withoutCloudInit are the public projects whose images ignore user data. An image's licences would not tell, since
// one that is built from these inherits them.
var withoutCloudInit = []string{
	"rhel-cloud", "rocky-linux-cloud", // kubernetes/kops#16697
	"centos-cloud", "rhel-sap-cloud", // GoogleCloudPlatform/compute-image-tools, daisy_workflows/image_build/enterprise_linux/kickstart
	"almalinux-cloud", // AlmaLinux/cloud-images, http/almalinux-9.gcp-x86_64.ks
	"debian-cloud",    // andsens/bootstrap-vz#469, kubernetes/kops#17737
}

// bootImage returns the image's project, and its name or "family/NAME".
func (m *machine) bootImage() (project, name string) {
	before, name, _ := strings.Cut(m.disks()[0].InitializeParams.SourceImage, "global/images/")
	_, project, _ = strings.Cut(strings.TrimSuffix(before, "/"), "projects/")
	return cmp.Or(project, m.id), name
}

// checkDelivery rejects a machine that would start, and cost money, without ever reading its user data.
func (m *machine) checkDelivery() error {
	project, _ := m.bootImage()
	if !slices.Contains(withoutCloudInit, project) || m.spec.Metadata["startup-script"] != "" || m.spec.Metadata["startup-script-url"] != "" {
		return nil
	}
	return cloud.Errorf(cloud.InvalidConfig, "the images of %s have no cloud-init, so the machine would never join: "+
		"use an image that has it, or install it with a startup-script in provider.gcp.metadata", project)
}

func (m *machine) readImage(ctx context.Context) (err error) {
	if err := m.checkDelivery(); err != nil {
		return err
	}
	project, name := m.bootImage()
	if family, isFamily := strings.CutPrefix(name, "family/"); isFamily {
		_, err = do(m.api.Images.GetFromFamily(project, family).Context(ctx))
	} else {
		_, err = do(m.api.Images.Get(project, name).Context(ctx))
	}
	return err
}
