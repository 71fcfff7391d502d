// Package cloudtest is the conformance suite that every provider passes. It drives a provider as the
// controller-manager does, breaks its HTTP calls one at a time, and asks the fake cloud behind it,
// never the provider, what is left.
package cloudtest

import (
	"net/http"
	"regexp"
	"slices"
	"testing"
	"time"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/pkg/cloud"
)

// Suite describes a provider under test.
type Suite struct {
	Provider cloud.Provider
	// Start returns a new fake cloud with no instances. Each case calls it once.
	Start func(*testing.T) Backend
	// Shape is the size of an instance of Backend.Config.
	Shape cloud.Shape
	// CreateCalls is the most calls that the second create on a connection may take, List calls aside.
	// ListCalls is the most for one List call of seven instances, which is the whole cost at rest.
	CreateCalls, ListCalls int
	// Mandatory matches the paths of the fields that "SparseReplies" leaves in, because the cloud's schema demands
	// them and its SDK cannot do without. It may be nil.
	Mandatory *regexp.Regexp
	// Lacks maps the names of cases to skip, such as "LoadBalancers", to the reason. A case fails if
	// it is not listed here and the Backend or the Cloud lacks something that it needs.
	Lacks map[string]string
}

// Backend is a fake cloud. Its functions name instances by providerID, which the fake spells by
// itself, as the cloud-controller-manager would. It lists at most three instances to a page.
type Backend struct {
	// Account reaches the fake. The suite fills in HTTP and Meter.
	Account cloud.Account
	// Transport carries the calls. If it is nil they go over the network, to loopback addresses only.
	Transport http.RoundTripper
	// Judge, if set, sees each call that reaches the fake.
	Judge Judge
	// Config should use every sort of dependent resource, and a load balancer. BadConfig is the same with
	// an image that does not exist.
	Config, BadConfig *v1beta1.ProviderSpec

	// WrongSecret is well-formed, and rejected by the cloud.
	WrongSecret map[string][]byte
	// Secrets are the passwords and keys that no error may show.
	Secrets []string
	// Environment contains working credentials in the variables that the cloud's SDK reads by default.
	Environment map[string]string

	// Advance moves the fake's clock on, and returns when the tasks that became due have finished.
	Advance func(time.Duration)
	// Instances returns all that exist, whether or not List calls show them yet.
	Instances func() []string
	// SideResources describes each disk, address and so on that exists. It is nil if there are never any.
	SideResources func() []string
	// Members returns the instances that are in the load balancer of Config.
	Members func() []string
	// UserData returns what the guest would read, after the cloud's own decoding.
	UserData func(providerID string) []byte
	// Reboots counts the times that an instance was restarted.
	Reboots func(providerID string) int

	// Plant creates a running instance without Remuda's tags, and returns its providerID.
	Plant func(name string) string
	// Clone creates a running instance with the tags of another, and returns its providerID. The copy
	// shares no dependent resource with the original.
	Clone func(providerID string) string
	// Stop powers an instance off, and Destroy removes it, as someone at the cloud's console would.
	Stop, Destroy func(providerID string)
	// ExpireLogins ends all sessions and tokens.
	ExpireLogins func()
	// SetFull and SetOverQuota make the cloud reject new instances, in its own way, or accept them again.
	SetFull, SetOverQuota func(bool)
}

type testCase struct {
	name string
	run  func(*driver)
}

var cases = []testCase{
	{"Lifecycle", lifecycle},
	{"Addresses", addresses},
	{"UserData", userData},
	{"Shape", shape},
	{"Catalogue", catalogue},
	{"InvalidConfig", invalidConfig},
	{"CreateBudget", createBudget},
	{"ListBudget", listBudget},
	{"Paging", paging},
	{"RefusedCalls", everyCall(reject)},
	{"LostReplies", everyCall(loseReply)},
	{"Crashes", everyCall(crash)},
	{"ThrottledCalls", everyCall(holdBack)},
	{"UnknownErrors", unknownErrors},
	{"SparseReplies", sparseReplies},
	{"LostResume", lostResume},
	{"DeleteUnresolved", deleteUnresolved},
	{"DeleteUnfinished", deleteUnfinished},
	{"RetryAfter", retryAfter},
	{"NoCapacity", func(d *driver) { lackOfCapacity(d, cloud.NoCapacity, d.SetFull) }},
	{"Quota", func(d *driver) { lackOfCapacity(d, cloud.Quota, d.SetOverQuota) }},
	{"ExpiredLogin", expiredLogin},
	{"WrongCredentials", wrongCredentials},
	{"SavedCredentials", savedCredentials},
	{"AmbientCredentials", ambientCredentials},
	{"ForeignName", foreignName},
	{"OtherOwners", otherOwners},
	{"Vanished", vanished},
	{"Orphan", orphan},
	{"Clone", clone},
	{"Duplicates", duplicates},
	{"Adoption", adoption},
	{"Release", release},
	{"Reboot", reboot},
	{"LoadBalancers", loadBalancers},
}

// Run runs every case as a subtest. One of them sets environment variables, so t must not be parallel.
func Run(t *testing.T, suite Suite) {
	for name := range suite.Lacks {
		if !slices.ContainsFunc(cases, func(c testCase) bool { return c.name == name }) {
			t.Errorf("Suite.Lacks names %q, which is no case", name)
		}
	}
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			if reason, lacks := suite.Lacks[c.name]; lacks {
				t.Skip(reason)
			}
			c.run(newDriver(t, suite, suite.Start(t)))
		})
	}
}
