package account

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"k8s.io/component-base/metrics/legacyregistry"
	"k8s.io/klog/v2"
	"k8s.io/klog/v2/textlogger"
	"k8s.io/utils/clock"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/pkg/cloud"
)

// series returns the values of the counters and gauges that have all of these label values.
func series(t *testing.T, values ...string) (found []float64) {
	families, err := legacyregistry.DefaultGatherer.Gather()
	if err != nil {
		t.Fatal(err)
	}
	for _, family := range families {
		for _, metric := range family.GetMetric() {
			matches := 0
			for _, label := range metric.GetLabel() {
				for _, value := range values {
					if label.GetValue() == value {
						matches++
					}
				}
			}
			if matches == len(values) {
				found = append(found, metric.GetCounter().GetValue()+metric.GetGauge().GetValue())
			}
		}
	}
	return found
}

func TestAPanicInAProviderIsACountedError(t *testing.T) {
	restart := func(r *rig) error {
		r.restart()
		return r.Problem()
	}
	for method, provoke := range map[string]func(*rig) error{
		"traits": restart, "connect": restart, "list": restart,
		"ensure": func(r *rig) error {
			_, err := r.Ensure(t.Context(), testRef("a"), cloud.Boot{}, false)
			return err
		},
		"delete": func(r *rig) error {
			_, err := r.Delete(t.Context(), testRef("a"), false)
			return err
		},
		"shape": func(r *rig) error {
			_, err := r.Shape(t.Context(), &v1beta1.ProviderSpec{})
			return err
		},
	} {
		r := newRig(t)
		forgetMetrics(r.name)
		r.fake.panicsIn = method
		err := provoke(r)
		if err == nil || cloud.KindOf(err) != cloud.Transient || !strings.Contains(err.Error(), "panicked") || strings.Contains(err.Error(), "first-password") {
			t.Errorf("%s: got %v", method, err)
		}
		if counted := series(t, r.name, method, resultPanic); len(counted) != 1 || counted[0] != 1 {
			t.Errorf("%s: counted %v", method, counted)
		}
	}
}

func TestAPanicInClosingOrNormalizingStopsNothing(t *testing.T) {
	r := newRig(t)
	r.fake.panicsIn = "close"
	r.configure(testSettings("second-password"))
	if r.advance(time.Second, nil); r.Problem() != nil {
		t.Errorf("the next login failed: %v", r.Problem())
	}
	r.fake.panicsIn = "normalize"
	if id := r.manager.NormalizeProviderID("test://i-1"); id != "test://i-1" {
		t.Errorf("got %q", id)
	}
}

func TestAPanicInAProvidersGoroutineIsLoggedWithItsStackAndNoSecret(t *testing.T) {
	r := newRig(t)
	r.fake.panicsIn = "in a goroutine"
	caught := cloud.Guard(func() error {
		r.fake.mayPanic("in a goroutine")
		return nil
	})
	r.fake.ensureErr = cloud.Errorf(cloud.InvalidConfig, "creating: %w", caught)
	var log strings.Builder
	ctx := klog.NewContext(t.Context(), textlogger.NewLogger(textlogger.NewConfig(textlogger.Output(&log))))
	if _, err := r.Ensure(ctx, testRef("a"), cloud.Boot{}, false); cloud.KindOf(err) != cloud.Transient {
		t.Errorf("a panic was taken for an answer: %v", err)
	}
	if logged := log.String(); !strings.Contains(logged, "Observed a panic") || !strings.Contains(logged, "mayPanic") || strings.Contains(logged, "first-password") {
		t.Errorf("logged %s", logged)
	}
}

func TestACreateThatPanickedIsOfUnknownOutcome(t *testing.T) {
	r := newRig(t)
	r.fake.panicsIn = "ensure"
	r.ensure("a", false)()
	r.fake.panicsIn = ""
	done := r.advance(2*testLag, func() bool {
		progress, err := r.Ensure(t.Context(), testRef("a"), cloud.Boot{}, true)
		if !progress.Done && (err == nil || !r.InDoubt("a")) {
			t.Fatal("the error was dropped before a call had succeeded")
		}
		return progress.Done
	})
	if !done {
		t.Error("the create did not finish")
	}
	r.wantInstances(1)
}

func TestARemovedAccountLeavesNoMetrics(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		manager := NewManager(Options{Providers: map[string]cloud.Provider{"test": newRig(t).fake}, Clock: clock.RealClock{}, Leading: func() bool { return true }})
		settings := testSettings("first-password")
		settings.Name = "passing"
		connection := manager.Configure(t.Context(), settings)
		if synctest.Wait(); len(series(t, settings.Name)) == 0 {
			t.Fatal("a connected account has no metrics")
		}
		manager.Remove(settings.Name)
		manager.Wait()
		if _, err := connection.Shape(t.Context(), &v1beta1.ProviderSpec{}); !NotAttempted(err) {
			t.Errorf("a closed connection called its cloud: %v", err)
		}
		if left := series(t, settings.Name); len(left) > 0 {
			t.Errorf("%d series are left", len(left))
		}
	})
}
