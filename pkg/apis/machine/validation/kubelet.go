package validation

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

const (
	maxKubeletFlags        = 64
	maxCredentialProviders = 16
)

var (
	kubeletFlag  = newTextFormat(`--[a-z][a-z0-9-]*=[^\x00-\x1f\x7f]*`, "one flag, in the form --name=value")
	programName  = newTextFormat(`[a-z0-9][a-z0-9._-]{0,62}`, "a program's name, without a directory")
	imagePattern = newTextFormat(`[\w*][\w*.-]*(:\d+)?(/[\w./-]*)?`, "a registry's host, in which * stands for one label, with an optional port and path")
)

// managedKubeletFlags are those on which joining and the kubelet's own access control depend.
var managedKubeletFlags = []string{
	"anonymous-auth", "authentication-token-webhook", "authorization-mode", "bootstrap-kubeconfig", "cert-dir", "client-ca-file", "cloud-provider", "config",
	"hostname-override", "kubeconfig", "node-labels", "provider-id", "register-node", "register-with-taints", "rotate-certificates",
}

// sizingKubeletFlags change what a Node offers to pods, which the autoscaler reads from kubeletConfig.
var sizingKubeletFlags = []string{"eviction-hard", "kube-reserved", "max-pods", "pods-per-core", "reserved-cpus", "system-reserved"}

func (c *checker) kubeletFlags(path *field.Path, profile *v1beta1.OperatingSystemProfileSpec) {
	c.maxItems(path, len(profile.KubeletFlags), maxKubeletFlags)
	for i, flag := range profile.KubeletFlags {
		kubeletFlag.require(c, path.Index(i), flag)
		name, _, _ := strings.Cut(strings.TrimPrefix(flag, "--"), "=")
		c.forbid(slices.Contains(managedKubeletFlags, name), path.Index(i), "--"+name+" is set by Remuda")
		c.forbid(slices.Contains(sizingKubeletFlags, name), path.Index(i), "set this in kubeletConfig, where the autoscaler sees it")
		c.forbid(strings.HasPrefix(name, "image-credential-provider-") && len(profile.ImageCredentialProviders) > 0, path.Index(i), "follows from imageCredentialProviders")
	}
}

func (c *checker) credentialProviders(path *field.Path, providers []v1beta1.ImageCredentialProvider) {
	c.maxItems(path, len(providers), maxCredentialProviders)
	names := map[string]bool{}
	for i, provider := range providers {
		at := path.Index(i)
		programName.require(c, at.Child("name"), provider.Name)
		c.distinct(at.Child("name"), provider.Name, names)
		imagePattern.each(c, at.Child("matchImages"), provider.MatchImages)
		if len(provider.MatchImages) == 0 && !provider.BuiltIn() {
			c.add(field.Required(at.Child("matchImages"), "only the providers that Remuda installs have a default"))
		}
	}
}
