package disruption

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

// modelFleet is a few deployments and a control plane, with controllers that ask as the real ones do, and with any of
// the faults that the gate knows of.
type modelFleet struct {
	*rand.Rand
	Snapshot
	pools   []*modelPool
	created int
}

type modelPool struct {
	name                                       string
	controlPlane                               bool
	replicas, surge, unavailable, maxUnhealthy int
	machines                                   []*modelMachine
	// The faults. quota is negative if there is none.
	closed, refused, canary bool
	quota                   int
}

type modelMachine struct {
	*v1beta1.Machine
	pool *modelPool
	// asked are the causes for which its controllers want it gone, and reboot is how a health check remediates it.
	asked                       []v1beta1.DisruptionCause
	reboot                      bool
	starting, unhealthy, leaves bool
	objects, unplaced           bool
}

func (m *modelMachine) available() bool { return !m.starting && !m.unhealthy && !m.leaves }

func (m *modelMachine) outdated() bool {
	return slices.ContainsFunc(m.asked, func(cause v1beta1.DisruptionCause) bool { return (&Request{Cause: cause}).voluntary() })
}

func (p *modelPool) count(test func(*modelMachine) bool) (n int) {
	for _, m := range p.machines {
		n += count(test(m))
	}
	return n
}

func (p *modelPool) living() int { return p.count(func(m *modelMachine) bool { return !m.leaves }) }

func (f *modelFleet) chance(in int) bool { return f.IntN(in) == 0 }

func newModelFleet(seed uint64) *modelFleet {
	f := &modelFleet{Rand: rand.New(rand.NewPCG(seed, 0))}
	f.Snapshot = Snapshot{Now: time.Unix(1e9, 0), Limit: f.IntN(5), DoNotDisruptTimeout: time.Hour}
	if f.chance(12) {
		f.Hold = "moving"
	}
	if f.chance(8) {
		f.Quiet = &Wait{Reason: v1beta1.ReasonRemediationStopped}
	}
	f.InQuietZones = map[types.UID]string{}
	for i := range 2 + f.IntN(3) {
		p := &modelPool{
			name: fmt.Sprint("p", i), replicas: 1 + f.IntN(6), surge: f.IntN(3), unavailable: f.IntN(2), maxUnhealthy: f.IntN(4),
			closed: f.chance(5), refused: f.chance(5), canary: f.chance(5), quota: -1,
		}
		if p.unavailable += count(p.surge == 0); f.chance(4) {
			p.quota = p.replicas - f.IntN(2)
		}
		if i == 0 {
			p = &modelPool{name: "control-plane", controlPlane: true, replicas: 3, maxUnhealthy: 3, quota: -1}
		}
		f.pools = append(f.pools, p)
		for range p.replicas {
			f.afflict(f.create(p))
		}
	}
	return f
}

func (f *modelFleet) create(p *modelPool) *modelMachine {
	f.created++
	name := fmt.Sprint("m", f.created)
	m := &modelMachine{pool: p, starting: true, Machine: &v1beta1.Machine{ObjectMeta: metav1.ObjectMeta{Namespace: p.name, Name: name, UID: types.UID(name)}}}
	if m.Status.NodeRef = (&v1beta1.NodeReference{Name: name}); p.controlPlane {
		m.Spec.Role = v1beta1.RoleControlPlane
	}
	p.machines = append(p.machines, m)
	return m
}

func (f *modelFleet) afflict(m *modelMachine) {
	if f.chance(10) {
		f.InQuietZones[m.UID] = "a"
	}
	m.starting, m.objects, m.unplaced, m.reboot = false, f.chance(4), f.chance(4), f.chance(3)
	if f.chance(5) {
		m.asked, m.unhealthy = append(m.asked, v1beta1.DisruptionRemediation), !m.pool.controlPlane || f.chance(2)
		if f.chance(3) {
			m.Status.InstanceState = v1beta1.InstanceStopped
		}
	}
	if m.pool.controlPlane {
		m.unhealthy = m.unhealthy || f.chance(5)
		return
	}
	causes := []v1beta1.DisruptionCause{
		v1beta1.DisruptionRollout, v1beta1.DisruptionRollout, v1beta1.DisruptionRollout, v1beta1.DisruptionConsolidation, v1beta1.DisruptionOverduePatch,
		v1beta1.DisruptionReplace, v1beta1.DisruptionResize, v1beta1.DisruptionInterruption,
	}
	if !f.chance(4) {
		m.asked = append(m.asked, causes[f.IntN(len(causes))])
	}
	if f.chance(6) {
		m.asked = append(m.asked, v1beta1.DisruptionScaleDown)
	}
}

// file returns what the controllers ask, in a random order, and the Machine behind each request.
func (f *modelFleet) file() ([]*Filing, map[*Request]*modelMachine) {
	f.Leaving = sets.New[types.UID]()
	behind := map[*Request]*modelMachine{}
	autoscaler := &Filing{KnownLeaving: f.Leaving}
	filings := []*Filing{autoscaler}
	for _, p := range f.pools {
		creation := Creation{Need: Amounts{QuotaCount: 1000}, OverQuota: &Wait{Reason: v1beta1.ReasonResourceQuota, Message: "raise the quota"}}
		if p.refused {
			creation.Refused = &Wait{v1beta1.ReasonCreateRefused, "restore the access"}
		}
		if p.quota >= 0 {
			creation.Free = Amounts{QuotaCount: int64(p.quota-len(p.machines)) * 1000}
		}
		pool := &Pool{Replicas: p.replicas, Budgeted: true, MaxSurge: p.surge, MaxUnavailable: p.unavailable, Room: max(0, p.replicas+p.surge-len(p.machines)), Creation: creation}
		if p.closed {
			pool.Closed = &Wait{v1beta1.ReasonOutsideWindow, "wait for the window"}
		}
		if p.canary {
			pool.Holdback = &Wait{"Canary", "wait for the canary"}
		}
		check := &Check{Name: p.name, Limit: p.maxUnhealthy, Selected: sets.New[types.UID](), Unhealthy: map[types.UID]*v1beta1.Machine{}}
		ofPool, ofCheck := &Filing{Key: Key{Namespace: p.name}, Pool: pool}, &Filing{Key: Key{Namespace: p.name}, Checks: []*Check{check}}
		surplus := p.living() - p.replicas
		for _, m := range p.machines {
			// The gate must know that a Machine leaves from its grants alone.
			pool.Members = append(pool.Members, Member{Machine: m.Machine, Available: !m.starting && !m.unhealthy, Starting: m.starting, Outdated: m.outdated()})
			pool.Unproven += count(m.starting && !m.leaves)
			ofCheck.EtcdVotes = append(ofCheck.EtcdVotes, Vote{UID: m.UID, Name: m.Name, Healthy: !m.starting && !m.unhealthy})
			if check.Selected.Insert(m.UID); m.unhealthy {
				check.Unhealthy[m.UID] = m.Machine
			}
			if m.leaves {
				f.Leaving.Insert(m.UID)
				continue
			}
			for _, cause := range m.asked {
				r := &Request{Machine: m.Machine, Cause: cause, Action: v1beta1.ActionDelete, Occupancy: &Occupancy{}, Displaces: true}
				if behind[r] = m; m.objects {
					r.Occupancy.Objector = "a pod"
				}
				if m.unplaced {
					r.Unplaced = "a pod"
				}
				switch cause {
				case v1beta1.DisruptionRemediation:
					if r.Creation = &creation; m.reboot {
						r.Action = v1beta1.ActionReboot
					}
					ofCheck.Requests = append(ofCheck.Requests, r)
				case v1beta1.DisruptionScaleDown:
					autoscaler.Requests = append(autoscaler.Requests, r)
				default:
					r.Covered = r.Replaces() && surplus > 0
					surplus -= count(r.Covered)
					ofPool.Requests = append(ofPool.Requests, r)
				}
			}
		}
		if filings = append(filings, ofCheck); !p.controlPlane {
			filings = append(filings, ofPool)
		}
	}
	f.Shuffle(len(filings), func(i, j int) { filings[i], filings[j] = filings[j], filings[i] })
	return filings, behind
}

// apply does what an answer says, and returns 1 if that calls for one more Machine than the pool lacks.
func (f *modelFleet) apply(m *modelMachine, r *Request, answer Answer) int {
	switch {
	case answer.Verdict == Granted && r.Action == v1beta1.ActionReboot:
		m.reboot = false
	case answer.Verdict == Granted:
		m.leaves = true
		if r.Cause == v1beta1.DisruptionResize || r.Cause == v1beta1.DisruptionScaleDown {
			m.pool.replicas--
		}
	case answer.Verdict == Waits && answer.Wait.Reason == v1beta1.ReasonDoNotDisrupt && m.Status.DoNotDisruptSince == nil:
		m.Status.DoNotDisruptSince = &metav1.Time{Time: f.Now}
	}
	return count(answer.Verdict == SurgeFirst)
}

// advance has the pools create what they may, and lets time pass, in which some Machines come up or go.
func (f *modelFleet) advance(surged map[*modelPool]int) {
	f.Now = f.Now.Add(10 * time.Minute)
	for _, p := range f.pools {
		for range max(0, p.replicas-p.living()) + surged[p] {
			if !p.refused && (p.quota < 0 || len(p.machines) < p.quota) && (p.controlPlane || len(p.machines) < p.replicas+p.surge) {
				f.create(p)
			}
		}
		p.machines = slices.DeleteFunc(p.machines, func(m *modelMachine) bool {
			m.starting = m.starting && f.chance(2)
			return m.leaves && f.chance(2)
		})
		// A pool gives up a new Machine whose old one has gone for another cause.
		for _, m := range p.machines {
			asks := p.count(func(m *modelMachine) bool {
				return !m.leaves && (m.outdated() || slices.Contains(m.asked, v1beta1.DisruptionReplace))
			})
			m.leaves = m.leaves || (len(m.asked) == 0 && p.living()-asks > p.replicas)
		}
	}
}

// heal ends every fault. Pods go on objecting, since that has a deadline.
func (f *modelFleet) heal() {
	f.Hold, f.Quiet, f.InQuietZones, f.Limit = "", nil, nil, max(1, f.Limit)
	for _, p := range f.pools {
		p.closed, p.refused, p.canary, p.quota, p.maxUnhealthy = false, false, false, -1, 100
		for _, m := range p.machines {
			m.unplaced = false
			m.unhealthy = m.unhealthy && !p.controlPlane
			m.objects = m.objects && !slices.Contains(m.asked, v1beta1.DisruptionScaleDown) && !slices.Contains(m.asked, v1beta1.DisruptionConsolidation)
		}
	}
}
