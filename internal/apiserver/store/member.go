package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"time"

	"go.etcd.io/etcd/server/v3/embed"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/klog/v2"

	"github.com/remuda-io/remuda/internal/installation"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

const (
	// A member looks at the ConfigMap at idleInterval, and at busyInterval while it or another waits to join.
	idleInterval, busyInterval = 2 * time.Second, 400 * time.Millisecond
	// A step makes several requests. A member that does not serve yet has nothing better to do than to wait for a slow cluster.
	stepTimeout, startStepTimeout = 10 * time.Second, time.Minute
	// foundingDelay gives the members that have data the time to say so, if the ConfigMap has been lost.
	foundingDelay = 3 * time.Second
	// After maxFailedStarts a member offers, for offerTime, to be replaced. Only a quorum of the others can accept.
	maxFailedStarts, offerTime = 3, 15 * time.Second
	maxJoinAttempts            = 5
)

// Why a member waits.
const (
	waitsForData = "this installation's data is not on this disk, so no new etcd is founded. If the data is on the claim remuda-store, set the chart value " +
		"storage.embedded.placement=claims; if it is in an external etcd, set storage.mode=external. To start from the latest backup, run kubectl remuda store recover"
	waitsForAdministrator = "its disk contains another etcd than the one that this installation uses. To discard that, delete the directory etcd in it; " +
		"to use it, run kubectl remuda store recover --from %s"
	waitsForOthers = "it waits for the other members to add it. If most of them are lost for good, or Remuda's etcd has been moved, run kubectl remuda store recover"
	waitsForQuorum = "it reaches no majority of the members. If they are lost for good, run kubectl remuda store recover"
	waitsToCatchUp = "it is a learner, and catches up with the leader"
	waitsToFound   = "it is about to found Remuda's etcd"
	hasLeft        = "it has left, because its Node has the annotation " + v1beta1.LeaveStoreAnnotation
)

// member is this API server's part of the embedded etcd. The members agree through the installation's ConfigMap, and
// have no other protocol than raft's.
type member struct {
	Options
	cluster  corev1client.CoreV1Interface
	socket   string
	cleanups []func()
	since    time.Time

	// peerURL is nil for a member that can have no peers.
	peerURL        *url.URL
	peersCheckedAt time.Time

	// etcd is nil until it is started, and running is then its generation.
	etcd    *embed.Etcd
	running string
	// wantedID is the one under which it asks to join. No log has been written under it.
	wantedID uint64
	// attempts counts the starts under wantedID. One fails if the members change meanwhile.
	attempts int
	// waiting is why it cannot serve, or empty.
	waiting string
	// busy is true while the membership is about to change.
	busy bool
}

// startMember returns once the member is a voter, and has reached a quorum.
func startMember(ctx context.Context, options Options, cluster corev1client.CoreV1Interface) (_ *member, err error) {
	if options.Dir, err = filepath.Abs(options.Dir); err != nil {
		return nil, err
	}
	options.Name, options.SnapshotDir = cmp.Or(options.Name, options.Node, "default"), cmp.Or(options.SnapshotDir, filepath.Join(options.Dir, "snapshots"))
	m := &member{Options: options, cluster: cluster, since: time.Now()}
	if err := m.claimSocket(); err != nil {
		m.close()
		return nil, err
	}
	for said, changedAt := "", time.Now(); ; {
		err := m.step(ctx, startStepTimeout)
		if err == nil && m.waiting == "" {
			return m, nil
		}
		if errors.Is(err, ErrRestart) {
			m.stop()
		}
		why := m.waiting
		if err != nil {
			why = err.Error()
		}
		if why != said && !apierrors.IsConflict(err) {
			said, changedAt = why, time.Now()
			klog.InfoS("The member of Remuda's etcd cannot serve yet", "member", m.Name, "cause", why)
			if m.Waiting != nil {
				m.Waiting(why)
			}
		}
		pause := busyInterval
		if time.Since(changedAt) > time.Minute {
			pause = idleInterval
		}
		select {
		case <-ctx.Done():
			m.close()
			return nil, ctx.Err()
		case <-time.After(pause):
		}
	}
}

// run keeps a started member until ctx ends, or returns ErrRestart.
func (m *member) run(ctx context.Context) error {
	for {
		pause := idleInterval
		if m.busy {
			pause = busyInterval
		}
		select {
		case <-ctx.Done():
			return nil
		case <-m.etcd.Server.StopNotify():
		case <-time.After(pause):
		}
		switch err := m.step(ctx, stepTimeout); {
		case errors.Is(err, ErrRestart):
			return err
		case err != nil && ctx.Err() == nil && !apierrors.IsConflict(err):
			klog.InfoS("Could not check the members of Remuda's etcd", "cause", err)
		}
	}
}

// scope is one look at the ConfigMap and the disk.
type scope struct {
	*member
	record *installation.Record
	disk   disk
	// report is what the member is going to say of itself.
	report installation.Report
}

// step does what is due. It starts etcd, and leaves stopping it to its caller.
func (m *member) step(lifetime context.Context, timeout time.Duration) (err error) {
	if m.etcd != nil && closed(m.etcd.Server.StopNotify()) {
		return fmt.Errorf("%w: its member has stopped, or has been removed", ErrRestart)
	}
	ctx, cancel := context.WithTimeout(lifetime, timeout)
	defer cancel()
	if err := m.preparePeering(ctx); err != nil {
		return err
	}
	sc := &scope{member: m}
	if sc.record, err = installation.Load(ctx, m.cluster); err != nil {
		return err
	}
	if sc.disk, err = readDisk(m.path(dataName)); err != nil {
		return err
	}
	next, err := sc.order(ctx)
	if err != nil {
		return err
	}
	if m.etcd != nil {
		if next != run || sc.disk.Generation != m.running {
			return fmt.Errorf("%w: its member is no longer part of Remuda's etcd", ErrRestart)
		}
		return sc.tend(ctx)
	}

	if next == run && sc.disk.FailedStarts >= maxFailedStarts && len(sc.record.Store.Members) > 2 && time.Since(m.since) < offerTime {
		next = join
	}
	if err := sc.begin(ctx, lifetime, next); err != nil || m.etcd == nil {
		return err
	}
	return m.step(lifetime, timeout)
}

// order carries out the actions that only change the Record, and returns the one that follows.
func (sc *scope) order(ctx context.Context) (action, error) {
	next, _ := decide(sc.Name, sc.disk, sc.record)
	switch {
	case next == adopt:
		if sc.disk.Generation == "" {
			sc.disk.Generation = installation.NewGeneration()
			if err := sc.disk.write(sc.path(dataName)); err != nil {
				return next, err
			}
		}
		sc.record.Store = installation.Store{Generation: sc.disk.Generation}
	case sc.etcd != nil:
	case next == orderEmpty && sc.record.Store.Generation == "" && sc.peerURL != nil && time.Since(sc.since) < foundingDelay:
	case next == orderEmpty, next == orderFromDisk:
		sc.record.Found(sc.Name, next == orderFromDisk)
	}
	if err := sc.record.Save(ctx); err != nil {
		return next, err
	}
	next, state := decide(sc.Name, sc.disk, sc.record)
	sc.report = installation.Report{Disk: state, ID: sc.disk.ID, URL: sc.url(), Node: sc.Node}
	return next, nil
}

// begin starts etcd, or says why it cannot. Only a founding may outlast ctx.
func (sc *scope) begin(ctx, lifetime context.Context, next action) error {
	switch next {
	case join:
		return sc.join(ctx)
	case run, found:
		sc.report.Waiting = waitsForQuorum
		if next == found {
			sc.report.Disk, sc.report.Waiting = installation.DiskCurrent, waitsToFound
		}
		// A member that dies of its data each time must still be heard.
		if err := sc.publish(ctx); err != nil {
			return err
		}
		if next == found {
			if err := sc.found(lifetime, sc.record, sc.disk); err != nil {
				return err
			}
			sc.disk = disk{Generation: sc.record.Store.Generation}
		}
		return sc.start(sc.disk, nil)
	case awaitAdministrator:
		sc.report.Waiting = fmt.Sprintf(waitsForAdministrator, sc.Name)
		if sc.record.Store.Reports[sc.Name].Disk != installation.DiskForeign && !sc.record.Incomplete() {
			sc.record.HoldReason = v1beta1.HoldStoreReplaced
			sc.record.Hold = installation.MessageStoreReplaced + ", or else " + sc.Name + " has the data of another; see kubectl remuda store"
		}
	case awaitData:
		sc.report.Waiting = waitsForData
	default:
		sc.report.Waiting = waitsToFound
	}
	return sc.publish(ctx)
}

// join asks for a member of a new ID, and starts it once the leader has added it.
func (sc *scope) join(ctx context.Context) error {
	store := &sc.record.Store
	switch exists, leaves, err := sc.nodeState(ctx, sc.Node); {
	case err != nil:
		return err
	case !exists:
		return fmt.Errorf("there is no Node %s", sc.Node)
	case leaves:
		sc.report.Waiting = hasLeft
		return sc.publish(ctx)
	}
	if sc.wantedID == 0 || store.Reports[sc.Name].ID != sc.wantedID || (sc.disk.hasData && sc.disk.ID == sc.wantedID) || sc.attempts >= maxJoinAttempts {
		sc.wantedID, sc.attempts = rand.Uint64()|1, 0
	}
	sc.report.ID = sc.wantedID
	if _, added := store.Member(sc.wantedID); !added {
		sc.report.Joining, sc.report.Waiting = true, waitsForOthers
		return sc.publish(ctx)
	}

	sc.report.Disk, sc.report.Waiting = installation.DiskCurrent, waitsToCatchUp
	if err := sc.publish(ctx); err != nil {
		return err
	}
	discard := sc.setAside
	if !sc.disk.hasData && sc.disk.Since > 0 && sc.disk.Generation == store.Generation {
		discard = func() error { return os.RemoveAll(sc.path(dataName)) } // it is what a join that failed has left
	}
	if err := discard(); err != nil {
		return err
	}
	joining := disk{Generation: store.Generation, ID: sc.wantedID, Since: store.Index}
	if err := joining.write(sc.path(dataName)); err != nil {
		return err
	}
	sc.attempts++
	return sc.start(joining, store.Members)
}

// tend looks after a running member, and after all members if it leads.
func (sc *scope) tend(ctx context.Context) error {
	store, server := &sc.record.Store, sc.etcd.Server
	reached := closed(server.ReadyNotify()) && server.Lead() != 0
	if sc.disk.ID == 0 || (reached && sc.disk.FailedStarts > 0) {
		sc.disk.ID, sc.disk.FailedStarts = sc.id(), 0
		if err := sc.disk.write(sc.path(dataName)); err != nil {
			return err
		}
	}
	sc.report.ID = sc.id()
	sc.enter(sc.report)

	var err error
	if reached {
		if err = sc.announceAddress(ctx); err == nil && sc.leads() {
			err = sc.lead(ctx, store)
		}
	}
	switch self, listed := store.Member(sc.id()); {
	case listed && self.Learner:
		sc.report.Waiting = waitsToCatchUp
	case !listed || !reached:
		sc.report.Waiting = waitsForQuorum
	}
	sc.busy = reached && (slices.ContainsFunc(store.Members, func(m installation.Member) bool { return m.Learner && !store.Reports[m.Name].Joining }) ||
		slices.ContainsFunc(slices.Collect(maps.Values(store.Reports)), func(r installation.Report) bool {
			_, added := store.Member(r.ID)
			return r.Joining && !added && r.URL != "" && sc.peerURL != nil
		}))
	return cmp.Or(sc.publish(ctx), err)
}

// enter puts a report in the Record, in the place of any other from the same address. It keeps the last answer.
func (sc *scope) enter(report installation.Report) {
	store := &sc.record.Store
	if store.Reports == nil {
		store.Reports = map[string]installation.Report{}
	}
	report.Answer = cmp.Or(report.Answer, store.Reports[sc.Name].Answer)
	maps.DeleteFunc(store.Reports, func(_ string, other installation.Report) bool { return other.URL != "" && other.URL == report.URL })
	store.Reports[sc.Name] = report
}

// publish saves the Record with the member's report, and its answer to a new survey.
func (sc *scope) publish(ctx context.Context) error {
	if store := &sc.record.Store; store.Survey != "" && store.Reports[sc.Name].Answer.Survey != store.Survey {
		sc.report.Answer = sc.answer(ctx)
	}
	sc.enter(sc.report)
	sc.waiting = sc.report.Waiting
	return sc.record.Save(ctx)
}

func (sc *scope) answer(ctx context.Context) installation.Answer {
	answer := installation.Answer{Survey: sc.record.Store.Survey, Generation: sc.disk.Generation}
	if sc.etcd != nil && sc.etcd.Server.Lead() != 0 {
		_, err := sc.members(ctx, &sc.record.Store)
		answer.Quorum = err == nil
	}
	if sc.disk.hasData {
		end, err := endOfLog(sc.path(dataName), false)
		if err != nil {
			klog.ErrorS(err, "The member's log cannot be read")
		}
		answer.Term, answer.Index = end.term, end.index
	}
	return answer
}

func (m *member) stop() {
	if m.etcd == nil {
		return
	}
	stopEtcd(m.etcd)
	m.etcd, m.running = nil, ""
	if d, err := readDisk(m.path(dataName)); err == nil && d.FailedStarts > 0 {
		d.FailedStarts = 0
		_ = d.write(m.path(dataName)) // at worst the member offers to be replaced sooner
	}
}

func (m *member) close() {
	m.stop()
	for _, cleanup := range slices.Backward(m.cleanups) {
		cleanup()
	}
	m.cleanups = nil
}
