package account

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	clocktesting "k8s.io/utils/clock/testing"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/pkg/cloud"
)

const (
	testInstallation = "inst"
	testLag          = 30 * time.Second
)

// forgetfulCloud has no client tokens, and creates an instance whenever it is asked without one in sight.
type forgetfulCloud struct {
	clock     *clocktesting.FakeClock
	instances []cloud.Instance
	listedAt  map[string]time.Time
	// calls counts by method.
	calls map[string]int

	loseReply, emptyLists          bool
	connectErr, ensureErr, listErr error
	// panicsIn names a method that panics. Ensure does so once it has created the instance.
	panicsIn string
}

func (f *forgetfulCloud) mayPanic(method string) {
	if f.panicsIn == method {
		panic("a bug that shows first-password")
	}
}

func (f *forgetfulCloud) Close(context.Context) error {
	f.mayPanic("close")
	return nil
}

func (f *forgetfulCloud) NormalizeProviderID(id string) string {
	f.mayPanic("normalize")
	return id
}

func (f *forgetfulCloud) Traits() cloud.Traits {
	f.mayPanic("traits")
	return cloud.Traits{ListLag: testLag, MaxCreatesInFlight: 2, BusyListInterval: time.Second}
}

func (f *forgetfulCloud) Connect(context.Context, cloud.Account) (cloud.Cloud, error) {
	f.calls["connect"]++
	f.mayPanic("connect")
	return f, f.connectErr
}

func (f *forgetfulCloud) add(key string) cloud.Instance {
	id := fmt.Sprint("i-", len(f.listedAt))
	instance := cloud.Instance{Identity: testRef(key).Identity, ID: id, ProviderID: "test://" + id, State: v1beta1.InstanceRunning}
	f.instances, f.listedAt[id] = append(f.instances, instance), f.clock.Now().Add(testLag)
	return instance
}

func (f *forgetfulCloud) Ensure(_ context.Context, ref cloud.Ref, _ cloud.Boot) (cloud.Progress, error) {
	f.calls["ensure"]++
	if f.ensureErr != nil {
		return cloud.Progress{}, f.ensureErr
	}
	if ref.Observed != nil {
		return cloud.Progress{Done: true, Instance: ref.Observed}, nil
	}
	instance := f.add(ref.Key)
	f.mayPanic("ensure")
	if f.loseReply {
		f.loseReply = false
		return cloud.Progress{}, errors.New("connection reset")
	}
	return cloud.Progress{Done: true, Instance: &instance}, nil
}

func (f *forgetfulCloud) Delete(ctx context.Context, ref cloud.Ref) (cloud.Progress, error) {
	f.mayPanic("delete")
	if ref.Observed == nil {
		return cloud.Progress{Done: true}, nil
	}
	return cloud.Progress{Done: true}, f.RemoveDuplicate(ctx, ref, *ref.Observed)
}

func (f *forgetfulCloud) RemoveDuplicate(_ context.Context, _ cloud.Ref, duplicate cloud.Instance) error {
	f.instances = slices.DeleteFunc(f.instances, func(instance cloud.Instance) bool { return instance.ID == duplicate.ID })
	return nil
}

func (f *forgetfulCloud) List(context.Context, cloud.Filter) ([]cloud.Instance, error) {
	f.calls["list"]++
	f.mayPanic("list")
	if f.listErr != nil {
		return nil, f.listErr
	}
	return slices.DeleteFunc(slices.Clone(f.instances), func(instance cloud.Instance) bool {
		return f.emptyLists || f.listedAt[instance.ID].After(f.clock.Now())
	}), nil
}

func (f *forgetfulCloud) Shape(context.Context, *v1beta1.ProviderSpec) (cloud.Shape, error) {
	f.calls["shape"]++
	f.mayPanic("shape")
	return cloud.Shape{CPUs: 2, MemoryBytes: 1 << 30}, nil
}

func testRef(key string) cloud.Ref {
	return cloud.Ref{Identity: cloud.Identity{Installation: testInstallation, Key: key}}
}

// rig drives a Connection by hand, on a clock of its own.
type rig struct {
	*Connection
	t        *testing.T
	fake     *forgetfulCloud
	login    login
	leading  bool
	notified []string
}

func newRig(t *testing.T) *rig {
	r := &rig{t: t, leading: true}
	r.fake = &forgetfulCloud{clock: clocktesting.NewFakeClock(time.Unix(1e9, 0)), listedAt: map[string]time.Time{}, calls: map[string]int{}}
	r.restart()
	return r
}

// restart loses all that the connection remembers.
func (r *rig) restart() {
	manager := NewManager(Options{Providers: map[string]cloud.Provider{"test": r.fake}, Clock: r.fake.clock, Leading: func() bool { return r.leading }})
	manager.Listen(func(_, key string) { r.notified = append(r.notified, key) })
	r.Connection = newConnection(r.t.Context(), manager, testSettings("first-password"))
	r.login = login{}
	r.advance(time.Second, nil)
}

func testSettings(password string) Settings {
	return Settings{Name: "lab", Installation: testInstallation, Spec: v1beta1.CloudAccountSpec{Provider: "test"}, Secret: map[string][]byte{"password": []byte(password + "\n")}}
}

// advance moves the clock a second at a time, listing when that is due, until done returns true.
func (r *rig) advance(limit time.Duration, done func() bool) bool {
	for ; limit > 0; limit -= time.Second {
		r.fake.clock.Step(time.Second)
		if !r.schedule.next(r.traits).After(r.clock.Now()) {
			r.list(r.t.Context(), &r.login)
		}
		if done != nil && done() {
			return true
		}
	}
	return false
}

func (r *rig) ensure(key string, requested bool) func() bool {
	return func() bool {
		progress, _ := r.Ensure(r.t.Context(), testRef(key), cloud.Boot{}, requested)
		return progress.Done
	}
}

func (r *rig) wantInstances(n int) {
	r.t.Helper()
	if len(r.fake.instances) != n {
		r.t.Fatalf("the cloud has %d instances, want %d", len(r.fake.instances), n)
	}
}
