package e2e

import (
	"fmt"
	"slices"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/remuda-io/remuda/internal/provider/simulated"
	"github.com/remuda-io/remuda/internal/sandbox"
	"github.com/remuda-io/remuda/test/harness"
)

// Each victim stays dead until the scale-up has finished, so it is the others that finish it.
func TestWithReplicasLosingAnyOneProcessLosesAndDuplicatesNothing(t *testing.T) {
	t.Parallel()
	f := harness.Private(t, sandbox.Options{HighAvailability: true})
	account := f.NewAccount("simulated")
	// This cloud would create a second instance if it were asked twice.
	f.Must(account.Cloud.Set(f.Ctx, simulated.Settings{NonIdempotent: true, CallDelay: 100 * time.Millisecond, CreateDelay: time.Second}))
	f.CreateSet("workers", 0, account.Spec)
	created := func() (keys []string) {
		events, err := account.Cloud.Events(f.Ctx)
		f.Must(err)
		for _, event := range events {
			if event.Action != simulated.Created {
				t.Fatalf("the cloud recorded %+v", event)
			}
			keys = append(keys, event.Key)
		}
		return keys
	}

	leader, err := f.Sandbox.Leader(f.Ctx)
	f.Must(err)
	replicas := 0
	// The second kill of the old leader is that of a standby.
	for _, victim := range slices.Concat(f.Sandbox.Replicas(sandbox.APIServer), sandbox.StoreMembers, []string{leader, leader}) {
		t.Logf("killing %s", victim)
		before := replicas
		replicas += 4
		f.Eventually("the scale-up to begin", func() error {
			_, err := f.Sets().Patch(f.Ctx, "workers", types.MergePatchType, fmt.Appendf(nil, `{"spec":{"replicas":%d}}`, replicas), metav1.PatchOptions{})
			if err == nil && len(created()) == before {
				return fmt.Errorf("there are still %d instances", before)
			}
			return err
		})
		f.Stop(victim)
		var keys []string
		for _, machine := range f.WaitRunning(replicas) {
			keys = append(keys, machine.Spec.Key)
		}
		if instances := created(); !slices.Equal(slices.Sorted(slices.Values(instances)), slices.Sorted(slices.Values(keys))) {
			t.Fatalf("without %s, the cloud created instances for %v, and the Machines are %v", victim, instances, keys)
		}
		f.Start(victim)
	}
}
