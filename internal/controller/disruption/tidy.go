package disruption

import (
	"context"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"

	"github.com/remuda-io/remuda/internal/disruption"
	"github.com/remuda-io/remuda/pkg/apis/machine/patch"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

const (
	// shownPerFiling bounds the Machines that show the same wait, so that pausing a large rollout is not a write to each.
	shownPerFiling = 50
	// refiling is how long a new leader leaves waits on Machines for which nobody has asked yet.
	refiling = time.Minute
	// settling keeps a wait that is over at once from being written.
	settling = 500 * time.Millisecond
)

// notice is what a Machine should show of the requests that wait for it, by filing.
type notice map[disruption.Key]shownWait

type shownWait struct {
	name    cache.ObjectName
	urgency int
	disruption.Wait
}

func showsWait(m *v1beta1.Machine) bool {
	return m.Status.DoNotDisruptSince != nil || meta.FindStatusCondition(m.Status.Conditions, v1beta1.ConditionDisruptionBlocked) != nil
}

// post replaces a filing's notices. The caller holds the lock.
func (g *Gate) post(filing *disruption.Filing, answers []disruption.Answer) {
	waits, shown := map[types.UID]shownWait{}, map[disruption.Wait]int{}
	for i, answer := range answers {
		r := filing.Requests[i]
		if answer.Wait == nil {
			// A grant that failed is tried again, and must not restart the clock of a pod's objection.
			if last, had := g.notices[r.Machine.UID][filing.Key]; had {
				waits[r.Machine.UID] = last
			}
			continue
		}
		if shown[*answer.Wait]++; shown[*answer.Wait] <= shownPerFiling || r.Machine.Status.DoNotDisruptSince != nil {
			message := fmt.Sprintf("%s asks for it to be %s (%s), but %s", r.By, participles[r.Action], r.Cause, answer.Wait.Message)
			waits[r.Machine.UID] = shownWait{cache.MetaObjectToName(r.Machine), disruption.Place(r.Cause), disruption.Wait{Reason: answer.Wait.Reason, Message: message}}
		}
	}
	for uid, last := range g.posted[filing.Key] {
		if _, still := waits[uid]; !still {
			if delete(g.notices[uid], filing.Key); len(g.notices[uid]) == 0 {
				delete(g.notices, uid)
			}
			g.tidier.Add(last.name)
		}
	}
	for uid, wait := range waits {
		if g.notices[uid] == nil {
			g.notices[uid] = notice{}
		}
		if g.notices[uid][filing.Key] != wait {
			g.notices[uid][filing.Key] = wait
			g.tidier.AddAfter(wait.name, settling)
		}
	}
	if g.posted[filing.Key] = waits; len(waits) == 0 {
		delete(g.posted, filing.Key)
	}
}

var participles = map[v1beta1.DisruptionAction]string{
	v1beta1.ActionDelete: "deleted", v1beta1.ActionReboot: "rebooted", v1beta1.ActionExternal: "remediated",
}

// tidy lets a Machine's doubtful grant lapse, and has the Machine show what it waits for.
func (g *Gate) tidy(ctx context.Context, name cache.ObjectName) (time.Duration, error) {
	m, err := g.machines.Machines(name.Namespace).Get(name.Name)
	if err != nil {
		return 0, nil // its arrival in the cache is an event
	}
	g.mu.Lock()
	granted, unheard := g.grants[m.UID], g.started.Add(refiling).Sub(g.env.Clock.Now())
	lapses := granted != nil && granted.state == doubtful
	var wait *disruption.Wait
	var urgency int
	for _, shown := range g.notices[m.UID] {
		if wait == nil || shown.urgency < urgency {
			wait, urgency = &shown.Wait, shown.urgency
		}
	}
	g.mu.Unlock()

	switch {
	case lapses:
		return 0, g.lapse(ctx, m)
	case granted != nil, m.DeletionTimestamp != nil, wait == nil && !showsWait(m):
		return 0, nil
	case wait == nil && unheard > 0 && !g.heardOf(m):
		return unheard, nil
	}
	shown := m.DeepCopy()
	if wait == nil {
		shown.Status.DoNotDisruptSince = nil
		meta.RemoveStatusCondition(&shown.Status.Conditions, v1beta1.ConditionDisruptionBlocked)
	} else {
		if wait.Reason == v1beta1.ReasonDoNotDisrupt && shown.Status.DoNotDisruptSince == nil {
			shown.Status.DoNotDisruptSince = new(metav1.NewTime(g.env.Clock.Now()))
		}
		meta.SetStatusCondition(&shown.Status.Conditions, metav1.Condition{
			Type: v1beta1.ConditionDisruptionBlocked, Status: metav1.ConditionTrue, Reason: wait.Reason, Message: wait.Message,
		})
	}
	if !equality.Semantic.DeepEqual(m.Status, shown.Status) {
		_, err = patch.Status(ctx, g.env.Remuda.MachineV1beta1().Machines(m.Namespace), m, shown)
	}
	return 0, err
}

// heardOf reports whether a Machine's wait is this leader's.
func (g *Gate) heardOf(m *v1beta1.Machine) bool {
	blocked := meta.FindStatusCondition(m.Status.Conditions, v1beta1.ConditionDisruptionBlocked)
	return blocked != nil && !blocked.LastTransitionTime.Time.Before(g.started.Truncate(time.Second))
}

// lapse takes back a grant that no deletion has followed.
func (g *Gate) lapse(ctx context.Context, cached *v1beta1.Machine) error {
	client := g.env.Remuda.MachineV1beta1().Machines(cached.Namespace)
	m, err := client.Get(ctx, cached.Name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) || (err == nil && (m.UID != cached.UID || m.DeletionTimestamp != nil)) {
		g.setState(cached, deleted)
		return nil
	} else if err != nil {
		return err
	}
	if m.DeletionGranted() {
		// The taint goes first: the grant is what tells a later leader to look for it.
		if _, err := g.setTaint(ctx, m, false); err != nil {
			return err
		}
		lapsed := m.DeepCopy()
		lapsed.Status.Disruption = nil
		if _, err := patch.Status(ctx, client, m, lapsed); err != nil {
			return err
		}
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	delete(g.grants, m.UID)
	g.tidier.Enqueue(m)
	g.decideSoon()
	return nil
}
