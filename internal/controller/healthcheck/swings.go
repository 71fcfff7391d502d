package healthcheck

import (
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/remuda-io/remuda/internal/disruption"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

// swing is an unbroken run of states that one check finds unhealthy. A Node's conditions show only the last of them.
type swing struct {
	since time.Time
	// timeout is the longest of those states, so that none is remediated sooner than its own rule allows.
	timeout time.Duration
	last    []disruption.Symptom
}

// leadsTo reports whether the swing has been followed up to these symptoms. If not, the Node may have been healthy in between.
func (s swing) leadsTo(symptoms []disruption.Symptom) bool {
	return len(symptoms) > 0 && slices.EqualFunc(s.last, symptoms, func(a, b disruption.Symptom) bool {
		return a.UnhealthyCondition == b.UnhealthyCondition && a.Since.Equal(b.Since)
	})
}

// swings follows every change of the Nodes, since a reconcile could miss a moment of health.
type swings struct {
	mu sync.Mutex
	// byNode goes by the UIDs of a Node and of a check. The inner maps are replaced, and never changed.
	byNode map[types.UID]map[types.UID]swing
}

func (s *swings) of(node *corev1.Node) map[types.UID]swing {
	if node == nil {
		return nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.byNode[node.UID]
}

func (s *swings) follow(before, after *corev1.Node, checks []*v1beta1.MachineHealthCheck) {
	if before == nil {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	earlier, continued := s.byNode[before.UID], map[types.UID]swing{}
	delete(s.byNode, before.UID)
	if after == nil || after.UID != before.UID {
		return
	}
	for _, check := range checks {
		was, is := disruption.Symptoms(&check.Spec, before), disruption.Symptoms(&check.Spec, after)
		if len(was) == 0 || len(is) == 0 {
			continue
		}
		next := earlier[check.UID]
		if !next.leadsTo(was) {
			next = swing{since: was[0].Since}
		}
		for _, symptom := range slices.Concat(was, is) {
			next.timeout = max(next.timeout, symptom.Timeout.Duration)
			if symptom.Since.Before(next.since) {
				next.since = symptom.Since
			}
		}
		next.last = is
		continued[check.UID] = next
	}
	if len(continued) > 0 {
		if s.byNode == nil {
			s.byNode = map[types.UID]map[types.UID]swing{}
		}
		s.byNode[after.UID] = continued
	}
}
