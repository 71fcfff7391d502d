package e2e

import (
	"bytes"
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/remuda-io/remuda/pkg/apis/machine/bootfiles"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/test/harness"
)

func TestAMachinesSecretsAreServedOnlyToItAndOnlyUntilItJoins(t *testing.T) {
	f := harness.New(t)
	const password = "password-of-the-registry"
	f.Kubectl("create", "secret", "generic", f.Namespace, "-n", v1beta1.SystemNamespace, "--from-literal=password="+password)
	createProfile(f, v1beta1.OperatingSystemProfileSpec{Extends: v1beta1.ProfileFlatcar, Files: []v1beta1.ProfileFile{
		{Path: "/etc/password", ContentFrom: &v1beta1.SecretKeyReference{Name: f.Namespace, Key: "password"}},
	}})
	account := f.NewAccount("simulated")
	account.Spec.OS.Profile = f.Namespace
	one, other := newJoiner(f, account, "one"), newJoiner(f, account, "other")
	f.WaitMachines(2, "to have fetched its files", func(m *v1beta1.Machine) bool {
		_, fetched := m.Latest(v1beta1.HistoryFetch)
		return fetched
	})
	offered := func(j *joiner) ([]byte, error) {
		offer, err := f.Kube.CoreV1().ConfigMaps(v1beta1.SystemNamespace).Get(f.Ctx, bootfiles.ConfigMapName(j.machine), metav1.GetOptions{})
		return offer.BinaryData[bootfiles.DataKey], err
	}
	if sealed, err := offered(one); err != nil || bytes.Contains(sealed, []byte("/etc/password")) {
		t.Errorf("the files are stored in the clear: %v", err)
	}

	withOthersKey := one.stage
	withOthersKey.Config = other.stage.Config
	_, wrongKey := withOthersKey.Fetch(f.Ctx, one.token)
	if !apierrors.IsForbidden(wrongKey) {
		t.Errorf("a fetch with another key returned %v", wrongKey)
	}
	for who, client := range map[string]kubernetes.Interface{"another Machine": other.token, "an administrator": f.Kube} {
		if _, err := one.stage.Fetch(f.Ctx, client); !apierrors.IsForbidden(err) {
			t.Errorf("a fetch by %s returned %v", who, err)
		}
	}
	if files, err := one.stage.Fetch(f.Ctx, one.token); err != nil || string(files["/etc/password"]) != password {
		t.Fatalf("when the machine asks again, the file is %q: %v", files["/etc/password"], err)
	}

	one.register(one.request(one.token, one.instance.Name).waitIssued())
	if _, err := one.stage.Fetch(f.Ctx, one.token); !apierrors.IsForbidden(err) && !apierrors.IsUnauthorized(err) {
		t.Errorf("a fetch after the join returned %v", err)
	}
	history := f.Kubectl("get", "machine", "one", "-o", "jsonpath={range .status.history[*]}{.action} {end}{.status.history[1].requestedBy}")
	if want := "Create Fetch Fetch Join system:bootstrap:" + one.stage.Config.BearerToken[:6]; history != want {
		t.Errorf("the history is %q, want %q", history, want)
	}

	var err error
	fetches := 0
	for ; fetches < 20 && err == nil; fetches++ {
		_, err = other.stage.Fetch(f.Ctx, other.token)
	}
	if fetches != 10 || !apierrors.IsForbidden(err) || !strings.Contains(err.Error(), "fetched 10 times") {
		t.Errorf("%d fetches ended with %v", fetches, err)
	}
	f.Must(f.Machines().Delete(f.Ctx, "other", metav1.DeleteOptions{}))
	f.WaitGone("other")
	for _, j := range []*joiner{one, other} {
		if _, err := offered(j); !apierrors.IsNotFound(err) {
			t.Errorf("the files of %s are left: %v", j.machine.Name, err)
		}
	}
}
