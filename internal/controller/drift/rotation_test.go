package drift

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	certutil "k8s.io/client-go/util/cert"

	"github.com/remuda-io/remuda/internal/node/join"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	fc "github.com/remuda-io/remuda/test/fakecluster"
)

func TestARotationIsDriftAndAnotherSpellingIsNot(t *testing.T) {
	newCA := func() string {
		certificates, _, err := certutil.GenerateSelfSignedCertKey("ca.example", nil, nil)
		fc.WantError(t, err, "")
		return string(certificates)
	}
	one, two := newCA(), newCA()
	config := func(edit func(*v1beta1.JoinSettings)) fc.Object {
		config := fc.Make[v1beta1.FleetConfig]("default", `spec: {join: {apiServerURL: "https://api.example", proxy: {httpsProxy: "http://proxy.example", noProxy: [a, b], secretRef: {name: login}}}}`)
		config.Spec.Join.CABundle, config.Spec.Join.TrustedCABundle = one, one+two
		edit(&config.Spec.Join)
		return config
	}
	secret := func(name, metadata, password string) fc.Object {
		secret := fc.Make[corev1.Secret]("remuda-system/"+name, "metadata: {%s}", metadata)
		secret.Data = map[string][]byte{"username": []byte("me"), "password": []byte(password)}
		return secret
	}
	for name, tc := range map[string]struct {
		edit fc.Object
		want string
	}{
		"a second CA":      {config(func(s *v1beta1.JoinSettings) { s.CABundle += two }), "the cluster's CA"},
		"fewer trusted":    {config(func(s *v1beta1.JoinSettings) { s.TrustedCABundle = one }), "the trusted CAs"},
		"another proxy":    {config(func(s *v1beta1.JoinSettings) { s.Proxy.HTTPSProxy += ":3128" }), "the proxy"},
		"a mirror":         {config(func(s *v1beta1.JoinSettings) { s.RegistryMirrors = []v1beta1.RegistryMirror{{Registry: "a"}} }), "the registry mirrors"},
		"the proxy's":      {secret("login", "", "new"), "the Secret login"},
		"a file's":         {secret("file", "", "new"), "the Secret file"},
		"a Secret's label": {secret("file", "labels: {a: b}", "old"), ""},
		"another spelling": {config(func(s *v1beta1.JoinSettings) {
			s.CABundle, s.TrustedCABundle, s.Proxy.NoProxy = strings.ReplaceAll(one, "\n", "\r\n"), two+"\n"+one, []string{"b", "a"}
		}), ""},
	} {
		fc.Test(t, name, func(t *testing.T, c *fc.Cluster) {
			before := []fc.Object{config(func(*v1beta1.JoinSettings) {}), secret("login", "", "old"), secret("file", "", "old")}
			c.Put(before...)
			c.Put(fc.Make[v1beta1.OperatingSystemProfile]("custom", `spec: {extends: ubuntu, files: [{path: /a, contentFrom: {name: file, key: password}}]}`),
				fc.Make[v1beta1.Machine]("a/m", `spec: {os: {profile: custom}}, status: {provisionedAt: "2000-01-01T00:00:00Z"}`))
			c.Run(New(c.Env))
			wantDrift(c, "")
			c.Put(tc.edit)
			c.Settle()
			var message string
			if drifted := meta.FindStatusCondition(fc.Get[v1beta1.Machine](c, "a/m").Status.Conditions, "Drifted"); drifted != nil {
				message = strings.TrimPrefix(drifted.Reason+drifted.Message, "Jointhe machine has an earlier version of ")
			}
			if message != tc.want {
				t.Errorf("the drift is %q, want %q", message, tc.want)
			}
			c.WantIdle()
			c.Put(before...)
			c.Settle()
			wantDrift(c, "")

			digests := func() string {
				text, err := json.Marshal(fc.Get[v1beta1.Machine](c, "a/m").Status.JoinDigests.Secrets)
				c.Must(err)
				return string(text)
			}
			first := digests()
			c.Remove(fc.Get[corev1.Secret](c, "remuda-system/"+join.DigestKeySecret))
			c.Settle()
			c.Put(before...)
			c.Pass(time.Minute)
			if wantDrift(c, ""); digests() == first {
				t.Errorf("with another key, the digests are still %s", first)
			}
		})
	}
}
