package csr

import (
	"testing"
	"time"

	certificatesv1 "k8s.io/api/certificates/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

func TestTheNodeBootstrapperNeedsAllOfOpenShiftsEvidence(t *testing.T) {
	for _, test := range []struct {
		want  string
		spoil func(*request, *v1beta1.Machine)
	}{
		{"", func(*request, *v1beta1.Machine) {}},
		{"groups", func(csr *request, _ *v1beta1.Machine) { csr.Spec.Groups = append(csr.Spec.Groups, "more") }},
		{"two hours", func(csr *request, _ *v1beta1.Machine) { csr.CreationTimestamp = metav1.Unix(3*3600, 0) }},
		{"two hours", func(_ *request, m *v1beta1.Machine) { m.CreationTimestamp = metav1.Unix(700, 0) }},
		{"joined already", func(_ *request, m *v1beta1.Machine) { m.Status.NodeRef = &v1beta1.NodeReference{} }},
		{"usages", func(csr *request, _ *v1beta1.Machine) { csr.Spec.Usages[0] = certificatesv1.UsageServerAuth }},
	} {
		m, csr := &v1beta1.Machine{}, requestFor(t, "worker", certificatesv1.UsageClientAuth)
		m.CreationTimestamp = metav1.Unix(0, 0)
		csr.CreationTimestamp, csr.Spec.Groups = metav1.NewTime(m.CreationTimestamp.Add(10*time.Minute)), sets.List(bootstrapperGroups)
		test.spoil(csr, m)
		wantRejection(t, test.want, checkBootstrapper(csr, "worker", m), test.want)
	}
}
