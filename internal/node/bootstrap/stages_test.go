package bootstrap

import (
	"bytes"
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"maps"
	"reflect"
	"strings"
	"testing"

	"github.com/remuda-io/remuda/internal/node/bootstrap/userdata"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/pkg/cloud"
)

// everyProvider has each member of the union, empty.
func everyProvider() (all []v1beta1.ProviderSpec) {
	for i := range reflect.TypeFor[v1beta1.ProviderSpec]().NumField() {
		var provider v1beta1.ProviderSpec
		member := reflect.ValueOf(&provider).Elem().Field(i)
		member.Set(reflect.New(member.Type().Elem()))
		all = append(all, provider)
	}
	return all
}

const mark = "MARKED-SECRET"

// withSecrets gives a machine every kind of secret, and returns how many that is.
func withSecrets(in Input) (Input, int) {
	fromSecret := v1beta1.SecretKeyReference{Name: "files", Key: "password"}
	in.Profile.Files = []v1beta1.ProfileFile{{Path: "/etc/it's secret", ContentFrom: &fromSecret}, {Path: "/etc/motd", Content: "public"}}
	in.Profile.Subscription = &v1beta1.RHELSubscription{Organization: "org", SecretRef: v1beta1.SecretReference{Name: "rhel"}}
	in.Secrets = map[v1beta1.SecretKeyReference][]byte{fromSecret: []byte(mark), activationKey(in.Profile.Subscription): []byte(mark + "\n")}
	login := &v1beta1.SecretReference{Name: "login"}
	in.Secrets[loginKeys(login)[0]], in.Secrets[loginKeys(login)[1]] = []byte("me"), []byte(mark)
	in.Join.Proxy = v1beta1.ProxySettings{HTTPSProxy: "http://proxy.example", SecretRef: login}
	in.Join.RegistryMirrors = []v1beta1.RegistryMirror{{Registry: "_default", Endpoints: []string{"https://mirror.example"}, SecretRef: login}}
	in.ControlPlane = &ControlPlane{CertificateKey: mark, Files: map[string][]byte{"/etc/kubernetes/encryption.yaml": []byte(mark)}}
	return in, 6
}

func marked(files map[string][]byte) (paths []string) {
	for path, content := range files {
		if bytes.Contains(content, []byte(mark)) || bytes.Contains(content, base64.StdEncoding.AppendEncode(nil, []byte("me:"+mark))) {
			paths = append(paths, path)
		}
	}
	return paths
}

func TestUserDataHasNoSecretButTheToken(t *testing.T) {
	t.Parallel()
	for _, profile := range v1beta1.BuiltInProfiles() {
		for _, provider := range everyProvider() {
			for _, traits := range []cloud.Traits{{}, {MaxUserData: 16 << 10}, {MaxUserData: 16 << 10, GzipUserData: true}} {
				in, secrets := withSecrets(input(profile))
				in.Machine.Spec.Provider = provider
				stages, first, fetched := renderStages(t, in, traits)
				stage := userdata.ReadFirstStage(first)
				if len(marked(first)) > 0 || bytes.Contains(stages.Boot.UserData, []byte(mark)) || len(marked(fetched)) != secrets ||
					!stage.Fetches || stage.Config.BearerToken != in.Token || !bytes.Equal(stage.Config.CAData, clusterCA) {
					t.Fatalf("%s on %s with %+v: the user data has the secrets %q, and %q are fetched with %+v", profile, provider.Name(), traits, marked(first), marked(fetched), stage)
				}
			}
		}
	}
}

func noise(bytes int) string {
	random := make([]byte, bytes)
	_, _ = rand.Read(random) // it never fails
	return base64.StdEncoding.EncodeToString(random)
}

func TestWhatDoesNotFitInTheUserDataIsFetched(t *testing.T) {
	for _, profile := range []string{v1beta1.ProfileUbuntu, v1beta1.ProfileFlatcar} {
		for _, gzip := range []bool{true, false} {
			in, traits := input(profile), cloud.Traits{MaxUserData: 16 << 10, GzipUserData: gzip}
			in.Profile.Files = []v1beta1.ProfileFile{{Path: "/etc/large", Content: noise(300 << 10)}}
			in.Profile.PreJoinCommands = []string{noise(20 << 10)}
			_, whole := render(t, in, cloud.Traits{})
			stages, first, fetched := renderStages(t, in, traits)
			t.Logf("%s, gzip %t: %d bytes", profile, gzip, len(stages.Boot.UserData))
			fetches := userdata.ReadFirstStage(first).Fetches
			maps.Copy(first, fetched)
			if first[userdata.TokenPath] = whole[userdata.TokenPath]; !fetches || !maps.EqualFunc(first, whole, bytes.Equal) {
				t.Errorf("%s, gzip %t: two stages give other files than one", profile, gzip)
			}
		}
	}
}

func TestAMachineWithoutSecretsFetchesNothing(t *testing.T) {
	for _, profile := range v1beta1.BuiltInProfiles() {
		in := input(profile)
		in.Join.Proxy.HTTPSProxy, in.Profile.Files = "http://proxy.example", []v1beta1.ProfileFile{{Path: "/etc/motd", Content: "public"}}
		stages, first, _ := renderStages(t, in, cloud.Traits{MaxUserData: 16 << 10, GzipUserData: true})
		if stages.Fetched != nil || userdata.ReadFirstStage(first).Fetches || string(first["/etc/motd"]) != "public" {
			t.Errorf("%s: it fetches %d bytes", profile, len(stages.Fetched))
		}
	}
}

func TestTooMuchIsReportedWithBothSizes(t *testing.T) {
	stages, err := Render(input(v1beta1.ProfileUbuntu), cloud.Traits{MaxUserData: 2048, GzipUserData: true})
	if want := fmt.Sprintf("is %d bytes, and the cloud takes at most 2048", len(stages.Boot.UserData)); cloud.KindOf(err) != cloud.InvalidConfig || !strings.Contains(err.Error(), want) {
		t.Errorf("got %v", err)
	}
	in := input(v1beta1.ProfileUbuntu)
	in.Profile.Files = []v1beta1.ProfileFile{{Path: "/etc/large", Content: noise(1 << 20)}}
	if _, err := Render(in, cloud.Traits{MaxUserData: 16 << 10}); cloud.KindOf(err) != cloud.InvalidConfig || !strings.Contains(err.Error(), "serves at most 1024000") {
		t.Errorf("got %v", err)
	}
}
