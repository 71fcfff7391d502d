package migrate

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	authenticationv1 "k8s.io/api/authentication/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	admissionapply "k8s.io/client-go/applyconfigurations/admissionregistration/v1"

	"github.com/remuda-io/remuda/internal/cli/conflict"
	"github.com/remuda-io/remuda/internal/cli/move"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

// A pool's fence is an admission policy that denies everyone but the user of this command three things: to change or
// delete the pool's objects, which are marked, and to create more. An old controller destroys an instance only for an
// object that is being deleted, and creates one only for a new object, so it can do neither. Its other pools go on.

const (
	fieldManager = "kubectl-remuda-migrate"
	// ourPause tells our pause from one that was there before, which stays.
	ourPause = "remuda"
)

// A dry run is denied to the user too, which shows when the policy is in force.
const fenceExpression = `(request.userInfo.username == %s && !request.dryRun) || !(request.operation == 'CREATE' ?
  has(object.metadata.ownerReferences) && object.metadata.ownerReferences.exists(owner, owner.uid in [%s]) :
  has(oldObject.metadata.annotations) && %[3]q in oldObject.metadata.annotations && oldObject.metadata.annotations[%[3]q] == %[4]q)`

// fence returns once nobody else can change the pool. It returns the old system's objects as they are then.
func (m *Migrator) fence(ctx context.Context, p *Pool) (items []item, err error) {
	s, err := sourceNamed(p.Source)
	if err != nil {
		return nil, err
	}
	for proven := false; ; proven = true {
		if items, err = m.inventory(ctx, s.groups...); err != nil {
			return nil, err
		}
		members := membersOf(items, p.UID)
		unmarked := slices.DeleteFunc(slices.Clone(members), func(o item) bool { return o.GetAnnotations()[v1beta1.MigrationAnnotation] == idOf(p.UID) })
		if len(members) == 0 || (proven && len(unmarked) == 0) {
			return items, nil
		}
		if err := m.applyPolicy(ctx, p, s, members); err != nil {
			return nil, fmt.Errorf("creating the ValidatingAdmissionPolicy that stops %s: %w", s.name, err)
		}
		if err := move.Each(ctx, unmarked, func(ctx context.Context, o item) error {
			marks := map[string]*string{v1beta1.MigrationAnnotation: new(idOf(p.UID))}
			if _, paused := o.GetAnnotations()[s.pause]; s.pause != "" && !paused {
				marks[s.pause] = new(ourPause)
			}
			return move.IgnoreNotFound(m.annotate(ctx, o, marks, nil))
		}); err != nil {
			return nil, err
		}
		if err := m.mover(p).Await(ctx, func(ctx context.Context) (string, error) {
			err := m.annotate(ctx, members[0], map[string]*string{v1beta1.MigrationAnnotation: nil}, []string{metav1.DryRunAll})
			if err != nil && strings.Contains(err.Error(), p.objectName()) {
				return "", nil
			}
			return "the cluster does not enforce the ValidatingAdmissionPolicy " + p.objectName(), err
		}); err != nil {
			return nil, err
		}
	}
}

func (m *Migrator) applyPolicy(ctx context.Context, p *Pool, s source, members []item) error {
	self, err := m.Old.Kube.AuthenticationV1().SelfSubjectReviews().Create(ctx, &authenticationv1.SelfSubjectReview{}, metav1.CreateOptions{})
	if err != nil {
		return err
	}
	var owners []string
	for _, o := range members {
		if s.isPool(o) {
			owners = append(owners, strconv.Quote(string(o.GetUID())))
		}
	}
	policy := admissionapply.ValidatingAdmissionPolicy(p.objectName()).WithSpec(admissionapply.ValidatingAdmissionPolicySpec().
		WithFailurePolicy(admissionv1.Fail).
		WithMatchConstraints(admissionapply.MatchResources().WithResourceRules(admissionapply.NamedRuleWithOperations().
			WithAPIGroups(s.groups...).WithAPIVersions("*").WithResources("*").WithOperations(admissionv1.Create, admissionv1.Update, admissionv1.Delete))).
		WithValidations(admissionapply.Validation().WithReason(metav1.StatusReasonForbidden).
			WithExpression(fmt.Sprintf(fenceExpression, strconv.Quote(self.Status.UserInfo.Username), strings.Join(owners, ", "), v1beta1.MigrationAnnotation, idOf(p.UID))).
			WithMessage(fmt.Sprintf("%s is moving to Remuda; kubectl remuda migrate finishes or undoes that", p))))
	binding := admissionapply.ValidatingAdmissionPolicyBinding(p.objectName()).WithSpec(admissionapply.ValidatingAdmissionPolicyBindingSpec().
		WithPolicyName(p.objectName()).WithValidationActions(admissionv1.Deny))
	client, options := m.Old.Kube.AdmissionregistrationV1(), metav1.ApplyOptions{FieldManager: fieldManager, Force: true}
	if _, err = client.ValidatingAdmissionPolicies().Apply(ctx, policy, options); err == nil {
		_, err = client.ValidatingAdmissionPolicyBindings().Apply(ctx, binding, options)
	}
	return err
}

// metadataPatch is a merge patch, in which null removes a key or a list.
type metadataPatch struct {
	UID             types.UID                `json:"uid"`
	ResourceVersion string                   `json:"resourceVersion,omitempty"`
	Annotations     map[string]*string       `json:"annotations,omitempty"`
	Finalizers      *[]string                `json:"finalizers,omitempty"`
	OwnerReferences *[]metav1.OwnerReference `json:"ownerReferences,omitempty"`
}

func (m *Migrator) patch(ctx context.Context, o item, change metadataPatch, dryRun []string) (item, error) {
	change.UID = o.GetUID()
	body, err := json.Marshal(map[string]metadataPatch{"metadata": change})
	if err != nil {
		return o, err
	}
	o.Unstructured, err = m.client(o).Patch(ctx, o.GetName(), types.MergePatchType, body, metav1.PatchOptions{FieldManager: fieldManager, DryRun: dryRun})
	return o, err
}

func (m *Migrator) annotate(ctx context.Context, o item, annotations map[string]*string, dryRun []string) error {
	_, err := m.patch(ctx, o, metadataPatch{Annotations: annotations}, dryRun)
	return err
}

// unfence gives the old system whatever is left of the pool.
func (m *Migrator) unfence(ctx context.Context, p *Pool) error {
	s, err := sourceNamed(p.Source)
	if err != nil {
		return err
	}
	items, err := m.inventory(ctx, s.groups...)
	if err != nil {
		return err
	}
	// The policy goes first, since it may name another user. The pause holds until each object has lost its mark.
	client := m.Old.Kube.AdmissionregistrationV1()
	if err := move.IgnoreNotFound(client.ValidatingAdmissionPolicyBindings().Delete(ctx, p.objectName(), metav1.DeleteOptions{})); err != nil {
		return err
	}
	if err := move.IgnoreNotFound(client.ValidatingAdmissionPolicies().Delete(ctx, p.objectName(), metav1.DeleteOptions{})); err != nil {
		return err
	}
	marked := slices.DeleteFunc(items, func(o item) bool { return o.GetAnnotations()[v1beta1.MigrationAnnotation] != idOf(p.UID) })
	return move.Each(ctx, marked, func(ctx context.Context, o item) error {
		marks := map[string]*string{v1beta1.MigrationAnnotation: nil}
		if o.GetAnnotations()[s.pause] == ourPause {
			marks[s.pause] = nil
		}
		return move.IgnoreNotFound(m.annotate(ctx, o, marks, nil))
	})
}

// remove deletes a fenced pool's objects, each before its owner. One that has no finalizer is gone at once, so no
// controller ever sees it being deleted.
func (m *Migrator) remove(ctx context.Context, p *Pool) error {
	items, err := m.fence(ctx, p)
	if err != nil {
		return err
	}
	members := membersOf(items, p.UID)
	if err := m.detach(ctx, members); err != nil {
		return err
	}
	for len(members) > 0 {
		owners := map[types.UID]bool{}
		for _, o := range members {
			for _, owner := range o.GetOwnerReferences() {
				owners[owner.UID] = true
			}
		}
		isOwner := func(o item) bool { return owners[o.GetUID()] }
		leaves := slices.DeleteFunc(slices.Clone(members), isOwner)
		if len(leaves) == 0 {
			return fmt.Errorf("the owners of %s form a circle", members[0])
		}
		if err := move.Each(ctx, leaves, m.erase); err != nil {
			return err
		}
		members = slices.DeleteFunc(members, func(o item) bool { return !isOwner(o) })
	}
	return nil
}

func (m *Migrator) erase(ctx context.Context, o item) error {
	// The old system may still write a status.
	err := conflict.Retry(func() error {
		bare, err := m.patch(ctx, o, metadataPatch{Finalizers: new([]string{})}, nil)
		if err != nil {
			return err
		} else if len(bare.GetFinalizers()) > 0 {
			return fmt.Errorf("a webhook has put back the finalizers %v", bare.GetFinalizers())
		}
		return m.client(o).Delete(ctx, o.GetName(), metav1.DeleteOptions{
			PropagationPolicy: new(metav1.DeletePropagationBackground),
			Preconditions:     &metav1.Preconditions{UID: new(bare.GetUID()), ResourceVersion: new(bare.GetResourceVersion())},
		})
	})
	if move.IgnoreNotFound(err) != nil {
		return fmt.Errorf("removing the %s: %w", o, err)
	}
	return nil
}

// detach keeps the garbage collector from deleting the Nodes and the claims on addresses that members own.
func (m *Migrator) detach(ctx context.Context, members []item) error {
	owners := map[types.UID]bool{}
	for _, o := range members {
		owners[o.GetUID()] = true
	}
	claims, err := m.inventory(ctx, ipamGroup)
	if err != nil {
		return err
	}
	nodes, err := m.list(ctx, schema.GroupVersionResource{Version: "v1", Resource: "nodes"}, "")
	if err != nil {
		return err
	}
	owned := slices.DeleteFunc(slices.Concat(claims, nodes), func(o item) bool { return !o.ownedByAny(owners) })
	return move.Each(ctx, owned, func(ctx context.Context, o item) error {
		return move.IgnoreNotFound(conflict.Retry(func() error {
			live, err := m.client(o).Get(ctx, o.GetName(), metav1.GetOptions{})
			if err != nil {
				return err
			}
			// With its finalizer, Karpenter would drain the Node and terminate the instance when the Node is deleted.
			finalizers := slices.DeleteFunc(live.GetFinalizers(), func(name string) bool { return strings.HasPrefix(name, "karpenter.sh/") })
			references := slices.DeleteFunc(live.GetOwnerReferences(), func(owner metav1.OwnerReference) bool { return owners[owner.UID] })
			_, err = m.patch(ctx, o, metadataPatch{ResourceVersion: live.GetResourceVersion(), Finalizers: &finalizers, OwnerReferences: &references}, nil)
			return err
		}))
	})
}
