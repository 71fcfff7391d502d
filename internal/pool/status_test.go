package pool

import (
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

func TestARejectionFollowsItsCauseAndNotTheMachinesName(t *testing.T) {
	p := &Pool{Object: &v1beta1.MachineSet{}, Status: &v1beta1.PoolStatus{
		Conditions: []metav1.Condition{{Type: v1beta1.ConditionBlocked, Reason: v1beta1.ReasonCreateRefused, Message: "an earlier cause"}},
	}}
	rejected := func(name string) string {
		causes := field.ErrorList{field.NotFound(field.NewPath("spec", "os", "bootImage"), "ubuntu")}
		return p.ExplainRejection(apierrors.NewInvalid(schema.GroupKind{Kind: "Machine"}, name, causes)).Message
	}
	if first, second := rejected("pool-b"), rejected("pool-c"); first != second || !strings.Contains(first, "spec.os.bootImage") {
		t.Errorf("the messages are %q and %q", first, second)
	}
}
