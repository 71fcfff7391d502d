package vm

import (
	"fmt"
	"regexp"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/test/harness"
)

// strayPool has addresses of a network that the VMs are not on.
const strayPool = `{apiVersion: machine.remuda.io/v1beta1, kind: IPPool, metadata: {name: stray},
  spec: {account: libvirt, subnet: 198.51.100.0/24, ranges: [198.51.100.20], gateway: 198.51.100.1}}`

// startStray creates a VM that reaches nothing. It boots while the test waits for another, and the function that it
// returns then reads why it has not joined, and deletes it.
func startStray(f *harness.Fixture) (finish func()) {
	f = f.In(f.T, f.NewNamespace())
	f.Apply(strayPool)
	spec := f.Sandbox.VMSpec()
	spec.Provider.Libvirt.Networks = []v1beta1.LibvirtNetwork{{Network: "default", IPPools: []string{"stray"}}}
	f.CreateMachine("stray", spec)
	return func() {
		address := regexp.MustCompile(`ci-info.*198\.51\.100\.20`)
		cause := regexp.MustCompile(`.*(No route to host|Network is unreachable|(Failed to|Could not|Couldn't|Unable to) connect).*`)
		f.Eventually("the console to show why the VM has not joined", func() error {
			console, err := f.TryPlugin("logs", "stray")
			if err != nil || !address.MatchString(console) || !cause.MatchString(console) {
				return fmt.Errorf("got %v, and a console that ends with %q", err, console[max(0, len(console)-1000):])
			}
			f.T.Logf("kubectl remuda logs has:\n%s\n%s", address.FindString(console), strings.TrimSpace(cause.FindString(console)))
			return nil
		})
		if m := f.ListMachines()[0]; m.Status.Boot != nil || m.Status.NodeRef != nil {
			f.T.Errorf("the VM has reached the cluster: %+v", m.Status)
		}
		f.Must(f.Machines().Delete(f.Ctx, "stray", metav1.DeleteOptions{}))
		f.WaitGone("stray")
	}
}
