package cloudtest

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/pkg/cloud"
)

const (
	installation = "conformance0installation"
	maxSteps     = 120
	// longEnough outlasts any task of a fake.
	longEnough = time.Hour
	bootSecret = "user-data-canary"
)

var boot = cloud.Boot{Format: cloud.CloudInit, UserData: []byte("#cloud-config\n# " + bootSecret + " <&> \"é\" $HOME %s\n")}

// driver calls a provider by the rules of the contract, and with no more kindness than they promise.
type driver struct {
	testing.TB
	Backend
	suite  Suite
	traits cloud.Traits
	faults *injector
	// conn is nil until a step needs it, and again after a restart.
	conn     cloud.Cloud
	now      time.Duration
	serial   int
	baseline []string
}

// machine is what the controller remembers of one Machine.
type machine struct {
	cloud.Ref
	// seen is when Observed was last confirmed.
	seen time.Duration
	// unresolved is true while an instance may exist that nothing has shown yet.
	unresolved bool
}

// step is one of the contract's methods that is called until it is done.
type step func(cloud.Cloud, context.Context, cloud.Ref) (cloud.Progress, error)

func ensure(c cloud.Cloud, ctx context.Context, ref cloud.Ref) (cloud.Progress, error) {
	return c.Ensure(ctx, ref, boot)
}

func newDriver(t testing.TB, suite Suite, backend Backend) *driver {
	backend.Config, backend.BadConfig = v1beta1.WithDefaults(backend.Config), v1beta1.WithDefaults(backend.BadConfig)
	d := &driver{TB: t, Backend: backend, suite: suite, traits: suite.Provider.Traits(), faults: &injector{}}
	d.Account.HTTP, d.Account.Meter = &http.Client{Transport: d.faults.wrap(backend.RoundTripper(t))}, d.faults.wrap
	d.baseline = d.sideResources()
	t.Cleanup(d.disconnect)
	return d
}

// needs fails the case unless the Backend or the Cloud has what it takes.
func (d *driver) needs(has bool, what string) {
	d.Helper()
	if !has {
		d.Fatalf("this case needs %s; if the cloud has no such thing, say so in Suite.Lacks", what)
	}
}

// Fatalf adds which call was broken, since most failures follow from that.
func (d *driver) Fatalf(format string, args ...any) {
	d.Helper()
	if _, broken := d.faults.result(); broken != "" {
		format, args = "after breaking %s: "+format, append([]any{broken}, args...)
	}
	d.TB.Fatalf(format, args...)
}

func (d *driver) newMachine() *machine {
	d.serial++
	key := fmt.Sprintf("conformance%09d", d.serial)
	name := "worker-" + key[12:]
	return &machine{Ref: cloud.Ref{
		Identity: cloud.Identity{Installation: installation, Key: key, Namespace: "team-a", Machine: name, Owner: "workers"},
		Name:     name, Config: d.Config.DeepCopy(),
	}}
}

func (d *driver) advance(by time.Duration) {
	d.now += by
	d.Advance(by)
}

func (d *driver) connect() error {
	if d.conn != nil {
		return nil
	}
	conn, err := d.suite.Provider.Connect(d.Context(), d.Account)
	if err == nil {
		d.conn = conn
	}
	return d.checkRedacted(err)
}

func (d *driver) disconnect() {
	if closer, ok := d.conn.(cloud.Closer); ok {
		d.faults.pause(true)
		defer d.faults.pause(false)
		// A session that has expired cannot be closed, and need not be.
		_ = closer.Close(context.Background())
	}
	d.conn = nil
}

// restart forgets what a controller keeps only in memory.
func (d *driver) restart(m *machine) {
	d.disconnect()
	m.Resume = ""
	if m.Config != nil {
		m.Observed = nil
	}
	m.unresolved = m.ProviderID == ""
}

// discreet passes an error through, and fails the case if its text gives anything away.
func (d *driver) checkRedacted(err error) error {
	if err == nil {
		return nil
	}
	for _, secret := range append([]string{bootSecret, rawBody, base64.StdEncoding.EncodeToString(boot.UserData)}, d.Secrets...) {
		if strings.Contains(err.Error(), secret) {
			d.Errorf("an error shows a secret or a raw response body (%q): %v", secret, err)
		}
	}
	return err
}

func (d *driver) tryList() ([]cloud.Instance, error) {
	if err := d.connect(); err != nil {
		return nil, err
	}
	instances, err := d.conn.List(d.Context(), cloud.Filter{Installation: installation})
	return instances, d.checkRedacted(err)
}

// list is the account's List call, which is neither counted nor broken.
func (d *driver) list() []cloud.Instance {
	d.Helper()
	d.faults.pause(true)
	defer d.faults.pause(false)
	instances, err := d.tryList()
	if err != nil {
		d.Fatalf("List: %v", err)
	}
	return instances
}

// observe lists, and updates Observed. An instance counts as missing only once List calls have had time.
func (d *driver) observe(machines ...*machine) {
	d.Helper()
	instances := d.list()
	for _, m := range machines {
		i := slices.IndexFunc(instances, func(i cloud.Instance) bool {
			return i.Key == m.Key && i.Installation == m.Installation && (m.ProviderID == "" || m.ProviderID == i.ProviderID)
		})
		switch {
		case i >= 0:
			m.Observed, m.seen, m.unresolved = &instances[i], d.now, false
		case m.Config != nil && d.now-m.seen > d.traits.ListLag:
			m.Observed = nil
		}
	}
}

// awaitListed gives List calls the time to show an instance of an unresolved create.
func (d *driver) awaitListed(m *machine) {
	d.Helper()
	if m.unresolved && m.Observed == nil {
		d.advance(d.traits.ListLag)
		d.observe(m)
	}
	m.unresolved = false
}

// call takes one step, and remembers what it returned.
func (d *driver) call(m *machine, s step) (cloud.Progress, error) {
	var progress cloud.Progress
	err := d.connect()
	if err == nil {
		progress, err = s(d.conn, d.Context(), m.Ref)
	}
	switch {
	case d.faults.revive():
		d.restart(m)
		return cloud.Progress{}, errors.New("the controller crashed")
	case err == nil:
		m.Resume = progress.Resume
		if progress.Instance != nil {
			m.Observed, m.seen = progress.Instance, d.now
		}
		return progress, nil
	case cloud.KindOf(err) == cloud.NoCapacity, cloud.KindOf(err) == cloud.Quota:
		m.Resume, m.Observed = "", nil
	case cloud.KindOf(err) == cloud.Transient:
		m.unresolved = m.ProviderID == ""
	}
	return cloud.Progress{}, d.checkRedacted(err)
}

// drive calls a step until it is done, or fails in a way that trying again soon would not fix.
func (d *driver) drive(m *machine, s step, before func()) (progress cloud.Progress, err error) {
	d.Helper()
	m.Resume = ""
	for range maxSteps {
		if before != nil {
			before()
		}
		progress, err = d.call(m, s)
		if err == nil && progress.Done {
			m.Resume = ""
			return progress, nil
		}
		if kind := cloud.KindOf(err); kind != cloud.Transient && kind != cloud.Throttled {
			return progress, err
		}
		d.advance(max(time.Second, progress.RetryAfter, cloud.RetryAfterOf(err)))
		d.observe(m)
	}
	if err == nil {
		err = errors.New("it still asks to wait")
	}
	return progress, fmt.Errorf("not done after %d steps: %w", maxSteps, err)
}

// must drives a step to its end.
func (d *driver) must(name string, m *machine, s step) cloud.Progress {
	d.Helper()
	progress, err := d.drive(m, s, nil)
	if err != nil {
		d.Fatalf("%s: %s: %v", name, cloud.KindOf(err), err)
	}
	return progress
}

// tryCreate drives Ensure. If given, meddle runs before each step.
func (d *driver) tryCreate(m *machine, meddle func()) error {
	d.Helper()
	progress, err := d.drive(m, ensure, func() {
		if meddle != nil {
			meddle()
		}
		if !d.traits.IdempotentCreate {
			d.awaitListed(m)
		}
	})
	if err == nil {
		d.record(m, progress)
	}
	return err
}

// record keeps the instance of a finished Ensure or Adopt.
func (d *driver) record(m *machine, progress cloud.Progress) {
	d.Helper()
	got := progress.Instance
	if got == nil || got.ID == "" || got.Key != m.Key || got.Installation != m.Installation {
		d.Fatalf("done, with the instance %+v; want one with an ID, the installation and the key %s", got, m.Key)
		return
	}
	if all := d.Instances(); !slices.Contains(all, got.ProviderID) {
		d.Fatalf("done, with the providerID %q, but the cloud has %q", got.ProviderID, all)
	}
	m.ProviderID, m.unresolved = got.ProviderID, false
}

func (d *driver) create(m *machine) *machine {
	d.Helper()
	if err := d.tryCreate(m, nil); err != nil {
		d.Fatalf("Ensure: %s: %v", cloud.KindOf(err), err)
	}
	return m
}

// running creates a machine that List calls show.
func (d *driver) running() *machine {
	d.Helper()
	m := d.create(d.newMachine())
	d.settle(m)
	if m.Observed == nil {
		d.Fatalf("List does not show %s", m.ProviderID)
	}
	return m
}

func (d *driver) settle(machines ...*machine) {
	d.Helper()
	d.advance(longEnough + d.traits.ListLag)
	d.observe(machines...)
}

// remove drives Delete. Only then may the finalizer be removed, so nothing may be left to finish later.
func (d *driver) remove(m *machine) {
	d.Helper()
	d.awaitListed(m)
	d.must("Delete", m, cloud.Cloud.Delete)
}

func (d *driver) sideResources() []string {
	if d.SideResources == nil {
		return nil
	}
	return d.SideResources()
}

func (d *driver) wantInstances(want ...string) {
	d.Helper()
	if got := d.Instances(); !sameSet(got, want) {
		d.Fatalf("the cloud has the instances %q, want %q", got, want)
	}
}

// wantEmpty checks that nothing is left, and that nothing turns up later.
func (d *driver) wantEmpty() {
	d.Helper()
	for _, wait := range []time.Duration{0, longEnough} {
		d.advance(wait)
		d.wantInstances()
		if got := d.sideResources(); !sameSet(got, d.baseline) {
			d.Fatalf("leaked dependent resources: the cloud has %q, and began with %q", got, d.baseline)
		}
		if d.Members != nil && len(d.Members()) > 0 {
			d.Fatalf("leaked members of the load balancer: %q", d.Members())
		}
	}
}

func (d *driver) wantKind(what string, err error, want cloud.Kind) {
	d.Helper()
	if err == nil || cloud.KindOf(err) != want {
		d.Fatalf("%s returned %v (%s), want an error of the kind %s", what, err, cloud.KindOf(err), want)
	}
}

func sameSet(a, b []string) bool {
	return slices.Equal(slices.Sorted(slices.Values(a)), slices.Sorted(slices.Values(b)))
}

func providerIDs(instances []cloud.Instance) []string {
	ids := make([]string, len(instances))
	for i, instance := range instances {
		ids[i] = instance.ProviderID
	}
	return ids
}
