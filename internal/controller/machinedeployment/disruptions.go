package machinedeployment

import (
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/remuda-io/remuda/pkg/apis/machine/rollout"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

// limitPoll is how often a deployment that waits for the fleet's limit checks it again.
const limitPoll = 2 * time.Second

// disruptions shares the fleet's limit on voluntary replacements among the deployments.
type disruptions struct {
	mu sync.Mutex
	// used is newer than any status. A deployment that has had no pass yet counts by its status.
	used map[types.UID]int
}

// share calls decide with the number of replacements that the other deployments leave it, and records how many it
// takes.
func (s *disruptions) share(d *v1beta1.MachineDeployment, all func() []*v1beta1.MachineDeployment, limit int, decide func(free int) (used int)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	existing := map[types.UID]int{}
	free := limit
	for _, other := range all() {
		used, known := s.used[other.UID]
		if !known {
			used = int(other.Status.ReplacingReplicas)
		}
		existing[other.UID] = used
		// A stalled rollout counts only what it has taken out of service, or one broken template would
		// stop every other pool.
		if stalled(other) {
			used = min(used, max(0, int(ptr.Deref(other.Spec.Replicas, 1)-other.Status.AvailableReplicas)))
		}
		if other.UID != d.UID {
			free -= used
		}
	}
	existing[d.UID] = decide(max(0, free))
	s.used = existing
}

// disruptionLimit is FleetConfig's spec.disruption.maxConcurrent, in Machines.
func (r *reconciler) disruptionLimit() int {
	machines := 0
	sets, _ := r.sets.List(labels.Everything()) // a lister's List cannot fail
	for _, set := range sets {
		machines += int(set.Status.Replicas)
	}
	usual := max(10, (machines+4)/5)
	config, err := r.configs.Get(v1beta1.FleetConfigName)
	if err != nil {
		return usual
	}
	return rollout.Scaled(config.Spec.Disruption.MaxConcurrent, machines, true, usual)
}
