// Package csr approves the certificate requests of the kubelets of Machines, and warns when the
// cluster makes that pointless.
package csr

import (
	"context"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"slices"
	"strings"
	"sync"
	"time"

	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	certificateslisters "k8s.io/client-go/listers/certificates/v1"
	"k8s.io/client-go/tools/cache"

	"github.com/remuda-io/remuda/internal/framework"
	"github.com/remuda-io/remuda/internal/node/join"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

const (
	nodeUserPrefix = "system:node:"
	nodesGroup     = "system:nodes"
	// pendingByUser indexes the requests that have no decision yet.
	pendingByUser = "pendingByUser"
	claimsByKey   = "key"
)

type request = certificatesv1.CertificateSigningRequest

type approver struct {
	env      *framework.Env
	cluster  *join.Cluster
	informer cache.SharedIndexInformer
	claims   cache.SharedIndexInformer
	requests certificateslisters.CertificateSigningRequestLister
	worker   *framework.Worker
	// explained contains, by request name, the last reason given for leaving it pending.
	explained sync.Map
}

// New returns the approver.
func New(env *framework.Env) (framework.Controller, error) {
	requests := env.KubeInformers.Certificates().V1().CertificateSigningRequests()
	a := &approver{env: env, cluster: join.NewCluster(env), informer: requests.Informer(), requests: requests.Lister()}
	a.claims = env.Informers.Machine().V1beta1().IPClaims().Informer()
	a.worker = framework.NewWorker("csr", 4, a.reconcile)

	framework.Watch(a.informer, func(before, after *request) {
		if after == nil {
			a.explained.Delete(before.Name)
		} else if pending(after) {
			a.worker.Enqueue(after)
		}
	})
	framework.Watch(env.Informers.Machine().V1beta1().Machines().Informer(), func(before, m *v1beta1.Machine) {
		if before != nil && m != nil && saysOtherwiseOfNode(before, m) {
			a.reconsider()
		}
		if m != nil && m.Status.NodeRef != nil {
			for _, csr := range a.pendingFrom(nodeUserPrefix + m.Status.NodeRef.Name) {
				a.worker.Enqueue(csr)
			}
		} else if m != nil && len(bootstrapNames(m)) > 0 {
			for _, csr := range a.pendingFrom(nodeBootstrapper) {
				a.worker.Enqueue(csr)
			}
		}
	})
	err := env.Informers.Machine().V1beta1().Machines().Informer().AddIndexers(cache.Indexers{string(byInternalDNS): func(m any) ([]string, error) {
		return bootstrapNames(m.(*v1beta1.Machine)), nil
	}})
	if err = errors.Join(err, framework.Index(a.claims, claimsByKey, func(claim *v1beta1.IPClaim) string { return claim.Spec.Key })); err != nil {
		return nil, err
	}
	framework.Watch(env.KubeInformers.Core().V1().Nodes().Informer(), func(before, after *corev1.Node) {
		if after == nil || (before != nil && !slices.Equal(before.Status.Addresses, after.Status.Addresses)) {
			a.reconsider()
		}
	})
	framework.Watch(env.Informers.Machine().V1beta1().FleetConfigs().Informer(), func(_, _ *v1beta1.FleetConfig) { a.reconsider() })
	return a.worker, framework.Index(a.informer, pendingByUser, func(csr *request) string {
		if !pending(csr) {
			return ""
		}
		return csr.Spec.Username
	})
}

// saysOtherwiseOfNode reports whether a change to a Machine can contradict an address that its Node lists.
func saysOtherwiseOfNode(before, after *v1beta1.Machine) bool {
	return after.Status.NodeRef != nil && (before.Status.NodeRef == nil || !slices.Equal(before.Status.Addresses, after.Status.Addresses))
}

func (a *approver) pendingFrom(user string) []*request {
	return framework.Lookup[request](a.informer, pendingByUser, user)
}

// reconsider queues the requests that were left pending for a reason.
func (a *approver) reconsider() {
	for name := range a.explained.Range {
		a.worker.Add(cache.ObjectName{Name: name.(string)})
	}
}

func pending(csr *request) bool { return len(csr.Status.Conditions) == 0 }

func (a *approver) reconcile(ctx context.Context, name cache.ObjectName) (time.Duration, error) {
	csr, err := a.requests.Get(name.Name)
	switch {
	case err != nil || !pending(csr):
		a.explained.Delete(name.Name)
		return 0, nil
	case csr.Spec.SignerName == certificatesv1.KubeAPIServerClientKubeletSignerName && slices.Contains(csr.Spec.Groups, v1beta1.BootstrapGroup):
		return 0, a.judgeClient(ctx, csr)
	case csr.Spec.SignerName == certificatesv1.KubeAPIServerClientKubeletSignerName && csr.Spec.Username == nodeBootstrapper:
		return 0, a.judgeBootstrapper(ctx, csr)
	case csr.Spec.SignerName == certificatesv1.KubeletServingSignerName && strings.HasPrefix(csr.Spec.Username, nodeUserPrefix):
		return a.judgeServing(ctx, csr)
	default:
		return 0, nil
	}
}

// judgeClient denies what it does not approve, since nothing that comes later can make such a request right.
func (a *approver) judgeClient(ctx context.Context, csr *request) error {
	m := a.tokenHolder(csr)
	if m == nil {
		return a.record(ctx, csr, certificatesv1.CertificateDenied, "the token belongs to no Machine")
	}
	// A kubelet that starts again creates a new key, so the one approval is for its latest request.
	if slices.ContainsFunc(a.pendingFrom(csr.Spec.Username), func(other *request) bool {
		return other.CreationTimestamp.After(csr.CreationTimestamp.Time) && checkClient(other, m) == nil
	}) {
		return a.record(ctx, csr, certificatesv1.CertificateDenied, "the kubelet has made a later request")
	}
	rejection := checkClient(csr, m)
	if _, err := a.env.KubeInformers.Core().V1().Nodes().Lister().Get(m.Spec.InstanceName); rejection == nil && err == nil {
		rejection = errors.New("a Node of that name exists")
	}
	if rejection == nil {
		if rejection = join.SpendToken(ctx, a.env, m, csr.UID); rejection != nil && !errors.Is(rejection, join.ErrTokenSpent) {
			return rejection
		}
	}
	if rejection != nil {
		a.env.Recorder.Eventf(m, corev1.EventTypeWarning, v1beta1.ReasonClientCertificateDenied, "Denied %s: %v", csr.Name, rejection)
		return a.record(ctx, csr, certificatesv1.CertificateDenied, rejection.Error())
	}
	return a.record(ctx, csr, certificatesv1.CertificateApproved, "the first request of Machine "+cache.MetaObjectToName(m).String())
}

func (a *approver) tokenHolder(csr *request) *v1beta1.Machine {
	for _, group := range csr.Spec.Groups {
		if key, ok := strings.CutPrefix(group, v1beta1.BootstrapGroupOf("")); ok {
			for _, m := range a.env.Machines(framework.ByKey, key) {
				if !meta.IsStatusConditionTrue(m.Status.Conditions, v1beta1.ConditionConflict) {
					return m
				}
			}
		}
	}
	return nil
}

// judgeServing leaves pending what it does not approve, since the link or an address may only be late.
func (a *approver) judgeServing(ctx context.Context, csr *request) (time.Duration, error) {
	m := a.machineOf(strings.TrimPrefix(csr.Spec.Username, nodeUserPrefix))
	if m == nil {
		return 0, nil
	}
	cluster, err := a.snapshot(ctx, m)
	if err != nil {
		return 0, err
	}
	if rejection := checkServing(csr, m, cluster); rejection != nil {
		a.explain(csr, m, v1beta1.ReasonServingCertificatePending, rejection)
		return 5 * time.Minute, nil
	}
	return 0, a.record(ctx, csr, certificatesv1.CertificateApproved, "all names are those of Machine "+cache.MetaObjectToName(m).String())
}

func (a *approver) machineOf(node string) *v1beta1.Machine {
	for _, m := range a.env.Machines(framework.ByNodeName, node) {
		if a.env.NodeOf(m) != nil {
			return m
		}
	}
	return nil
}

// explain says once why a request stays pending.
func (a *approver) explain(csr *request, m *v1beta1.Machine, reason string, rejection error) {
	if previous, _ := a.explained.Swap(csr.Name, rejection.Error()); previous != rejection.Error() {
		a.env.Recorder.Eventf(m, corev1.EventTypeWarning, reason, "Not approving %s: %v", csr.Name, rejection)
	}
}

func (a *approver) snapshot(ctx context.Context, m *v1beta1.Machine) (cluster clusterAddresses, err error) {
	cluster.machineOf, cluster.claims = a.machineOf, framework.Lookup[v1beta1.IPClaim](a.claims, claimsByKey, m.Spec.Key)
	cluster.settings, err = a.cluster.Settings(ctx)
	if _, blocked := errors.AsType[*framework.Blocker](err); err != nil && !blocked {
		return cluster, err
	}
	if cluster.apiServers, err = a.cluster.APIAddresses(ctx); err != nil {
		return cluster, err
	}
	if cluster.serviceRanges, err = a.cluster.ServiceRanges(ctx); err != nil {
		return cluster, err
	}
	if cluster.services, err = a.env.KubeInformers.Core().V1().Services().Lister().List(labels.Everything()); err != nil {
		return cluster, err
	}
	cluster.nodes, err = a.env.KubeInformers.Core().V1().Nodes().Lister().List(labels.Everything())
	return cluster, err
}

func (a *approver) record(ctx context.Context, csr *request, decision certificatesv1.RequestConditionType, why string) error {
	reason := v1beta1.ReasonCertificateApproved
	if decision == certificatesv1.CertificateDenied {
		reason = v1beta1.ReasonCertificateDenied
	}
	csr = csr.DeepCopy()
	csr.Status.Conditions = append(csr.Status.Conditions, certificatesv1.CertificateSigningRequestCondition{
		Type: decision, Status: corev1.ConditionTrue, Reason: reason, Message: why,
	})
	_, err := a.env.Kube.CertificatesV1().CertificateSigningRequests().UpdateApproval(ctx, csr.Name, csr, metav1.UpdateOptions{})
	return err
}

func decode(csr *request) (*x509.CertificateRequest, error) {
	block, _ := pem.Decode(csr.Spec.Request)
	if block == nil {
		return nil, errors.New("the request is not PEM")
	}
	return x509.ParseCertificateRequest(block.Bytes)
}

// parse returns a request that is for this node's identity and for this one purpose.
func parse(csr *request, node string, purpose certificatesv1.KeyUsage) (*x509.CertificateRequest, error) {
	parsed, err := decode(csr)
	if err != nil {
		return nil, err
	}
	allowed := []certificatesv1.KeyUsage{purpose, certificatesv1.UsageDigitalSignature, certificatesv1.UsageKeyEncipherment}
	switch {
	case parsed.Subject.CommonName != nodeUserPrefix+node || !slices.Equal(parsed.Subject.Organization, []string{nodesGroup}):
		return nil, errors.New("the subject is not O=" + nodesGroup + ", CN=" + nodeUserPrefix + node)
	case !slices.Contains(csr.Spec.Usages, purpose) || slices.ContainsFunc(csr.Spec.Usages, func(usage certificatesv1.KeyUsage) bool { return !slices.Contains(allowed, usage) }):
		return nil, errors.New("the usages are not those of a kubelet's " + string(purpose))
	case len(parsed.EmailAddresses)+len(parsed.URIs) > 0:
		return nil, errors.New("the request names an e-mail address or a URI")
	}
	return parsed, nil
}
