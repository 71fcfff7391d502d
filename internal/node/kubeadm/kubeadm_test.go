package kubeadm

import (
	"bytes"
	"crypto/x509"
	"encoding/pem"
	"maps"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	certutil "k8s.io/client-go/util/cert"
)

func TestAConfigThatNoMachineCouldJoinWithIsRejected(t *testing.T) {
	for text, want := range map[string]string{
		"{kubernetesVersion: v1.33.4, controlPlaneEndpoint: api}": "",
		"{kubernetesVersion: v1.33.4}":                            "no controlPlaneEndpoint",
		"":                                                        "no kubernetesVersion",
		"[":                                                       "cannot be read",
	} {
		config, err := parseConfig(&corev1.ConfigMap{Data: map[string]string{ConfigKey: text}})
		if (want == "" && (err != nil || config.Version != "1.33.4" || config.ExternalEtcd)) || (want != "" && (err == nil || !strings.Contains(err.Error(), want))) {
			t.Errorf("%s gives %+v, %v", text, config, err)
		}
	}
}

func TestAnUpgradeChangesOnlyTheVersion(t *testing.T) {
	const before = "apiServer:\n  extraArgs:\n  - name: a\n    value: \"on\"\ncontrolPlaneEndpoint: api\netcd:\n  external:\n    endpoints:\n    - https://etcd\nkubernetesVersion: v1.33.4\n"
	after, err := withVersion(before, "1.34.3")
	if err != nil || after != strings.Replace(before, "1.33.4", "1.34.3", 1) {
		t.Errorf("got %s, %v", after, err)
	}
	if config, err := parseConfig(&corev1.ConfigMap{Data: map[string]string{ConfigKey: after}}); err != nil || !config.ExternalEtcd {
		t.Errorf("got %+v, %v", config, err)
	}
}

func TestPKI(t *testing.T) {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	certificate, key, err := certutil.GenerateSelfSignedCertKey("ours", nil, nil)
	must(err)
	stranger, strangersKey, err := certutil.GenerateSelfSignedCertKey("theirs", nil, nil)
	must(err)
	parsed, err := certutil.ParseCertsPEM(certificate)
	must(err)
	public, err := x509.MarshalPKIXPublicKey(parsed[0].PublicKey)
	must(err)
	good := map[string][]byte{"sa.key": key, "sa.pub": pem.EncodeToMemory(&pem.Block{Type: "PUBLIC KEY", Bytes: public}), "unrelated": key}
	for _, name := range []string{"ca", "front-proxy-ca", "etcd-ca"} {
		good[name+".crt"], good[name+".key"] = certificate, key
	}

	for name, content := range map[string][]byte{"etcd-ca.key": nil, "ca.key": strangersKey, "sa.key": strangersKey, "sa.pub": []byte("text")} {
		data := maps.Clone(good)
		data[name] = content
		if _, err := ParsePKI(&corev1.Secret{Data: data}, false); err == nil || !strings.Contains(err.Error(), name) {
			t.Errorf("a wrong %s gives %v", name, err)
		}
	}
	if _, err := ParsePKI(&corev1.Secret{Data: good}, true); err == nil || !strings.Contains(err.Error(), "external-etcd.key") {
		t.Errorf("an external etcd without its files gives %v", err)
	}

	pki, err := ParsePKI(&corev1.Secret{Data: good}, false)
	must(err)
	_, err = pki.EtcdTLS(time.Now())
	must(err)
	if !pki.TrustedBy(string(stranger)+string(certificate)) || pki.TrustedBy(string(stranger)) {
		t.Error("it mistakes whose CA it has")
	}
	first, sealed, err := pki.Seal("one")
	must(err)
	requeueAfter, _, _ := pki.Seal("one")
	other, _, _ := pki.Seal("two")
	if !bytes.Equal(first, requeueAfter) || bytes.Equal(first, other) || len(sealed) != 8 {
		t.Errorf("the key does not follow the token, or %d files were sealed", len(sealed))
	}
}
