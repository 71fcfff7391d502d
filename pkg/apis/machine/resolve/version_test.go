package resolve

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"pgregory.net/rapid"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

// content sets, unless it is given "", and returns one field of an object of each kind, and its replaceWithin.
func content(object Versioned, value string) (string, **v1beta1.Duration) {
	var field *string
	var within **v1beta1.Duration
	switch o := object.(type) {
	case *v1beta1.BootImage:
		field, within = &o.Spec.Images[0].Image, &o.Spec.ReplaceWithin
	case *v1beta1.MachineClass:
		field, within = &o.Spec.Account, &o.Spec.ReplaceWithin
	case *v1beta1.OperatingSystemProfile:
		field, within = &o.Spec.Extends, &o.Spec.ReplaceWithin
	}
	if value != "" {
		*field = value
	}
	return *field, within
}

func TestTheLastGoodVersionIsTheLatestThatWorkedUntilItIsWithdrawn(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		object := []Versioned{
			&v1beta1.BootImage{Spec: v1beta1.BootImageSpec{Images: make([]v1beta1.BootImageEntry, 1)}}, &v1beta1.MachineClass{}, &v1beta1.OperatingSystemProfile{},
		}[rapid.IntRange(0, 2).Draw(t, "kind")]
		current, good, worked := "a", "", false
		content(object, current)
		now := time.Unix(1e9, 0)
		var superseded time.Time
		var within time.Duration
		edit := func(change func()) {
			old := object.DeepCopyObject().(Versioned)
			change()
			Supersede(object, old, now)
		}
		asking := &v1beta1.Machine{ObjectMeta: metav1.ObjectMeta{Annotations: map[string]string{v1beta1.LastGoodAnnotation: "BootImage,Class,Profile"}}}

		t.Repeat(map[string]func(*rapid.T){
			"edit": func(t *rapid.T) {
				next := rapid.SampledFrom([]string{"a", "b", "c", "d"}).Draw(t, "content")
				edit(func() { content(object, next) })
				switch {
				case next == current:
				case next == good:
					good, worked = "", true
				case worked:
					good, worked, superseded = current, false, now
				}
				current = next
			},
			"set a deadline": func(t *rapid.T) {
				within = time.Duration(rapid.IntRange(1, 3).Draw(t, "hours")) * time.Hour
				_, field := content(object, "")
				edit(func() { *field = &v1beta1.Duration{Duration: within} })
			},
			"pass": func(*rapid.T) { VersionsOf(object).Status.State, worked = v1beta1.VersionGood, true },
			"wait": func(*rapid.T) { now = now.Add(time.Hour) },
			"": func(t *rapid.T) {
				want := good
				if good == "" || (within > 0 && now.Sub(superseded) >= within) {
					want = current
				}
				asked, _ := content(VersionFor(asking, object, now), "")
				plain, _ := content(VersionFor(&v1beta1.Machine{}, object, now), "")
				if state := VersionsOf(object).Status.State; asked != want || plain != current || (state == v1beta1.VersionGood) != worked {
					t.Fatalf("Machines get %s and %s in the state %q, want %s and %s", asked, plain, state, want, current)
				}
			},
		})
	})
}

func TestTheLastGoodClassHasItsOwnSizeAndTodaysNamespaces(t *testing.T) {
	old := &v1beta1.MachineClass{Spec: v1beta1.MachineClassSpec{Account: "old", Provider: v1beta1.ProviderSpec{Simulated: &v1beta1.SimulatedSpec{}}, AllowedNamespaces: &metav1.LabelSelector{}}}
	old.Status.Version.State, old.Status.Capacity = v1beta1.VersionGood, corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("2")}
	old.Status.Capacities = []v1beta1.MeasuredCapacity{{Key: SizeKey("old", &old.Spec.Provider), Capacity: old.Status.Capacity.DeepCopy()}}
	class := old.DeepCopy()
	class.Spec, class.Generation = v1beta1.MachineClassSpec{Account: "new"}, 1
	Supersede(class, old, time.Now())
	class.Status.Capacity[corev1.ResourceCPU] = resource.MustParse("8")

	got, found := LastGood(class, time.Now())
	if !found || got.Spec.Account != "old" || got.Spec.AllowedNamespaces != nil || got.Status.Capacity.Cpu().Value() != 2 {
		t.Errorf("got %+v", got)
	}
}
