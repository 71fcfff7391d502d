package controlplane

import (
	"context"
	"errors"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	corelisters "k8s.io/client-go/listers/core/v1"

	"github.com/remuda-io/remuda/internal/framework"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

// Guard is the machine controller's ControlPlaneGuard. It applies whoever deleted a Machine, and whether
// or not the set is Active.
type Guard struct {
	env     *framework.Env
	secrets corelisters.SecretNamespaceLister

	// turn is held from an observation to the end of the step that follows from it, by the set too.
	// Otherwise two Machines could each see the one member that can be spared.
	turn         sync.Mutex
	failingSince map[uint64]time.Time
}

// NewGuard returns the Guard. Call it before the informers start.
func NewGuard(env *framework.Env) *Guard {
	return &Guard{env: env, secrets: env.SystemInformers.Core().V1().Secrets().Lister().Secrets(v1beta1.SystemNamespace)}
}

// Serving waits until the Machine's API server answers, with a voting member behind it.
func (g *Guard) Serving(ctx context.Context, object *v1beta1.Machine) (string, error) {
	pods, err := g.staticPods(ctx)
	if err != nil {
		return "", err
	}
	// An adopted Machine is serving already, and may have no set yet through which to reach etcd.
	if stopped := stoppedComponent(pods[framework.NodeName(object)]); stopped != "" || object.Status.CreateRequestedAt == nil {
		return stopped, nil
	}
	return g.about(ctx, object, func(o *observation, m *machine) (string, error) {
		if halt := o.etcdBlocker(); halt != nil {
			return halt.Message, nil
		}
		if o.managed && (m.member == nil || !m.member.healthy) {
			return o.unready(m), nil
		}
		return "", nil
	})
}

// BeforeDrain waits until the control plane can spare the Machine.
func (g *Guard) BeforeDrain(ctx context.Context, object *v1beta1.Machine) (string, error) {
	return g.leave(ctx, object, false)
}

// BeforeTerminate asks the same again, and takes the Machine's member out of etcd.
func (g *Guard) BeforeTerminate(ctx context.Context, object *v1beta1.Machine) (string, error) {
	return g.leave(ctx, object, true)
}

func (g *Guard) leave(ctx context.Context, object *v1beta1.Machine, drained bool) (string, error) {
	return g.about(ctx, object, func(o *observation, m *machine) (string, error) {
		switch next := o.planRemoval(m, drained); {
		case next.newLeader != nil:
			if !g.env.Leading() {
				return "", errNotLeading
			}
			return "etcd's leadership is moving to " + next.newLeader.String(), o.etcd.moveLeader(ctx, m.member, next.newLeader)
		case next.remove != nil:
			return "", g.removeMember(ctx, o, next.remove, object)
		default:
			return next.wait, nil
		}
	})
}

func (g *Guard) about(ctx context.Context, object *v1beta1.Machine, decide func(*observation, *machine) (string, error)) (string, error) {
	g.turn.Lock()
	defer g.turn.Unlock()
	o, err := g.observe(ctx)
	if err != nil {
		return "", err
	}
	m := first(o.machines, func(m *machine) bool { return o.objects[m].UID == object.UID })
	if m == nil {
		return "the Machine is not among those of the control plane yet", nil
	}
	return decide(o, m)
}

var errNotLeading = errors.New("this controller-manager is no longer the leader")

func (g *Guard) removeMember(ctx context.Context, o *observation, leaving *member, subject runtime.Object) error {
	// Our client for the API fails writes without the lease, but etcd knows nothing of that.
	if !g.env.Leading() {
		return errNotLeading
	}
	if err := o.etcd.remove(ctx, o.members, leaving); err != nil {
		return err
	}
	g.env.Recorder.Eventf(subject, corev1.EventTypeNormal, v1beta1.ReasonMemberRemoved, "Removed the etcd member %s", leaving)
	return nil
}
