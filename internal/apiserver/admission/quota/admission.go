// Package quota applies the host's ResourceQuotas to Remuda's kinds. Admission charges them, and
// a controller sets and releases the usage that the host's own controller cannot compute.
package quota

import (
	"context"
	"errors"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/admission"
	"k8s.io/apiserver/pkg/admission/plugin/resourcequota"
	resourcequotaapi "k8s.io/apiserver/pkg/admission/plugin/resourcequota/apis/resourcequota"
	quotav1 "k8s.io/apiserver/pkg/quota/v1"
	"k8s.io/apiserver/pkg/quota/v1/generic"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	corelisters "k8s.io/client-go/listers/core/v1"

	"github.com/remuda-io/remuda/internal/disruption"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

const (
	quotaCPU    corev1.ResourceName = v1beta1.ResourceCPU
	quotaMemory corev1.ResourceName = v1beta1.ResourceMemory
	quotaGPU    corev1.ResourceName = v1beta1.ResourceGPU
	quotaCount                      = disruption.QuotaCount

	evaluators = 5
)

var machineResources = []corev1.ResourceName{quotaCount, quotaCPU, quotaMemory, quotaGPU}

// plugin is the library's, which counts the objects of any kind, with an evaluator for Machines.
type plugin struct {
	*resourcequota.QuotaAdmission
	quotas corelisters.ResourceQuotaLister
	store  Store
}

// NewAdmission returns the plugin, which must be the last in its chain.
func NewAdmission(host kubernetes.Interface, factory informers.SharedInformerFactory, drained <-chan struct{}, store Store) (admission.Interface, error) {
	library, err := resourcequota.NewResourceQuota(&resourcequotaapi.Configuration{}, evaluators)
	if err != nil {
		return nil, err
	}
	library.SetDrainedNotification(drained)
	library.SetExternalKubeClientSet(host)
	library.SetExternalKubeInformerFactory(factory)
	machines := machineEvaluator{generic.NewObjectCountEvaluator(v1beta1.Resource("machines"), nil, "")}
	library.SetQuotaConfiguration(generic.NewConfiguration([]quotav1.Evaluator{machines}, nil))
	return plugin{library, factory.Core().V1().ResourceQuotas().Lister(), store}, library.ValidateInitialization()
}

func (p plugin) Validate(ctx context.Context, a admission.Attributes, o admission.ObjectInterfaces) error {
	settle, err := p.reserve(ctx, a)
	if err != nil {
		return apierrors.NewInternalError(fmt.Errorf("reserving quota: %w", err))
	}
	rejection := p.QuotaAdmission.Validate(ctx, a, o)
	if settle(rejection == nil); rejection == nil {
		return nil
	}
	return withCause(rejection, a)
}

// withCause lets a client tell a quota's rejection from any other Forbidden error.
func withCause(err error, a admission.Attributes) error {
	forbidden, ok := errors.AsType[*apierrors.StatusError](err)
	if !ok || !apierrors.IsForbidden(err) || forbidden.ErrStatus.Details == nil {
		return err
	}
	status := *forbidden.ErrStatus.DeepCopy()
	preamble := admission.NewForbidden(a, errors.New("")).Error()
	status.Details.Causes = []metav1.StatusCause{{Type: v1beta1.CauseResourceQuota, Message: strings.TrimPrefix(status.Message, preamble)}}
	return &apierrors.StatusError{ErrStatus: status}
}

// machineEvaluator charges a Machine when it is created, so no way of scaling a pool gets round it.
type machineEvaluator struct{ quotav1.Evaluator }

func (machineEvaluator) MatchingResources(names []corev1.ResourceName) []corev1.ResourceName {
	return quotav1.Intersection(names, machineResources)
}

func (e machineEvaluator) Matches(quota *corev1.ResourceQuota, item runtime.Object) (bool, error) {
	return generic.Matches(quota, item, e.MatchingResources, generic.MatchesNoScopeFunc)
}

func (machineEvaluator) Constraints(limited []corev1.ResourceName, item runtime.Object) error {
	capacity := item.(*v1beta1.Machine).Status.Capacity
	for _, name := range limited {
		if name != quotaCount && (capacity.Cpu().IsZero() || capacity.Memory().IsZero()) {
			return fmt.Errorf("it limits %s, and the machine's size is not known: use a MachineClass that shows its status.capacity", name)
		}
	}
	return nil
}

func (machineEvaluator) Usage(item runtime.Object) (corev1.ResourceList, error) {
	return usage(item.(*v1beta1.Machine)), nil
}

// usage counts a Machine until it is gone, since its instance costs money until then.
func usage(m *v1beta1.Machine) corev1.ResourceList { return disruption.Usage(m.Status.Capacity) }
