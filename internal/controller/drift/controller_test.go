package drift

import (
	"testing"
	"time"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	fc "github.com/remuda-io/remuda/test/fakecluster"
)

const machineSpec = `spec: {key: k, className: small, account: lab, provider: {simulated: {size: small, image: base-1}}, os: {profile: custom, bootImage: base}}`

func class(size string) *v1beta1.MachineClass {
	return fc.Make[v1beta1.MachineClass]("small", `spec: {account: lab, provider: {simulated: {size: %s}}, os: {profile: custom, bootImage: base}}`, size)
}

func image(entry string) *v1beta1.BootImage {
	return fc.Make[v1beta1.BootImage]("base", `spec: {images: [{%s}]}`, entry)
}

func profile(pkg string) *v1beta1.OperatingSystemProfile {
	return fc.Make[v1beta1.OperatingSystemProfile]("custom", `spec: {extends: ubuntu, packages: [%s]}`, pkg)
}

func deployment(spec string) *v1beta1.MachineDeployment {
	return fc.Make[v1beta1.MachineDeployment]("a/workers", `spec: {%s}`, spec)
}

// sources are what the Machine a/m was created from.
func sources() []fc.Object {
	return []fc.Object{class("small"), image("provider: simulated, image: base-1"), profile("curl"), deployment("")}
}

func start(c *fc.Cluster, metadata string) {
	c.Put(sources()...)
	c.Put(fc.Make[v1beta1.CloudAccount]("lab", `spec: {provider: simulated, region: north}`),
		fc.Make[v1beta1.MachineSet]("a/set", `metadata: {%s}`, fc.OwnedBy("MachineDeployment", "workers")),
		fc.Make[v1beta1.Machine]("a/m", `metadata: {%s, %s}, %s, status: {profileHash: %q}`, fc.OwnedBy("MachineSet", "set"), metadata, machineSpec, profile("curl").Hash()))
	c.Run(New(c.Env))
}

func wantDrift(c *fc.Cluster, want string) {
	c.T.Helper()
	if got := fc.Condition(fc.Get[v1beta1.Machine](c, "a/m").Status.Conditions, "Drifted"); got != want {
		c.T.Errorf("Drifted is %q, want %q", got, want)
	}
}

func TestAMachineHasDriftedWhileOneMadeNowWouldDiffer(t *testing.T) {
	for name, tc := range map[string]struct {
		edits []fc.Object
		want  string
	}{
		"no change":                   {sources(), ""},
		"another image":               {[]fc.Object{image("provider: simulated, image: base-2")}, "True/BootImage"},
		"an image for its region":     {[]fc.Object{image("provider: simulated, region: north, image: base-2")}, "True/BootImage"},
		"an image for another region": {[]fc.Object{image("provider: simulated, region: south, image: base-2")}, ""},
		"no image for its provider":   {[]fc.Object{image("provider: aws, image: base-2")}, ""},
		"another size":                {[]fc.Object{class("large")}, "True/Class"},
		"another package":             {[]fc.Object{profile("wget")}, "True/Profile"},
		"two causes":                  {[]fc.Object{class("large"), profile("wget")}, "True/Class,Profile"},
	} {
		fc.Test(t, name, func(_ *testing.T, c *fc.Cluster) {
			start(c, "")
			c.WantWrites()
			c.Put(tc.edits...)
			c.Settle()
			wantDrift(c, tc.want)
			c.WantIdle()

			c.Put(sources()...)
			c.Settle()
			wantDrift(c, "")
		})
	}
}

func TestNoDriftWhereNoReplacementCouldFollow(t *testing.T) {
	fc.Test(t, "its sources are gone", func(_ *testing.T, c *fc.Cluster) {
		start(c, "")
		for _, source := range sources() {
			c.Remove(source)
		}
		c.Settle()
		c.WantWrites()
	})
	fc.Test(t, "it is being deleted", func(_ *testing.T, c *fc.Cluster) {
		start(c, `deletionTimestamp: "2000-01-01T00:00:00Z"`)
		c.Put(class("large"))
		c.Settle()
		c.WantWrites()
	})
}

func TestAMachineDriftsWithinTheLastTenthOfMaxAge(t *testing.T) {
	fc.Test(t, "without an event", func(_ *testing.T, c *fc.Cluster) {
		start(c, "")
		c.Put(deployment("maxAge: 10h"))
		c.Pass(9*time.Hour - time.Minute)
		wantDrift(c, "")
		c.Pass(time.Hour + time.Minute)
		wantDrift(c, "True/MaxAge")

		c.Put(deployment("maxAge: 100h"))
		c.Settle()
		wantDrift(c, "")
	})
}

func TestOnlyAnAdministratorMovesADeadline(t *testing.T) {
	patched := func(name, within string) *v1beta1.BootImage {
		return fc.Make[v1beta1.BootImage]("base", `spec: {images: [{provider: simulated, image: %s}], replaceWithin: %s}`, name, within)
	}
	wantOverdue := func(c *fc.Cluster, want string) {
		c.T.Helper()
		if status := fc.Get[v1beta1.Machine](c, "a/m").Status; fc.Condition(status.Conditions, "Overdue") != want {
			c.T.Fatalf("the status is %+v, want Overdue to be %q", status, want)
		}
	}
	fc.Test(t, "not with maxAge, a further edit or a deletion", func(_ *testing.T, c *fc.Cluster) {
		start(c, "")
		c.Put(patched("base-1", "10h"))
		c.Pass(time.Hour)
		c.WantWrites()
		c.Put(deployment("maxAge: 1m"))
		c.Pass(20 * time.Hour)

		c.Put(patched("base-2", "10h"))
		c.Pass(5 * time.Hour)
		m := fc.Get[v1beta1.Machine](c, "a/m")
		m.DeletionTimestamp = &m.CreationTimestamp
		c.Put(patched("base-3", "10h"), deployment(""), m)
		c.Pass(5*time.Hour - time.Minute)
		wantOverdue(c, "")
		c.Pass(2 * time.Minute)
		wantOverdue(c, "True/DeadlinePassed")
		c.WantIdle()

		c.Put(patched("base-3", "100h"))
		c.Settle()
		wantOverdue(c, "")
	})
}
