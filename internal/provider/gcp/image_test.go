package gcp

import (
	"strings"
	"testing"
)

func withImage(image string) string { return strings.Replace(plain, "image: node", "image: "+image, 1) }

func TestAnImageWithoutCloudInitIsRefusedBeforeAnythingIsCreated(t *testing.T) {
	for project, image := range map[string]string{
		"rhel-cloud":        "projects/rhel-cloud/global/images/family/rhel-9",
		"rocky-linux-cloud": "https://www.googleapis.com/compute/v1/projects/rocky-linux-cloud/global/images/rocky-linux-9-v20240717",
	} {
		_, m := start(t, withImage(image))
		m.WantCheck("", project+" have no cloud-init")
		m.WantRejection("InvalidConfig: the images of " + project + " have no cloud-init")
		m.WantEmpty()
	}
}

func TestAnImageThatMayHaveCloudInitIsTaken(t *testing.T) {
	const stock = "projects/rhel-cloud/global/images/family/rhel-9"
	for _, config := range []string{
		withImage("rhel-cloud"),
		withImage("projects/my-rhel-cloud/global/images/family/rhel-9"),
		withImage(stock) + "\n  metadata: {startup-script: install-cloud-init}",
		withImage(stock) + "\n  metadata: {startup-script-url: gs://scripts/install-cloud-init}",
	} {
		_, m := start(t, config)
		if err := m.TryCreate(); err != nil {
			t.Errorf("%s: %v", config, err)
		}
	}
}
