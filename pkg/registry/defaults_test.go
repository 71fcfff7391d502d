package registry

import (
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	registrytest "k8s.io/apiserver/pkg/registry/generic/testing"
	"k8s.io/apiserver/pkg/registry/rest"
	etcdtest "k8s.io/apiserver/pkg/storage/etcd3/testing"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

func TestWhichWritesStoreDefaults(t *testing.T) {
	_, etcd := etcdtest.NewUnsecuredEtcd3TestClientServer(t)
	type spec = v1beta1.MachineDeploymentSpec
	type deployment = *v1beta1.MachineDeployment
	withOverrides := poolFields + ", zones: [{name: a, provider: {simulated: {zone: a}}}]"
	for name, test := range map[string]struct {
		// bare is an object as v0.1.0 stored it.
		bare       bool
		edit       func(stored *spec, original spec)
		generation int64
		profile    string
		wantErr    string
	}{
		"the original again": {edit: func(s *spec, original spec) { *s = original }, generation: 1, profile: "ubuntu"},
		"own user data": {edit: func(s *spec, _ spec) {
			s.Template.Spec.OS.UserDataSecretRef = &v1beta1.SecretReference{Name: "own"}
		}, generation: 2},
		"a class": {edit: func(s *spec, _ spec) {
			s.Template.Spec.ClassName, s.Template.Spec.Account, s.Template.Spec.Provider, s.Zones = "class", "", v1beta1.ProviderSpec{}, nil
		}, generation: 2},
		"OnDelete":               {edit: func(s *spec, _ spec) { s.Strategy.Type = v1beta1.DeploymentOnDelete }, generation: 2, profile: "ubuntu"},
		"a long minReadySeconds": {edit: func(s *spec, _ spec) { s.MinReadySeconds = 3600 }, generation: 2, profile: "ubuntu"},
		"own user data and a profile": {edit: func(s *spec, _ spec) {
			s.Template.Spec.OS.UserDataSecretRef, s.Template.Spec.OS.Profile = &v1beta1.SecretReference{Name: "own"}, "flatcar"
		}, wantErr: "give only one of profile and userDataSecretRef"},
		"scaling a bare one":    {bare: true, edit: func(s *spec, _ spec) { s.Replicas = new(int32(2)) }, generation: 2},
		"respelling a bare one": {bare: true, edit: func(s *spec, _ spec) { s.Template.Spec.Provider.Simulated.Size = "medium" }, generation: 1},
		"changing a bare one":   {bare: true, edit: func(s *spec, _ spec) { s.Template.Spec.Provider.Simulated.Size = "large" }, generation: 2, profile: "ubuntu"},
	} {
		t.Run(name, func(t *testing.T) {
			s := storeOf(openRegistry(t, *etcd), "machinedeployments")
			ctx := registrytest.NewNamespaceScopeContext(s, "test")
			original, stored := withSpec(t, s, "pool", withOverrides).(deployment), &v1beta1.MachineDeployment{}
			original.Namespace, original.UID, original.Generation = "test", "uid", 1
			if test.bare {
				key, _ := s.KeyFunc(ctx, "pool") // the name is valid
				if err := s.Storage.Create(ctx, key, original.DeepCopy(), stored, 0, false); err != nil || !equality.Semantic.DeepEqual(stored.Spec, original.Spec) {
					t.Fatalf("it is read as %+v: %v", stored.Spec, err)
				}
			} else {
				created, err := s.Create(ctx, original.DeepCopy(), rest.ValidateAllObjectFunc, &metav1.CreateOptions{})
				if err != nil {
					t.Fatal(err)
				}
				stored = created.(deployment)
				if stored.Spec.Template.Spec.Provider.Simulated.Size != "medium" || !equality.Semantic.DeepEqual(stored.Spec.Zones, original.Spec.Zones) {
					t.Fatalf("it is stored as %+v", stored.Spec)
				}
			}

			test.edit(&stored.Spec, original.Spec)
			updated, _, err := s.Update(ctx, "pool", rest.DefaultUpdatedObjectInfo(stored), rest.ValidateAllObjectFunc, rest.ValidateAllObjectUpdateFunc, false, &metav1.UpdateOptions{})
			if err != nil || test.wantErr != "" {
				if err == nil || test.wantErr == "" || !strings.Contains(err.Error(), test.wantErr) {
					t.Fatalf("the update returned %v", err)
				}
				return
			}
			if d := updated.(deployment); d.Generation != test.generation || d.Spec.Template.Spec.OS.Profile != test.profile {
				t.Errorf("its generation is %d, and its profile %q", d.Generation, d.Spec.Template.Spec.OS.Profile)
			}
		})
	}
}

// A controller-manager that compares spellings would replace, without end, a copy that differed from its template.
func TestACopyOfATemplateGetsNoDefaultsOfItsOwn(t *testing.T) {
	owned := metav1.ObjectMeta{OwnerReferences: []metav1.OwnerReference{{APIVersion: groupVersion.String(), Controller: new(true)}}}
	set := &v1beta1.MachineSet{ObjectMeta: owned}
	if machineSetKind().(*kind[*v1beta1.MachineSet]).storeDefaults(set); set.Spec.Template.Spec.OS.Profile != "" {
		t.Error("a deployment's set has got defaults")
	}
	for name, m := range map[string]*v1beta1.Machine{
		"a set":             {ObjectMeta: owned},
		"a class":           {Spec: v1beta1.MachineSpec{ClassName: "class", Account: "lab"}},
		"the control plane": {ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{v1beta1.ControlPlaneSetLabel: "cluster"}}},
		"nothing":           {},
	} {
		if machineKind().(*kind[*v1beta1.Machine]).storeDefaults(m); (m.Spec.OS.Profile != "") != (name == "nothing") {
			t.Errorf("a Machine of %s has the profile %q", name, m.Spec.OS.Profile)
		}
	}
}
