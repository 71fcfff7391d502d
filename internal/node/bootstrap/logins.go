package bootstrap

import (
	"cmp"
	"encoding/base64"
	"net/url"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/pkg/cloud"
)

// SecretsNeeded lists what Secrets must contain. They are in remuda-system.
func (in Input) SecretsNeeded() []v1beta1.SecretKeyReference {
	refs := in.LastingSecrets()
	if in.Profile.Subscription != nil {
		refs = append(refs, activationKey(in.Profile.Subscription))
	}
	return refs
}

// LastingSecrets are those of SecretsNeeded that a machine goes on using after it has joined.
func (in Input) LastingSecrets() []v1beta1.SecretKeyReference {
	refs := loginKeys(in.Join.Proxy.SecretRef)
	for _, mirror := range in.Join.RegistryMirrors {
		refs = append(refs, loginKeys(mirror.SecretRef)...)
	}
	for _, f := range in.Profile.Files {
		if f.ContentFrom != nil {
			refs = append(refs, *f.ContentFrom)
		}
	}
	slices.SortFunc(refs, func(a, b v1beta1.SecretKeyReference) int {
		return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.Key, b.Key))
	})
	return slices.Compact(refs)
}

func activationKey(subscription *v1beta1.RHELSubscription) v1beta1.SecretKeyReference {
	return v1beta1.SecretKeyReference{Name: subscription.SecretRef.Name, Key: "activationKey"}
}

func loginKeys(ref *v1beta1.SecretReference) []v1beta1.SecretKeyReference {
	if ref == nil {
		return nil
	}
	return []v1beta1.SecretKeyReference{{Name: ref.Name, Key: corev1.BasicAuthUsernameKey}, {Name: ref.Name, Key: corev1.BasicAuthPasswordKey}}
}

func (in Input) login(ref *v1beta1.SecretReference) (username, password string) {
	keys := loginKeys(ref)
	return cloud.SecretText(in.Secrets[keys[0]]), cloud.SecretText(in.Secrets[keys[1]])
}

// proxyURL adds the login to one of the proxies' URLs.
func (in Input) proxyURL(text string) string {
	parsed, err := url.Parse(text)
	if err != nil || text == "" || in.Join.Proxy.SecretRef == nil {
		return text
	}
	parsed.User = url.UserPassword(in.login(in.Join.Proxy.SecretRef))
	return parsed.String()
}

func (in Input) basicAuthorization(ref *v1beta1.SecretReference) string {
	username, password := in.login(ref)
	return "Basic " + base64.StdEncoding.EncodeToString([]byte(username+":"+password))
}
