package osprofile

import (
	"testing"
	"time"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	fc "github.com/remuda-io/remuda/test/fakecluster"
)

func TestBuiltInProfilesAreKeptOnShow(t *testing.T) {
	var creates []string
	for _, name := range v1beta1.BuiltInProfiles() {
		creates = append(creates, "create operatingsystemprofiles "+name)
	}
	fc.Test(t, "only a built-in one is created again", func(_ *testing.T, c *fc.Cluster) {
		custom := fc.Make[v1beta1.OperatingSystemProfile]("custom", "")
		c.Put(custom)
		c.Run(New(c.Env))
		c.WantWrites(creates...)
		c.Remove(custom)
		c.Remove(fc.Get[v1beta1.OperatingSystemProfile](c, "ubuntu"))
		c.Settle()
		c.WantWrites("create operatingsystemprofiles ubuntu")
		c.WantIdle()
	})
	fc.Test(t, "nothing is created during a hold", func(_ *testing.T, c *fc.Cluster) {
		c.Put(fc.Installation("erased"))
		c.Run(New(c.Env))
		c.Pass(time.Hour)
		c.WantWrites()
		c.Put(fc.Installation(""))
		c.Pass(time.Minute)
		c.WantWrites(creates...)
	})
}
