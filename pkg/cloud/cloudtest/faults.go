package cloudtest

import (
	"strings"
	"time"

	"github.com/remuda-io/remuda/pkg/cloud"
)

// breaking runs f with its nth call broken, and reports whether it made that many.
func (d *driver) breaking(n int, with fault, f func()) bool {
	d.faults.arm(n, with)
	f()
	calls, broken := d.faults.result()
	d.needs(n > 1 || calls > 0, "calls through Account.HTTP or Account.Meter")
	d.faults.arm(0, with)
	return broken != ""
}

// everyCall breaks the first call of a create and of a delete, then the second, and so on until both
// run out. Each round starts on a new connection, so that logins and look-ups get their turn.
func everyCall(with fault) func(*driver) {
	return func(d *driver) {
		clean := d.running()
		sideResources := len(d.sideResources())
		d.remove(clean)
		d.wantEmpty()

		for n, more := 1, true; more; n++ {
			d.disconnect()
			m := d.newMachine()
			more = d.breaking(n, with, func() {
				d.create(m)
				d.settle(m)
				d.wantInstances(m.ProviderID)
				if got := d.sideResources(); len(got) != sideResources {
					d.Fatalf("the cloud has the dependent resources %q, want %d as after a clean create", got, sideResources)
				}
			})
			more = d.breaking(n, with, func() {
				d.remove(m)
				d.wantEmpty()
			}) || more
		}
	}
}

// unknownErrors has one sort of call fail for good, with an error that the provider cannot know. A create or delete that
// cannot do without it must report that, draw no conclusion from it, and finish once the call works.
func unknownErrors(d *driver) {
	endure := func(name string, m *machine, s step) (done bool) {
		defer d.faults.disarm()
		for range maxSteps {
			progress, err := d.call(m, s)
			if err != nil {
				d.wantKind(name, err, cloud.Transient)
			}
			if err != nil || progress.Done {
				return progress.Done
			}
			d.advance(max(time.Second, progress.RetryAfter))
			d.observe(m)
		}
		d.Fatalf("%s neither ends nor reports the error", name)
		return false
	}
	for n, more := 1, true; more; n++ {
		d.disconnect()
		m := d.newMachine()
		more = d.breaking(n, unheardOf, func() {
			endure("Ensure", m, ensure)
			d.settle(d.create(m))
			d.wantInstances(m.ProviderID)
		})
		more = d.breaking(n, unheardOf, func() {
			if !endure("Delete", m, cloud.Cloud.Delete) {
				d.remove(m)
			}
			d.wantEmpty()
		}) || more
	}
}

// savedCredentials gives each value of the Secret what an editor on Windows would add.
func savedCredentials(d *driver) {
	saved := map[string][]byte{}
	for key, value := range d.Account.Secret {
		saved[key] = []byte("\ufeff" + strings.ReplaceAll(strings.TrimSuffix(string(value), "\n")+"\n", "\n", "\r\n"))
	}
	d.Account.Secret = saved
	d.remove(d.running())
	d.wantEmpty()
}

func lostResume(d *driver) {
	m := d.newMachine()
	if err := d.tryCreate(m, func() {
		d.restart(m)
		d.observe(m)
	}); err != nil {
		d.Fatalf("Ensure, with a restart before each step: %v", err)
	}
	d.settle(m)
	d.wantInstances(m.ProviderID)
	if _, err := d.drive(m, cloud.Cloud.Delete, func() { d.restart(m) }); err != nil {
		d.Fatalf("Delete, with a restart before each step: %v", err)
	}
	d.wantEmpty()
}

// deleteUnresolved crashes at each call of a create in turn, and deletes the Machine instead of continuing.
func deleteUnresolved(d *driver) {
	for n, more := 1, true; more; n++ {
		d.disconnect()
		m := d.newMachine()
		more = d.breaking(n, crash, func() {
			for range maxSteps {
				progress, err := d.call(m, ensure)
				if err != nil || progress.Done {
					break
				}
				d.advance(max(time.Second, progress.RetryAfter))
				d.observe(m)
			}
			d.faults.disarm()
			d.remove(m)
			d.wantEmpty()
		})
	}
}

// deleteUnfinished deletes after one step of a create, then after two, and so on, with no time between.
func deleteUnfinished(d *driver) {
	for steps, done := 1, false; !done; steps++ {
		if steps > maxSteps {
			d.Fatalf("Ensure is not done after %d steps", maxSteps)
		}
		m := d.newMachine()
		var wait time.Duration
		for range steps {
			if wait > 0 {
				d.advance(wait)
				d.observe(m)
			}
			progress, err := d.call(m, ensure)
			if err != nil {
				d.Fatalf("Ensure: %v", err)
			}
			if done, wait = progress.Done, max(time.Second, progress.RetryAfter); done {
				break
			}
		}
		m.unresolved = m.Observed == nil
		d.remove(m)
		d.wantEmpty()
	}
}

func retryAfter(d *driver) {
	d.create(d.newMachine()) // without one, some listings make no call
	d.list()
	for _, with := range []fault{holdBack, throttle} {
		d.faults.arm(1, with)
		_, err := d.tryList()
		d.wantKind("List, which must not retry by itself,", err, cloud.Throttled)
		if got := cloud.RetryAfterOf(err); got != askedDelay {
			d.Fatalf("the error asks for a delay of %s, and the cloud for %s", got, askedDelay)
		}
	}
}

func lackOfCapacity(d *driver, kind cloud.Kind, set func(bool)) {
	d.needs(set != nil, "Backend.SetFull or Backend.SetOverQuota")
	set(true)
	waits, givesUp := d.newMachine(), d.newMachine()
	for _, m := range []*machine{givesUp, waits, waits} {
		d.wantKind("Ensure", d.tryCreate(m, nil), kind)
		d.wantInstances()
	}
	d.remove(givesUp)

	set(false)
	d.create(waits)
	d.settle(waits)
	d.wantInstances(waits.ProviderID)
	d.remove(waits)
	d.wantEmpty()
}

func expiredLogin(d *driver) {
	d.needs(d.ExpireLogins != nil, "Backend.ExpireLogins")
	m := d.newMachine()
	if err := d.tryCreate(m, d.ExpireLogins); err != nil {
		d.Fatalf("Ensure, with the login expiring before each step: %v", err)
	}
	d.ExpireLogins()
	d.settle(m)
	d.wantInstances(m.ProviderID)
	if _, err := d.drive(m, cloud.Cloud.Delete, d.ExpireLogins); err != nil {
		d.Fatalf("Delete, with the login expiring before each step: %v", err)
	}
	d.wantEmpty()
}

func wrongCredentials(d *driver) {
	d.needs(d.WrongSecret != nil && len(d.Secrets) > 0, "Backend.WrongSecret and Backend.Secrets")
	m := d.running()
	d.restart(m)
	d.Account.Secret = d.WrongSecret
	d.wantUnauthorized(m)
}

func ambientCredentials(d *driver) {
	m := d.running()
	d.restart(m)
	for name, value := range d.Environment {
		d.Setenv(name, value)
	}
	d.Account.Secret, d.Account.WorkloadIdentity = nil, nil
	d.wantUnauthorized(m)
}

// wantUnauthorized checks that an authorization error is never taken for an empty cloud, or for a bad config.
func (d *driver) wantUnauthorized(m *machine) {
	d.Helper()
	_, err := d.tryList()
	d.wantKind("Connect or List", err, cloud.Unauthorized)
	_, err = d.call(d.newMachine(), ensure)
	d.wantKind("Ensure", err, cloud.Unauthorized)
	_, err = d.call(m, cloud.Cloud.Delete)
	d.wantKind("Delete", err, cloud.Unauthorized)
	d.wantInstances(m.ProviderID)
}
