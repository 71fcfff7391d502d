package harness

import (
	"context"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/remuda-io/remuda/internal/sandbox/guest"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

// Guests controls the simulated kubelets of a test's Machines. A Node's name is its Machine's spec.instanceName.
type Guests struct{ f *Fixture }

// Silence cuts a simulated kubelet off from the cluster. Its Node stops being Ready after sandbox.NodeGracePeriod.
func (g Guests) Silence(node string) { g.f.Sandbox.Guests.SetSilent(node, true) }

// Resume undoes Silence.
func (g Guests) Resume(node string) { g.f.Sandbox.Guests.SetSilent(node, false) }

// SetReady has a simulated kubelet report at once that it is, or is not, Ready. It also works before it has joined.
func (g Guests) SetReady(node string, ready bool) { g.f.Sandbox.Guests.SetReady(node, ready) }

// OnBoot calls hook whenever the instance of a Machine in the test's namespace boots, with the files of its
// user data. The kubelet joins only once the hook has returned nil. The context ends when the instance is
// powered off or destroyed, so context.AfterFunc is the hook for stopping.
func (g Guests) OnBoot(hook func(ctx context.Context, machine *v1beta1.Machine, files map[string][]byte) error) {
	g.f.T.Cleanup(g.f.Sandbox.Guests.OnBoot(func(ctx context.Context, instance guest.Instance, files map[string][]byte) error {
		machines, err := g.f.Machines().List(ctx, metav1.ListOptions{})
		if err != nil {
			return err
		}
		for i, machine := range machines.Items {
			if machine.Spec.InstanceName == instance.Name {
				return hook(ctx, &machines.Items[i], files)
			}
		}
		return nil
	}))
}

// KeepOut stops the Machines that boot from now on, and that match, from joining until release is called.
// A nil match matches all in the test's namespace.
func (g Guests) KeepOut(match func(*v1beta1.Machine) bool) (release func()) {
	released := make(chan struct{})
	g.OnBoot(func(ctx context.Context, machine *v1beta1.Machine, _ map[string][]byte) error {
		if match != nil && !match(machine) {
			return nil
		}
		select {
		case <-released:
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	})
	return sync.OnceFunc(func() { close(released) })
}

// Follow gives simulated kubelets to the instances of a test's own fake cloud, until the test ends.
func (g Guests) Follow(cloud guest.Cloud) {
	var following sync.WaitGroup
	following.Go(func() { g.f.Sandbox.Guests.Follow(g.f.T.Context(), cloud) })
	g.f.T.Cleanup(following.Wait)
}
