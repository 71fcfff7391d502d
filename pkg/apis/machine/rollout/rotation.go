package rollout

import (
	"net/url"
	"slices"

	certutil "k8s.io/client-go/util/cert"

	"github.com/remuda-io/remuda/pkg/apis/machine/meaning"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

// JoinDigests returns the digests of all but Secrets. Another spelling of the same settings has the same ones.
func JoinDigests(settings v1beta1.JoinSettings) v1beta1.JoinDigests {
	proxy := settings.Proxy
	for _, text := range []*string{&proxy.HTTPProxy, &proxy.HTTPSProxy} {
		// A digest would let anyone test guesses at a password that v0.1.0 accepted here.
		if parsed, err := url.Parse(*text); err == nil {
			parsed.User = nil
			*text = parsed.String()
		}
	}
	return v1beta1.JoinDigests{
		CABundle: bundleDigest(settings.CABundle), TrustedCABundle: bundleDigest(settings.TrustedCABundle),
		Proxy: meaning.Hash(proxy), RegistryMirrors: meaning.Hash(v1beta1.JoinSettings{RegistryMirrors: settings.RegistryMirrors}),
	}
}

func bundleDigest(bundle string) string {
	certificates, _ := certutil.ParseCertsPEM([]byte(bundle)) // what has none is the same as no bundle
	var digests []string
	for _, certificate := range certificates {
		digests = append(digests, meaning.SpellingHash(certificate.Raw))
	}
	if slices.Sort(digests); len(digests) == 0 {
		return ""
	}
	return meaning.SpellingHash(slices.Compact(digests))
}

// JoinDrift names the settings that a machine was given, and that have other digests now. A CA that is not known, then
// or now, is none of them.
func JoinDrift(given *v1beta1.JoinDigests, now v1beta1.JoinDigests) (changed []string) {
	if given == nil {
		return nil
	}
	for _, setting := range []struct {
		name    string
		differs bool
	}{
		{"the cluster's CA", now.CABundle != given.CABundle && now.CABundle != "" && given.CABundle != ""},
		{"the trusted CAs", now.TrustedCABundle != given.TrustedCABundle},
		{"the proxy", now.Proxy != given.Proxy},
		{"the registry mirrors", now.RegistryMirrors != given.RegistryMirrors},
	} {
		if setting.differs {
			changed = append(changed, setting.name)
		}
	}
	return changed
}
