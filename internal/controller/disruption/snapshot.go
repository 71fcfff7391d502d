package disruption

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/remuda-io/remuda/internal/disruption"
	"github.com/remuda-io/remuda/pkg/apis/machine/rollout"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

// snapshot reads the caches. The caller holds the lock.
func (g *Gate) snapshot(files []*file) *disruption.Snapshot {
	informers, config := g.env.Informers.Machine().V1beta1(), g.config()
	s := &disruption.Snapshot{
		Now: g.env.Clock.Now(), Hold: g.env.Installation().Hold, DoNotDisruptTimeout: g.doNotDisruptTimeout(), Leaving: sets.New[types.UID](),
		Unfiled: map[string]int{}, Occupier: g.occupier, Confined: g.confined,
	}
	stopped := meta.FindStatusCondition(config.Status.Conditions, v1beta1.ConditionRemediationStopped)
	if stopped != nil && stopped.Status == metav1.ConditionTrue && stopped.Reason != v1beta1.ReasonPaused {
		s.Quiet = &disruption.Wait{Reason: v1beta1.ReasonRemediationStopped, Message: stopped.Message}
	}
	s.InQuietZones = g.inQuietZones(config.Status.QuietZones, files)

	machines := 0
	machineSets, _ := informers.MachineSets().Lister().List(labels.Everything()) // a lister's List cannot fail
	for _, set := range machineSets {
		machines += int(set.Status.Replicas)
	}
	s.Limit = rollout.Scaled(config.Spec.Disruption.MaxConcurrent, machines, true, max(10, (machines+4)/5))
	deployments, _ := informers.MachineDeployments().Lister().List(labels.Everything())
	for _, d := range deployments {
		if d.DeletionTimestamp == nil && g.files[disruption.Key{Kind: "MachineDeployment", Namespace: d.Namespace, Name: d.Name}] == nil {
			s.Unfiled[d.Namespace] += int(d.Status.ReplacingReplicas)
		}
	}

	for uid, granted := range g.grants {
		// Its Machine may have left the cache before it was entered.
		if cached, err := g.machines.Machines(granted.name.Namespace).Get(granted.name.Name); granted.holder == nil && (err != nil || cached.UID != uid) {
			delete(g.grants, uid)
		} else if granted.action == v1beta1.ActionDelete && (err != nil || !cached.Preserved()) {
			s.Leaving.Insert(uid)
			if err == nil && cached.DeletionGranted() && cached.Status.Disruption.Cause == v1beta1.DisruptionConsolidation {
				s.Unfiled[cached.Namespace]++
			}
		}
	}
	// A grant is forgotten once its Machine has left the cache, which an asker may have read a moment before.
	for _, f := range files {
		if f.reply == nil {
			for i, told := range f.told {
				if r := f.Requests[i]; told.Verdict == disruption.Granted && r.Action == v1beta1.ActionDelete {
					s.Leaving.Insert(r.Machine.UID)
				}
			}
			continue
		}
		for _, r := range f.Requests {
			g.noteGone(s, r.Machine)
		}
		if f.Pool != nil {
			for _, m := range f.Pool.Members {
				if m.Available || m.Outdated {
					g.noteGone(s, m.Machine)
				}
			}
		}
	}
	return s
}

// inQuietZones returns the zone of each requested Machine whose Node is in one of the zones.
func (g *Gate) inQuietZones(zones []string, files []*file) map[types.UID]string {
	if len(zones) == 0 {
		return nil
	}
	found := map[types.UID]string{}
	for _, f := range files {
		for _, r := range f.Requests {
			if node := g.env.NodeOf(r.Machine); node != nil && slices.Contains(zones, node.Labels[corev1.LabelTopologyZone]) {
				found[r.Machine.UID] = node.Labels[corev1.LabelTopologyZone]
			}
		}
	}
	return found
}

func (g *Gate) noteGone(s *disruption.Snapshot, m *v1beta1.Machine) {
	if cached, err := g.machines.Machines(m.Namespace).Get(m.Name); err != nil || cached.UID != m.UID || (cached.DeletionTimestamp != nil && m.DeletionTimestamp == nil) {
		s.Leaving.Insert(m.UID)
	}
}

func (g *Gate) config() *v1beta1.FleetConfig {
	if config, err := g.env.Informers.Machine().V1beta1().FleetConfigs().Lister().Get(v1beta1.FleetConfigName); err == nil {
		return config
	}
	return &v1beta1.FleetConfig{}
}

func (g *Gate) doNotDisruptTimeout() time.Duration {
	return v1beta1.WithDefaults(&g.config().Spec.Disruption).DoNotDisruptTimeout.Duration
}
