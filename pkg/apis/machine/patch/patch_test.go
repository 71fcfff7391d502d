package patch

import (
	"context"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

// recorder keeps the last request as its subresources, a space and its body.
type recorder struct{ sent string }

func (r *recorder) Patch(_ context.Context, _ string, _ types.PatchType, data []byte, _ metav1.PatchOptions, subresources ...string) (*v1beta1.Machine, error) {
	r.sent = string(data)
	for _, subresource := range subresources {
		r.sent = subresource + " " + r.sent
	}
	return nil, nil
}

func TestOnlyChangesAndPreconditionsAreSent(t *testing.T) {
	before := &v1beta1.Machine{
		ObjectMeta: metav1.ObjectMeta{Name: "one", UID: "u", ResourceVersion: "7", Finalizers: []string{"ours"}, Labels: map[string]string{"kept": "1", "dropped": "1"}},
		Spec:       v1beta1.MachineSpec{Account: "lab"},
		Status:     v1beta1.MachineStatus{Zone: "a", Region: "north", Conditions: []metav1.Condition{{Type: "Ready"}}},
	}
	for name, test := range map[string]struct {
		write  func(context.Context, Client[*v1beta1.Machine], *v1beta1.Machine, *v1beta1.Machine) (*v1beta1.Machine, error)
		change func(*v1beta1.Machine)
		want   string
	}{
		"no change":   {Object[*v1beta1.Machine], func(*v1beta1.Machine) {}, `{"metadata":{"resourceVersion":"7","uid":"u"}}`},
		"a finalizer": {Object[*v1beta1.Machine], func(m *v1beta1.Machine) { m.Finalizers = nil }, `{"metadata":{"finalizers":null,"resourceVersion":"7","uid":"u"}}`},
		"a label":     {Object[*v1beta1.Machine], func(m *v1beta1.Machine) { delete(m.Labels, "dropped") }, `{"metadata":{"labels":{"dropped":null},"resourceVersion":"7","uid":"u"}}`},
		"the status": {Status[*v1beta1.Machine], func(m *v1beta1.Machine) { m.Spec.Account, m.Status.Zone, m.Status.Region = "other", "b", "" },
			`status {"metadata":{"resourceVersion":"7","uid":"u"},"status":{"region":null,"zone":"b"}}`},
		"the last condition": {Status[*v1beta1.Machine], func(m *v1beta1.Machine) { m.Status.Conditions = nil },
			`status {"metadata":{"resourceVersion":"7","uid":"u"},"status":{"conditions":null}}`},
	} {
		client, after := &recorder{}, before.DeepCopy()
		test.change(after)
		if _, err := test.write(t.Context(), client, before, after); err != nil || client.sent != test.want {
			t.Errorf("%s: sent %s (%v), want %s", name, client.sent, err, test.want)
		}
	}
}
