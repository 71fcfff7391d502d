package cli

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

func TestATrialNeverTakesAnInstanceThatExists(t *testing.T) {
	for _, spec := range []v1beta1.MachineSpec{{ProviderID: "aws:///a/i-1"}, {Key: "a"}, {InstanceName: "a"}, {Role: v1beta1.RoleControlPlane}} {
		if _, err := trialMachine("lab", spec); err == nil {
			t.Errorf("%+v was accepted", spec)
		}
	}
	m, err := trialMachine("lab", v1beta1.MachineSpec{Deletion: v1beta1.DeletionSettings{Instance: v1beta1.InstanceRelease}})
	if err != nil || m.Spec.Account != "lab" || m.Spec.Deletion.Instance != "" || len(m.Spec.Node.Taints) != 1 {
		t.Errorf("got %+v, %v", m, err)
	}
}

func TestAReportDoesNotSayWhereTheCloudIs(t *testing.T) {
	account := v1beta1.CloudAccountSpec{Endpoint: "https://vcenter.corp.example:8443", Project: "payroll"}
	got := publishable("Post \"https://login.corp.example/x?a=b\": vcenter.corp.example is 10.1.2.3,\n in payroll, with abcdef.0123456789abcdef", account)
	if want := `Post "[redacted]": [redacted] is [redacted], in [redacted], with [redacted]`; got != want {
		t.Errorf("got %s", got)
	}
}

func TestEachLeftoverIsNamed(t *testing.T) {
	account := &v1beta1.CloudAccount{}
	account.Status.Orphans = []v1beta1.Orphan{{Key: "ours"}}
	claims := []v1beta1.IPClaim{{Spec: v1beta1.IPClaimSpec{AddressClaim: v1beta1.AddressClaim{Key: "ours"}}}}
	got := fmt.Sprint(leftovers("ours", account, claims, make([]corev1.Node, 1)))
	for _, want := range []string{"not Ready", "lists an instance", "address", "Node"} {
		if !strings.Contains(got, want) {
			t.Errorf("%q lacks %q", got, want)
		}
	}
	account.Status.Conditions = []metav1.Condition{{Type: v1beta1.ConditionReady, Status: metav1.ConditionTrue}}
	if err := leftovers("another", account, claims, nil); err != nil {
		t.Error(err)
	}
}
