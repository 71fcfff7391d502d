package validation

import (
	"net/netip"
	"net/url"
	"strings"
	"time"
	"unicode"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

// minTokenTime leaves Remuda time to extend a token.
const minTokenTime = 10 * time.Second

const maxNTPServers = 16

var (
	registryHost   = newTextFormat(`_default|[a-z0-9]([a-z0-9.-]*[a-z0-9])?(:\d+)?`, "a host with an optional port, or _default")
	containerImage = newTextFormat(`[a-z0-9][\w./:@-]*`, "an image's name")
	timeServer     = newTextFormat(`[A-Za-z0-9:][A-Za-z0-9.:-]*`, "a host or an address")
	noProxyEntry   = newTextFormat(`[\w.*:/\[\]-]+`, "one host, domain or CIDR")
)

func validateJoin(join *v1beta1.JoinSettings, path *field.Path) field.ErrorList {
	var c checker
	c.baseURL(path.Child("apiServerURL"), join.APIServerURL, "https")
	c.certificates(path.Child("caBundle"), join.CABundle)
	c.add(oneOf(path.Child("cloudProvider"), join.CloudProvider, v1beta1.CloudProviderNone, v1beta1.CloudProviderExternal)...)
	c.ipAddresses(path.Child("clusterDNS"), join.ClusterDNS)
	c.objectName(path.Child("clusterDomain"), join.ClusterDomain)

	c.nodeProxy(path.Child("proxy", "httpProxy"), join.Proxy.HTTPProxy)
	c.nodeProxy(path.Child("proxy", "httpsProxy"), join.Proxy.HTTPSProxy)
	c.secretRef(path.Child("proxy", "secretRef"), join.Proxy.SecretRef)
	c.forbid(join.Proxy.SecretRef != nil && join.Proxy.HTTPProxy+join.Proxy.HTTPSProxy == "", path.Child("proxy", "secretRef"), "needs httpProxy or httpsProxy")
	c.maxItems(path.Child("ntpServers"), len(join.NTPServers), maxNTPServers)
	timeServer.each(&c, path.Child("ntpServers"), join.NTPServers)
	noProxyEntry.each(&c, path.Child("proxy", "noProxy"), join.Proxy.NoProxy)
	c.certificates(path.Child("trustedCABundle"), join.TrustedCABundle)
	c.registryMirrors(path.Child("registryMirrors"), join.RegistryMirrors)
	containerImage.check(&c, path.Child("sandboxImage"), join.SandboxImage)

	downloads := path.Child("downloads")
	c.baseURL(downloads.Child("kubernetes"), join.Downloads.Kubernetes, "https")
	c.baseURL(downloads.Child("containerd"), join.Downloads.Containerd, "https")
	c.baseURL(downloads.Child("runc"), join.Downloads.Runc, "https")
	c.baseURL(downloads.Child("cniPlugins"), join.Downloads.CNIPlugins, "https")

	c.tokenTime(path.Child("tokenTTL"), join.TokenTTL)
	c.tokenTime(path.Child("tokenLimit"), join.TokenLimit)
	c.add(oneOf(path.Child("bootstrapAutoApproval"), join.BootstrapAutoApproval, v1beta1.AutoApprovalReject, v1beta1.AutoApprovalAccept)...)
	c.stringSet(path.Child("nodeAddressRanges"), join.NodeAddressRanges)
	for i, text := range join.NodeAddressRanges {
		_, err := netip.ParsePrefix(text)
		c.check(err == nil, path.Child("nodeAddressRanges").Index(i), text, "must be a CIDR")
	}
	return c.errs
}

// baseURL checks an optional URL to which paths are appended.
func (c *checker) baseURL(path *field.Path, value string, schemes ...string) {
	c.endpoint(path, value, schemes...)
	c.forbid(strings.ContainsAny(value, "?# "), path, "may not contain a query, a fragment or a space")
}

// nodeProxy never shows the value, which may have a password.
func (c *checker) nodeProxy(path *field.Path, value string) {
	parsed, err := url.Parse(value)
	valid := err == nil && parsed.Host != "" && (parsed.Scheme == "http" || parsed.Scheme == "https") && !strings.ContainsFunc(value, unicode.IsControl)
	c.check(value == "" || valid, path, field.OmitValueType{}, "must be a URL that starts with http:// or https://")
	c.forbid(valid && parsed.User != nil, path, "may not contain a user name or password, which every viewer could read; put them in a Secret, and name that in secretRef")
}

// secretRef checks an optional one.
func (c *checker) secretRef(path *field.Path, ref *v1beta1.SecretReference) {
	if ref != nil {
		c.required(path.Child("name"), ref.Name)
		c.objectName(path.Child("name"), ref.Name)
	}
}

func (c *checker) registryMirrors(path *field.Path, mirrors []v1beta1.RegistryMirror) {
	registries := map[string]bool{}
	for i, mirror := range mirrors {
		registryHost.require(c, path.Index(i).Child("registry"), mirror.Registry)
		c.distinct(path.Index(i).Child("registry"), mirror.Registry, registries)
		c.secretRef(path.Index(i).Child("secretRef"), mirror.SecretRef)
		endpoints := path.Index(i).Child("endpoints")
		if len(mirror.Endpoints) == 0 {
			c.add(field.Required(endpoints, ""))
		}
		c.stringSet(endpoints, mirror.Endpoints)
		for j, endpoint := range mirror.Endpoints {
			c.baseURL(endpoints.Index(j), endpoint, "https", "http")
		}
	}
}

func (c *checker) tokenTime(path *field.Path, duration *v1beta1.Duration) {
	if duration != nil {
		c.check(duration.Duration >= minTokenTime, path, duration.String(), "must be at least "+minTokenTime.String())
	}
}

func (c *checker) ipAddresses(path *field.Path, addresses []string) {
	c.stringSet(path, addresses)
	for i, text := range addresses {
		address, err := netip.ParseAddr(text)
		c.check(text == "" || (err == nil && address.Zone() == ""), path.Index(i), text, "must be an IP address")
	}
}

var bootStep = newTextFormat(`[a-z][a-z0-9-]{0,62}`, "at most 63 lower-case letters, digits and hyphens")

// ValidateBootReport checks what a booting machine posts.
func ValidateBootReport(report *v1beta1.BootReportRequest) field.ErrorList {
	const maxOutput = 16 << 10
	var c checker
	c.check(bootStep.matches(report.Step), field.NewPath("step"), field.OmitValueType{}, "must be "+bootStep.want)
	if len(report.Output) > maxOutput {
		c.add(field.TooLong(field.NewPath("output"), "", maxOutput))
	}
	return c.errs
}
