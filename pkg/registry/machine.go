package registry

import (
	"context"
	"errors"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/apiserver/pkg/registry/rest"
	"k8s.io/apiserver/pkg/warning"
	"k8s.io/utils/ptr"

	"github.com/remuda-io/remuda/pkg/apis/machine/summary"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/pkg/apis/machine/validation"
)

func machineKind() anyKind {
	type machine = *v1beta1.Machine
	phase := func(m machine) string { return string(m.Phase()) }
	node := func(m machine) string { return ptr.Deref(m.Status.NodeRef, v1beta1.NodeReference{}).Name }
	providerID := func(m machine) string { return m.Spec.ProviderID }
	return &kind[machine]{
		resource:   "machines",
		namespaced: true,
		shortNames: []string{"rma", "ma"},
		columns: []column[machine]{
			textColumn("Phase", "The sum of the conditions.", phase),
			textColumn("Type", "The cloud's name for the size.", func(m machine) string { return m.Status.InstanceType }),
			textColumn("Region", "The instance's region.", func(m machine) string { return m.Status.Region }),
			textColumn("Zone", "The instance's zone.", func(m machine) string { return m.Status.Zone }),
			textColumn("Node", "The Node, once it has joined.", node).wide(),
			textColumn("ProviderID", "The instance's ID.", providerID).wide(),
			textColumn("State", "The instance's state.", func(m machine) string { return string(m.Status.InstanceState) }).wide(),
			textColumn("Size", "The pool's or the class's name for the size.", func(m machine) string { return m.Spec.Size }).wide(),
			textColumn("Fallback", "The fallback with which it was created.", func(m machine) string { return m.Spec.Fallback }).wide(),
			textColumn("Price", "What the instance costs an hour.", func(m machine) string { return m.Status.Price }).wide(),
			textColumn("Ready", "Whether the instance runs, and its Node is Ready.", func(m machine) string { return string(summary.Readiness(m).Status) }).trailing(),
			textColumn("Reason", "What is wrong, or what the Machine waits for.", func(m machine) string { return summary.Readiness(m).Reason }).trailing(),
		},
		fields: map[string]func(machine) string{
			"status.phase":        phase,
			"status.nodeRef.name": node,
			"spec.providerID":     providerID,
			"spec.account":        func(m machine) string { return m.Spec.Account },
			"status.zone":         func(m machine) string { return m.Status.Zone },
			"spec.className":      func(m machine) string { return m.Spec.ClassName },
		},
		template:       func(m machine) *Template { return &Template{Spec: &m.Spec, Path: specPath} },
		prepareCreate:  prepareMachine,
		prepareUpdate:  restoreMachineFields,
		prepareStatus:  prepareMachineStatus,
		prepareDelete:  prepareMachineDeletion,
		beforeUpdate:   keepRecord,
		validate:       validation.ValidateMachine,
		validateUpdate: validation.ValidateMachineUpdate,
		validateStatus: validation.ValidateMachineStatusUpdate,
		subresources: func(s *store[machine]) map[string]rest.Storage {
			return map[string]rest.Storage{
				"bootfiles":  newBootFiles(s),
				"bootreport": newAction(s, newBootReports().record),
				"log":        newInquiry(s, s.registry.consoleLog),
				"preserve":   newAction(s, requestPreservation),
				"reboot":     newAction(s, requestReboot),
				"replace":    newAction(s, requestReplace),
			}
		},
	}
}

// requestReboot records a reboot, unless one is waiting already.
func requestReboot(ctx context.Context, m *v1beta1.Machine, request *v1beta1.RebootRequest) error {
	if m.Spec.ProviderID == "" || m.Phase() == v1beta1.PhaseDeleting || m.Phase() == v1beta1.PhaseFailed {
		return apierrors.NewConflict(v1beta1.Resource("machines"), m.Name, errors.New("it cannot reboot while it is "+string(m.Phase())))
	}
	if m.Status.Reboot == nil || m.Status.Reboot.HandledAt != nil {
		m.Status.Reboot = &v1beta1.RebootStatus{RequestedAt: metav1.Now(), Origin: originOf(ctx, request.DeepCopy(), v1beta1.CauseReboot)}
		warning.AddWarning(ctx, "", "rebooting the Machine "+m.Name+" stops its pods without a drain")
	}
	return nil
}

func requestReplace(ctx context.Context, m *v1beta1.Machine, _ *v1beta1.ReplaceRequest) error {
	inControlPlane := m.Spec.Role == v1beta1.RoleControlPlane && m.Labels[v1beta1.ControlPlaneSetLabel] != ""
	if owner := metav1.GetControllerOfNoCopy(m); !inControlPlane && (owner == nil || owner.APIVersion != groupVersion.String()) {
		return apierrors.NewBadRequest("the Machine " + m.Name + " belongs to no pool, so nothing would replace it: create another, then delete it")
	}
	if m.DeletionTimestamp == nil {
		restore(&m.Status.ReplaceRequestedAt, ptr.To(metav1.Now()))
		restore(&m.Status.ReplaceRequestedBy, userOf(ctx))
		warnOfLoss(ctx, "replacing the Machine "+m.Name, m)
	}
	return nil
}

// requestPreservation can be repeated, with another time, until the instance is being destroyed.
func requestPreservation(ctx context.Context, m *v1beta1.Machine, request *v1beta1.PreserveRequest) error {
	if errs := validation.ValidatePreservation(request.For, field.NewPath("for")); len(errs) > 0 {
		return apierrors.NewInvalid(groupVersion.WithKind("PreserveRequest").GroupKind(), m.Name, errs)
	}
	conflict := func(why string) error {
		return apierrors.NewConflict(v1beta1.Resource("machines"), m.Name, errors.New(why))
	}
	until, kept := metav1.NewTime(time.Now().Add(request.For.Duration)), m.Status.Preservation
	switch {
	case m.Spec.Role == v1beta1.RoleControlPlane:
		return apierrors.NewBadRequest("the Machine " + m.Name + " would go on running its control plane and its etcd member; copy its logs, and then replace it")
	case request.For.Duration == 0 && kept == nil:
		return conflict("it is not preserved")
	case m.Spec.ProviderID == "" || m.Status.InstanceState == v1beta1.InstanceGone:
		return conflict("it has no instance to keep")
	case conditionOf(m.Status.Conditions, v1beta1.ConditionDeleting).Reason == v1beta1.ReasonDestroyingInstance:
		return conflict("its instance is being destroyed already")
	case m.DeletionTimestamp != nil && until.Sub(m.DeletionTimestamp.Time) > v1beta1.MaxPreservation:
		return conflict("it can be kept only until " + m.DeletionTimestamp.Add(v1beta1.MaxPreservation).UTC().Format(time.RFC3339))
	}
	m.Status.Preservation = &v1beta1.Preservation{Until: until, Since: ptr.Deref(kept, v1beta1.Preservation{}).Since, RequestedBy: userOf(ctx)}
	switch {
	case m.DeletionTimestamp != nil || request.For.Duration == 0:
		return nil
	case !ownedByPool(m):
		warning.AddWarning(ctx, "", "the Machine "+m.Name+" belongs to no pool, so it is drained and kept only once you delete it")
		return nil
	}
	return requestReplace(ctx, m, nil)
}
