package apiserver

import (
	"errors"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	genericoptions "k8s.io/apiserver/pkg/server/options"
	"k8s.io/client-go/discovery/fake"
	clienttesting "k8s.io/client-go/testing"

	"github.com/remuda-io/remuda/internal/apiserver/store"
)

func TestTheServerRestartsWhenAnUpgradeBringsAdmissionPolicies(t *testing.T) {
	admission := &metav1.APIResourceList{GroupVersion: "admissionregistration.k8s.io/v1", APIResources: []metav1.APIResource{{Name: "validatingadmissionpolicies"}}}
	host, o := &fake.FakeDiscovery{Fake: &clienttesting.Fake{Resources: []*metav1.APIResourceList{admission}}}, &options{recommended: genericoptions.NewRecommendedOptions("", nil)}
	if err := errors.Join(o.fitToHost(host), o.stillFits(host)); err != nil || len(o.lacking) != 2 {
		t.Fatalf("it lacks %v: %v", o.lacking, err)
	}
	admission.APIResources = append(admission.APIResources, metav1.APIResource{Name: "mutatingadmissionpolicies"})
	if err := o.stillFits(host); !errors.Is(err, store.ErrRestart) {
		t.Errorf("got %v", err)
	}
}
