package bootstrap

import (
	"encoding/json"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kubeletv1 "k8s.io/kubelet/config/v1"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

const (
	credentialProviderDirectory  = "/opt/credential-providers"
	credentialProviderConfigPath = "/etc/kubernetes/credential-providers.json"
	acrConfigPath                = "/etc/kubernetes/acr-credential-provider.json"
)

// credentialProviders are the clouds' own, with the registries and arguments that their projects document.
var credentialProviders = map[string]struct {
	program           download
	matchImages, args []string
}{
	v1beta1.CredentialProviderECR: {
		download{url: "https://artifacts.k8s.io/binaries/cloud-provider-aws/v1.29.0/linux/ARCH/", file: "ecr-credential-provider-linux-ARCH", checksums: map[string]string{
			"amd64": "0d97641c8977fe775cb18f9e6f40acd99ef2570543b55e5c13dec320dcaa8ee3",
			"arm64": "8313d0744b7e5cfaccb7aa1327c5260471eb9463bc769f87df6f45dee84b8c44",
		}},
		[]string{"*.dkr.ecr.*.amazonaws.com", "*.dkr.ecr.*.amazonaws.com.cn", "*.dkr.ecr-fips.*.amazonaws.com"}, nil,
	},
	v1beta1.CredentialProviderACR: {
		download{url: "https://github.com/kubernetes-sigs/cloud-provider-azure/releases/download/v1.34.12/", file: "azure-acr-credential-provider-linux-ARCH", checksums: map[string]string{
			"amd64": "2b850ca871d30e770b74dfc72e3dddf5bb2ce5a2760415c394536138e678a841",
			"arm64": "b7888e370397d3ad61ecb39d42bf196ccacb0ccf806fca8447afb74f589d0248",
		}},
		[]string{"*.azurecr.io", "*.azurecr.cn", "*.azurecr.us"}, []string{acrConfigPath},
	},
	v1beta1.CredentialProviderArtifactRegistry: {
		download{url: "https://artifacts.k8s.io/binaries/cloud-provider-gcp/v35.0.0/auth-provider-gcp/linux/ARCH/", file: "auth-provider-gcp", checksums: map[string]string{
			"amd64": "b5852509ab5c950485794afd49a3fd1c3d6166db988c15b683d2373b7055300f",
			"arm64": "510aee27ef32a27b76e461e9084719365210d56166057b37db290a72dfecbffa",
		}},
		[]string{"*.pkg.dev", "gcr.io", "*.gcr.io"}, []string{"get-credentials"},
	},
}

func (in Input) credentialProviderFiles() ([]file, error) {
	if len(in.Profile.ImageCredentialProviders) == 0 {
		return nil, nil
	}
	var files []file
	config := kubeletv1.CredentialProviderConfig{TypeMeta: metav1.TypeMeta{APIVersion: kubeletv1.SchemeGroupVersion.String(), Kind: "CredentialProviderConfig"}}
	for _, given := range in.Profile.ImageCredentialProviders {
		defaults := credentialProviders[given.Name]
		provider := kubeletv1.CredentialProvider{
			Name: given.Name, MatchImages: orDefault(given.MatchImages, defaults.matchImages), Args: orDefault(given.Args, defaults.args),
			APIVersion: "credentialprovider.kubelet.k8s.io/v1", DefaultCacheDuration: &metav1.Duration{Duration: time.Minute},
		}
		config.Providers = append(config.Providers, provider)
		if slices.Contains(provider.Args, acrConfigPath) {
			files = append(files, file{acrConfigPath, 0o644, `{"useManagedIdentityExtension": true}`})
		}
	}
	encoded, err := json.Marshal(config)
	return append(files, file{credentialProviderConfigPath, 0o644, string(encoded)}), err
}

func orDefault(given, fallback []string) []string {
	if len(given) == 0 {
		return fallback
	}
	return given
}
