package cloudtest

import (
	"context"
	"slices"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/pkg/cloud"
)

func foreignName(d *driver) {
	d.needs(d.Plant != nil, "Backend.Plant")
	m := d.newMachine()
	foreign := d.Plant(m.Name)
	d.settle()
	d.baseline = d.sideResources()

	// Where names are unique the create cannot succeed, and elsewhere it creates a namesake.
	if err := d.tryCreate(m, nil); err == nil && m.ProviderID == foreign {
		d.Fatalf("Ensure took over the foreign instance %s", foreign)
	}
	d.settle(m)
	if slices.Contains(providerIDs(d.list()), foreign) {
		d.Fatalf("List shows the foreign instance %s", foreign)
	}
	d.remove(m)
	d.wantInstances(foreign)

	m.ProviderID, m.Observed = foreign, nil
	d.wantUntouched(m)
}

// otherOwners has another installation with the same key, and another key, point at an instance.
func otherOwners(d *driver) {
	m := d.running()
	for _, change := range []func(*machine){
		func(other *machine) { other.Installation = installation + "2" },
		func(other *machine) { other.Key = d.newMachine().Key },
	} {
		for _, providerID := range []string{"", m.ProviderID} {
			other := &machine{Ref: cloud.Ref{Identity: m.Identity, Name: m.Name, Config: m.Config, ProviderID: providerID}}
			change(other)
			d.wantUntouched(other)
		}
	}
	d.wantState(m, v1beta1.InstanceRunning)
	for _, other := range []string{installation + "2", installation[:len(installation)-1]} {
		if got, err := d.conn.List(d.Context(), cloud.Filter{Installation: other}); err != nil || len(got) > 0 {
			d.Fatalf("List for another installation = %+v, %v; want nothing", got, err)
		}
	}
}

// wantUntouched deletes a machine that owns nothing.
func (d *driver) wantUntouched(m *machine) {
	d.Helper()
	instances, sideResources := d.Instances(), d.sideResources()
	d.remove(m)
	d.advance(longEnough)
	d.wantInstances(instances...)
	if got := d.sideResources(); !sameSet(got, sideResources) {
		d.Fatalf("Delete changed another owner's dependent resources from %q to %q", sideResources, got)
	}
}

func vanished(d *driver) {
	d.needs(d.Destroy != nil, "Backend.Destroy")
	m := d.running()
	wantFound := func(want bool) {
		if finder, ok := d.conn.(cloud.Finder); ok {
			if instance, err := finder.FindInstance(d.Context(), m.Ref); err != nil || (instance != nil) != want {
				d.Fatalf("FindInstance returned %+v, %v", instance, err)
			}
		}
	}
	wantFound(true)
	d.Destroy(m.ProviderID)
	d.advance(longEnough)
	wantFound(false)
	if left := d.list(); len(left) > 0 {
		d.Fatalf("List still shows %+v", left)
	}
	// Observed is stale now. Whatever Ensure answers, it must not create a second instance.
	stale := *m
	stale.ProviderID = ""
	_, _ = d.call(&stale, ensure)
	d.advance(longEnough)
	d.wantInstances()

	d.remove(m)
	d.wantEmpty()
}

func orphan(d *driver) {
	found := d.running().Observed
	d.disconnect()
	d.remove(orphanOf(*found))
	d.wantEmpty()
}

func orphanOf(found cloud.Instance) *machine {
	return &machine{Ref: cloud.Ref{Identity: found.Identity, Name: found.Name, ProviderID: found.ProviderID, Observed: &found}}
}

// cloneOf copies an instance, and returns the copy as List shows it.
func (d *driver) cloneOf(m *machine) cloud.Instance {
	d.Helper()
	twin := d.Clone(m.ProviderID)
	d.settle()
	listed := d.list()
	ids := providerIDs(listed)
	if !sameSet(ids, []string{m.ProviderID, twin}) {
		d.Fatalf("List shows %q, want both %s and its copy %s", ids, m.ProviderID, twin)
	}
	return listed[slices.Index(ids, twin)]
}

// wantSpared checks that removing a copy left the original whole.
func (d *driver) wantSpared(m *machine, sideResources []string) {
	d.Helper()
	d.wantInstances(m.ProviderID)
	for _, resource := range sideResources {
		if !slices.Contains(d.sideResources(), resource) {
			d.Fatalf("removing a copy also removed %s, of the instance that stays", resource)
		}
	}
}

// clone is a backup tool's copy, which carries our tags and is not ours to delete.
func clone(d *driver) {
	d.needs(d.Clone != nil, "Backend.Clone")
	m := d.running()
	sideResources := d.sideResources()
	// Removing the copy as an orphan must spare what the original uses, which has the same tags.
	d.remove(orphanOf(d.cloneOf(m)))
	d.wantState(m, v1beta1.InstanceRunning)
	d.wantSpared(m, sideResources)

	twin := d.cloneOf(m).ProviderID
	d.restart(m)
	d.remove(m)
	d.advance(longEnough)
	d.wantInstances(twin)
}

func duplicates(d *driver) {
	m := d.running()
	remover, ok := d.conn.(cloud.DuplicateRemover)
	if !ok && d.traits.IdempotentCreate {
		d.Skip("the cloud itself prevents duplicates")
	}
	d.needs(ok && d.Clone != nil, "a cloud.DuplicateRemover and Backend.Clone")
	sideResources := d.sideResources()
	twin := d.cloneOf(m)
	// The second call stands for a List call that is older than the removal.
	for range 2 {
		if err := d.checkRedacted(remover.RemoveDuplicate(d.Context(), m.Ref, twin)); err != nil {
			d.Fatalf("RemoveDuplicate: %v", err)
		}
		d.advance(longEnough)
		d.wantSpared(m, sideResources)
	}
	d.remove(m)
	d.wantEmpty()
}

func adoption(d *driver) {
	d.list()
	_, ok := d.conn.(cloud.Adopter)
	d.needs(ok && d.Plant != nil, "a cloud.Adopter and Backend.Plant")
	adopt := func(c cloud.Cloud, ctx context.Context, ref cloud.Ref) (cloud.Progress, error) {
		return c.(cloud.Adopter).Adopt(ctx, ref)
	}
	wantRejected := func(what string, m *machine) {
		other := d.newMachine()
		other.Name, other.ProviderID = m.Name, m.ProviderID
		_, err := d.drive(other, adopt, nil)
		d.wantKind("Adopt of "+what, err, cloud.InvalidConfig)
	}
	for n, more := 1, true; more; n++ {
		m := d.newMachine()
		m.ProviderID = d.Plant(m.Name)
		planted := m.ProviderID
		d.settle()
		more = d.breaking(n, loseReply, func() { d.record(m, d.must("Adopt", m, adopt)) })
		d.wantState(m, v1beta1.InstanceRunning)
		d.wantInstances(planted)
		if d.Reboots != nil && d.Reboots(planted) > 0 {
			d.Fatalf("Adopt restarted the instance")
		}
		d.must("Adopt, again", m, adopt)
		wantRejected("another Machine's instance", m)
		d.remove(m)
		d.wantEmpty()
		wantRejected("an instance that is gone", m)
	}
}

// release gives up an instance that the provider has created, which another Machine then adopts.
func release(d *driver) {
	d.list()
	_, releases := d.conn.(cloud.Releaser)
	_, adopts := d.conn.(cloud.Adopter)
	if !releases || !adopts {
		d.Skip("the provider is no cloud.Releaser, or no cloud.Adopter")
	}
	untag := func(c cloud.Cloud, ctx context.Context, ref cloud.Ref) (cloud.Progress, error) {
		return c.(cloud.Releaser).Release(ctx, ref, false)
	}
	m, next := d.running(), d.newMachine()
	next.Name, next.ProviderID = m.Name, m.ProviderID
	d.must("Release of another Machine's instance", next, untag)
	d.wantState(m, v1beta1.InstanceRunning)

	d.must("Release", m, untag)
	d.advance(longEnough)
	if left := d.list(); len(left) > 0 {
		d.Fatalf("List still shows %+v", left)
	}
	d.wantInstances(m.ProviderID)
	if d.Reboots != nil && d.Reboots(m.ProviderID) > 0 {
		d.Fatalf("Release restarted the instance")
	}

	d.record(next, d.must("Adopt", next, func(c cloud.Cloud, ctx context.Context, ref cloud.Ref) (cloud.Progress, error) {
		return c.(cloud.Adopter).Adopt(ctx, ref)
	}))
	d.must("Release, again", m, untag)
	d.wantState(next, v1beta1.InstanceRunning)
	d.remove(next)
	d.advance(longEnough)
	d.wantInstances()
	d.must("Release of an instance that is gone", next, untag)
}
