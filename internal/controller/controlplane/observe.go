package controlplane

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/remuda-io/remuda/internal/disruption"
	"github.com/remuda-io/remuda/internal/framework"
	"github.com/remuda-io/remuda/internal/node/kubeadm"
	"github.com/remuda-io/remuda/internal/pool"
	"github.com/remuda-io/remuda/pkg/apis/machine/rollout"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

// What kubeadm puts on Nodes and static pods.
const staticPods = "tier=control-plane"

var components = []string{"kube-apiserver", "kube-controller-manager", "kube-scheduler"}

// A voter is dead once it has failed every probe for this long. The wait is short if its Node is down too.
const (
	deadAfter         = time.Minute
	deadWithNodeAfter = 5 * time.Second
)

// observation is a state, with the objects that it was created from and the means to act on it.
type observation struct {
	*state
	// set is nil if there is none, and config if it cannot be used.
	set     *v1beta1.ControlPlaneMachineSet
	config  *kubeadm.Config
	objects map[*machine]*v1beta1.Machine
	// zones contains the zone of each index.
	zones []string
	sites pool.Sites
	// unusable is why no machine could join.
	unusable     kubeadm.Unusable
	etcd         etcdClient
	apiServerTLS *tls.Config
	// addonsVersion is the set's status.addonsVersion, as it is to be.
	addonsVersion string
	// asked is true once the set has filed a request that follows from it.
	asked bool
}

// observe reads what decisions rest on from the servers, and only Nodes from a cache. etcd comes last:
// a member is removed before its Machine is deleted, so one that is listed without a Machine is truly so.
func (g *Guard) observe(ctx context.Context) (*observation, error) {
	api := g.env.Remuda.MachineV1beta1()
	o := &observation{state: &state{managed: true}, objects: map[*machine]*v1beta1.Machine{}}
	set, err := api.ControlPlaneMachineSets(v1beta1.SystemNamespace).Get(ctx, v1beta1.ControlPlaneMachineSetName, metav1.GetOptions{})
	if err == nil {
		o.set, o.replicas, o.managed = set, int(ptr.Deref(set.Spec.Replicas, 3)), set.Spec.Etcd.Membership != v1beta1.EtcdUnmanaged
		o.addonsVersion = set.Status.AddonsVersion
	} else if !apierrors.IsNotFound(err) {
		return nil, fmt.Errorf("reading the ControlPlaneMachineSet: %w", err)
	}
	etcdURLs, err := g.observeMachines(ctx, o)
	if err != nil {
		return nil, err
	}
	if o.set == nil {
		o.blind = framework.Blockerf(v1beta1.ReasonKubeadmUnusable, "there is no ControlPlaneMachineSet to say how etcd is reached; create one, or keep the instance with kubectl remuda release")
		return o, nil
	}
	o.sites = sitesOf(g.env, o.set)
	o.place(g.env.Clock.Now())

	if err := g.readKubeadm(ctx, o); err != nil && !errors.As(err, &o.unusable) {
		return nil, err
	}
	switch {
	case !o.managed:
	case o.unusable != "":
		o.blind = framework.Blockerf(v1beta1.ReasonKubeadmUnusable, "%s", o.unusable)
	default:
		o.members, o.blind = o.etcd.members(ctx, etcdURLs)
		o.match()
	}
	g.markFailedMembers(o.state)
	return o, nil
}

func (g *Guard) observeMachines(ctx context.Context, o *observation) (etcdURLs []string, err error) {
	list, err := g.env.Remuda.MachineV1beta1().Machines(v1beta1.SystemNamespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, fmt.Errorf("listing the Machines: %w", err)
	}
	pods, err := g.staticPods(ctx)
	if err != nil {
		return nil, err
	}
	slices.SortFunc(list.Items, func(a, b v1beta1.Machine) int {
		return cmp.Or(a.CreationTimestamp.Compare(b.CreationTimestamp.Time), cmp.Compare(a.Name, b.Name))
	})
	for i := range list.Items {
		object := &list.Items[i]
		if object.Spec.Role != v1beta1.RoleControlPlane || meta.IsStatusConditionTrue(object.Status.Conditions, v1beta1.ConditionConflict) {
			continue
		}
		own := pods[framework.NodeName(object)]
		m := describe(object, g.env.NodeOf(object), own)
		if pod := own["etcd"]; pod != nil && pod.Annotations[v1beta1.EtcdClientURLsAnnotation] != "" {
			etcdURLs = append(etcdURLs, strings.Split(pod.Annotations[v1beta1.EtcdClientURLsAnnotation], ",")...)
		}
		o.machines, o.objects[m] = append(o.machines, m), object
	}
	return etcdURLs, nil
}

// staticPods returns the mirrors of kubeadm's static pods, by Node and component.
func (g *Guard) staticPods(ctx context.Context) (map[string]map[string]*corev1.Pod, error) {
	list, err := g.env.Kube.CoreV1().Pods(metav1.NamespaceSystem).List(ctx, metav1.ListOptions{LabelSelector: staticPods})
	if err != nil {
		return nil, fmt.Errorf("listing the control plane's pods: %w", err)
	}
	pods := map[string]map[string]*corev1.Pod{}
	for i, pod := range list.Items {
		if _, mirror := pod.Annotations[corev1.MirrorPodAnnotationKey]; mirror {
			if pods[pod.Spec.NodeName] == nil {
				pods[pod.Spec.NodeName] = map[string]*corev1.Pod{}
			}
			pods[pod.Spec.NodeName][pod.Labels[v1beta1.ComponentLabel]] = &list.Items[i]
		}
	}
	return pods, nil
}

func describe(object *v1beta1.Machine, node *corev1.Node, pods map[string]*corev1.Pod) *machine {
	status := &object.Status
	balanced := meta.FindStatusCondition(status.Conditions, v1beta1.ConditionLoadBalanced)
	serves := balanced != nil && balanced.Status == metav1.ConditionTrue
	adopted := object.Spec.ProviderID != "" && status.CreateRequestedAt == nil
	// The members are read after the Machines, and one that is due may have been built in between.
	due := object.DeletionTimestamp == nil && status.FailureReason == ""
	m := &machine{
		name: object.Name, index: noIndex, aliases: []string{framework.NodeName(object), object.Spec.InstanceName},
		built: adopted || status.CreateRequestedAt != nil || due, joining: !adopted && !serves && (balanced == nil || balanced.Reason != v1beta1.ReasonLeftLoadBalancers),
		nodeReady: framework.NodeReady(node), deleting: object.DeletionTimestamp != nil,
		unwanted: status.ReplaceRequestedAt != nil || meta.IsStatusConditionTrue(status.Conditions, v1beta1.ConditionInterrupted),
	}
	if index, err := strconv.Atoi(object.Labels[v1beta1.ControlPlaneIndexLabel]); err == nil {
		m.index = index
	}
	if pod := pods["kube-apiserver"]; pod != nil && len(pod.Spec.Containers) > 0 {
		m.endpoint, m.apiServerImage = pod.Annotations[v1beta1.APIServerEndpointAnnotation], pod.Spec.Containers[0].Image
	}
	addresses := status.Addresses
	if node != nil {
		addresses = slices.Concat(addresses, node.Status.Addresses)
	}
	for _, address := range addresses {
		if address.Address != "" {
			m.aliases = append(m.aliases, address.Address)
		}
	}

	// An adoption that failed says nothing about the instance, which may be serving.
	if m.joining || status.FailureReason == v1beta1.ReasonInstanceVanished {
		m.failure = status.FailureMessage
	}
	if joined := meta.FindStatusCondition(status.Conditions, v1beta1.ConditionJoined); m.joining && joined != nil &&
		(joined.Reason == v1beta1.ReasonTokenExpired || joined.Reason == v1beta1.ReasonTokenLost) && status.ProvisionedAt != nil {
		m.failure = cmp.Or(m.failure, joined.Message)
	}
	if usable := disruption.Usable(object); usable.Status != metav1.ConditionTrue {
		m.unusable = cmp.Or(usable.Message, "it is not usable")
	}
	switch {
	case node == nil:
		m.unwell = "it has no Node"
	case !m.nodeReady:
		m.unwell = "its Node is not Ready"
	case !serves:
		m.unwell = cmp.Or(stoppedComponent(pods), "it is not in its load balancers")
	default:
		m.unwell = stoppedComponent(pods)
	}
	return m
}

// stoppedComponent relies on the kubelet's probes: that of the API server asks its /readyz.
func stoppedComponent(pods map[string]*corev1.Pod) string {
	for _, component := range components {
		if pod := pods[component]; pod == nil || !slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
			return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
		}) {
			return "its " + component + " pod is not ready"
		}
	}
	return ""
}

// place finds each Machine's index and zone, and whether it is what the set would create there.
func (o *observation) place(now time.Time) {
	spec := &o.set.Spec
	for _, m := range o.machines {
		if m.index < 0 || m.index >= o.replicas {
			m.index = noIndex
		}
		m.zone = zoneOf(o.objects[m], spec.Zones)
	}
	o.assignIndexes()
	var zones []string
	for _, zone := range spec.Zones {
		zones = append(zones, zone.Name)
	}
	o.zones = o.zonesByIndex(zones, o.sites.Zones)
	for _, m := range o.machines {
		if m.index != noIndex {
			m.outdated = differences(o.objects[m], spec, o.zones[m.index])
			m.meetDeadline(rollout.FirstDeadline(o.objects[m]), len(spec.Strategy.MaintenanceWindows) > 0, now)
		}
	}
}

// meetDeadline makes a Machine outdated when its drift, which may be nil, is enforced. A window is when its owner
// would rather have it replaced.
func (m *machine) meetDeadline(drift *v1beta1.Drift, hasWindows bool, now time.Time) {
	if drift == nil {
		return
	}
	if m.overdue = !now.Before(rollout.EnforcedAt(drift)); m.overdue || hasWindows {
		m.outdated = cmp.Or(m.outdated, fmt.Sprintf("the version of %s, which has a deadline", drift.Name))
	}
}

func (g *Guard) readKubeadm(ctx context.Context, o *observation) (err error) {
	if o.config, err = kubeadm.ReadConfig(ctx, g.env.Kube); err != nil {
		return err
	}
	ref := o.set.Spec.Kubeadm.PKISecretRef
	if ref == nil {
		return kubeadm.Unusable("the ControlPlaneMachineSet has no spec.kubeadm.pkiSecretRef; put the cluster's PKI in a Secret, and name it there")
	}
	secret, err := g.secrets.Get(ref.Name)
	if err != nil {
		return kubeadm.Unusable(fmt.Sprintf("there is no Secret %s/%s with the cluster's PKI; create it", v1beta1.SystemNamespace, ref.Name))
	}
	pki, err := kubeadm.ParsePKI(secret, o.config.ExternalEtcd)
	if err != nil {
		return err
	}
	if o.apiServerTLS = pki.APIServerTLS(); o.managed {
		o.etcd.tls, err = pki.EtcdTLS(g.env.Clock.Now())
	}
	return err
}

// markFailedMembers counts only the time in which a quorum could be asked, so that after an outage the
// slowest member to come back is not taken for dead. A restart forgets the count, and waits again.
func (g *Guard) markFailedMembers(s *state) {
	now, failing := g.env.Clock.Now(), map[uint64]time.Time{}
	for _, m := range s.voters() {
		if m.healthy || s.etcdBlocker() != nil {
			continue
		}
		failing[m.id] = now
		if since, known := g.failingSince[m.id]; known {
			failing[m.id] = since
		}
		limit := deadWithNodeAfter
		// A Node that is joining is not Ready yet, and the pod that gives its member's address appears late.
		if m.machine != nil && (m.machine.nodeReady || m.machine.joining) {
			limit = deadAfter
		}
		m.dead = now.Sub(failing[m.id]) >= limit
	}
	g.failingSince = failing
}
