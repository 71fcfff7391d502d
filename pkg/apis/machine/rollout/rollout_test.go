package rollout

import (
	"fmt"
	"reflect"
	"slices"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/remuda-io/remuda/pkg/apis/machine/meaning"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

var epoch = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

func TestBudgetsRound(t *testing.T) {
	for _, test := range []struct {
		replicas           int32
		surge, unavailable string
		want               [2]int
	}{
		{10, "25%", "25%", [2]int{3, 2}},
		{1, "1%", "1%", [2]int{1, 0}},
		{3, "0", "10%", [2]int{0, 1}},
		{2, "0", "5", [2]int{0, 2}},
	} {
		var spec v1beta1.MachineDeploymentSpec
		spec.Replicas = &test.replicas
		spec.Strategy.RollingUpdate = &v1beta1.RollingUpdate{MaxSurge: new(intstr.Parse(test.surge)), MaxUnavailable: new(intstr.Parse(test.unavailable))}
		if surge, unavailable := Budgets(&spec); [2]int{surge, unavailable} != test.want {
			t.Errorf("%+v gives %d and %d", test, surge, unavailable)
		}
	}
}

func TestMachinesBornTogetherExpireApart(t *testing.T) {
	const maxAge = 100 * time.Hour
	perHour := map[time.Duration]int{}
	for i := range 1000 {
		m := &v1beta1.Machine{ObjectMeta: metav1.ObjectMeta{CreationTimestamp: metav1.NewTime(epoch)}, Spec: v1beta1.MachineSpec{Key: fmt.Sprint(i)}}
		perHour[Expiry(m, maxAge).Sub(epoch).Truncate(time.Hour)]++
	}
	for age, count := range perHour {
		if age < maxAge*9/10 || age >= maxAge || count > 150 {
			t.Errorf("%d expire at the age of %v", count, age)
		}
	}
}

// Machines store hashes of these types. A new field that is written when it is unset would change every
// hash, and so have an upgrade replace the fleet.
func TestAnUnsetFieldIsNoPartOfAStoredHash(t *testing.T) {
	unset := []any{v1beta1.ProviderOverrides{}, v1beta1.OperatingSystemProfileSpec{}}
	for field := range reflect.TypeFor[v1beta1.ProviderOverrides]().Fields() {
		unset = append(unset, reflect.New(field.Type.Elem()).Interface())
	}
	for _, value := range unset {
		if meaning.SpellingHash(value) != "" {
			t.Errorf("an empty %T is written with fields", value)
		}
	}
}

func TestImpact(t *testing.T) {
	var before v1beta1.MachineDeploymentSpec
	before.Template.Spec = v1beta1.MachineSpec{Account: "lab", KubernetesVersion: "1.33.0"}
	before.Zones = []v1beta1.Zone{{Name: "a"}, {Name: "b"}}
	var members []Member
	for i, zone := range []string{"a", "a", "b"} {
		m := &v1beta1.Machine{ObjectMeta: metav1.ObjectMeta{UID: types.UID(fmt.Sprint(i)), CreationTimestamp: metav1.NewTime(epoch.Add(-time.Duration(i) * 24 * time.Hour))}}
		m.Spec.Zone = zone
		members = append(members, Member{m, &v1beta1.MachineSet{Spec: v1beta1.MachineSetSpec{PoolSpec: before.PoolSpec}}})
	}

	type spec = v1beta1.MachineDeploymentSpec
	for _, test := range []struct {
		edit func(*spec)
		want string
	}{
		{func(s *spec) { s.Replicas = new(int32(9)) }, ""},
		{func(s *spec) { s.Template.Spec.Node.Labels = map[string]string{"a": "b"} }, ""},
		{func(s *spec) { s.Zones = append(s.Zones, v1beta1.Zone{Name: "c"}) }, ""},
		{func(s *spec) { s.Zones = slices.Delete(s.Zones, 0, 1) }, "changing spec.zones, spec.sizes or spec.fallbacks replaces 2 of 3 Machines"},
		{func(s *spec) { s.Template.Spec.KubernetesVersion = "1.34.0" }, "changing spec.template.spec.kubernetesVersion replaces 3 of 3 Machines"},
		{func(s *spec) { s.Template.Spec.Account, s.Paused = "other", true }, "changing spec.template.spec.account replaces 3 of 3 Machines, once the deployment is resumed"},
		{func(s *spec) { s.RestartAt = &metav1.Time{Time: epoch} }, "changing spec.restartAt replaces 3 of 3 Machines"},
		{func(s *spec) { s.MaxAge = &v1beta1.Duration{Duration: 36 * time.Hour} }, ""},
		{func(s *spec) {
			s.MaxAge, s.Strategy.ReplaceOn = &v1beta1.Duration{Duration: 36 * time.Hour}, []v1beta1.DriftReason{v1beta1.DriftMaxAge}
		}, "changing spec.maxAge or spec.strategy.replaceOn replaces 1 of 3 Machines"},
	} {
		after := before.DeepCopy()
		test.edit(after)
		if got := Impact(&before, after, members, epoch); got != test.want || (got != "" && !MayReplace(&before, after)) {
			t.Errorf("got %q, want %q", got, test.want)
		}
	}
}

func TestAnEmptyValueThatMeansSomethingIsAChange(t *testing.T) {
	kubelet := func(config string) v1beta1.OSSpec {
		return v1beta1.OSSpec{KubeletConfig: runtime.RawExtension{Raw: []byte(config)}}
	}
	inPool := func(pool *string) v1beta1.ProviderOverrides {
		return v1beta1.ProviderOverrides{VSphere: &v1beta1.VSphereOverrides{ResourcePool: pool}}
	}
	for want, pair := range map[string][2]any{
		"labels.role":              {v1beta1.NodeSettings{Labels: map[string]string{"a": "b"}}, v1beta1.NodeSettings{Labels: map[string]string{"a": "b", "role": ""}}},
		"kubeletConfig.resolvConf": {kubelet(`{"maxPods":9}`), kubelet(`{"maxPods":9,"resolvConf":""}`)},
		"kubeletConfig.clusterDNS": {kubelet(`{"maxPods":9}`), kubelet(`{"maxPods":9,"clusterDNS":null}`)},
		"vsphere.resourcePool":     {inPool(nil), inPool(new(""))},
	} {
		if got := meaning.Differences("", pair[0], pair[1]); !slices.Equal(got, []string{want}) || meaning.Hash(pair[0]) == meaning.Hash(pair[1]) {
			t.Errorf("%s: the differences are %v, and the hashes %s and %s", want, got, meaning.Hash(pair[0]), meaning.Hash(pair[1]))
		}
	}
}
