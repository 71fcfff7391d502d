package registry

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/google/uuid"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/klog/v2"
	"k8s.io/utils/ptr"

	"github.com/remuda-io/remuda/pkg/apis/machine/rollout"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

// A Machine carries its own history, in writes that are made anyway, and its record is served from that. The record
// is stored once: just before the write that takes the Machine away.

// noNamespace stands for the UID of a namespace that is not known. Only administrators read such a record.
const noNamespace = "unknown"

func machineRecordKind() anyKind {
	type record = *v1beta1.MachineRecord
	last := func(r record) v1beta1.HistoryEntry { return r.Spec.History[len(r.Spec.History)-1] }
	return &kind[record]{
		resource:   "machinerecords",
		namespaced: true,
		columns: []column[record]{
			textColumn("Machine", "The Machine's name.", func(r record) string { return r.Spec.Machine }),
			textColumn("Pool", "Its deployment or set.", func(r record) string { return r.Spec.Pool }),
			textColumn("Last", "What was last done to it.", func(r record) string { return string(last(r).Action) }),
			textColumn("Cause", "Why that was done.", func(r record) string { return last(r).Cause }),
			textColumn("By", "Who asked for it.", func(r record) string { return last(r).RequestedBy }),
			textColumn("Size", "The cloud's name for the size.", func(r record) string { return r.Spec.Size }).wide(),
			textColumn("ProviderID", "The instance's ID.", func(r record) string { return r.Spec.ProviderID }).wide(),
		},
		fields: map[string]func(record) string{
			"spec.machine":    func(r record) string { return r.Spec.Machine },
			"spec.pool":       func(r record) string { return r.Spec.Pool },
			"spec.node":       func(r record) string { return r.Spec.Node },
			"spec.providerID": func(r record) string { return r.Spec.ProviderID },
		},
		validate: func(r record) field.ErrorList {
			if len(r.Spec.History) == 0 {
				return field.ErrorList{field.Required(specPath.Child("history"), "")}
			}
			return nil
		},
		readOnly: newRecordStore,
	}
}

// newRecord returns one whose name and UID follow from those of its subject.
func newRecord(namespace, name string, subject types.UID) *v1beta1.MachineRecord {
	return &v1beta1.MachineRecord{ObjectMeta: metav1.ObjectMeta{
		Namespace: namespace, Name: fmt.Sprintf("%s-%.8s", strings.TrimRight(fmt.Sprintf("%.244s", name), ".-"), subject),
		UID: types.UID(uuid.NewSHA1(uuid.Nil, []byte(subject)).String()), CreationTimestamp: metav1.Now(),
	}}
}

// membership is a Machine's pool and revision.
type membership struct {
	pool     string
	revision int64
}

func membershipIn(set *v1beta1.MachineSet) membership {
	if owner := metav1.GetControllerOfNoCopy(set); ownedByPool(set) {
		return membership{owner.Kind + "/" + owner.Name, rollout.Revision(set)}
	}
	return membership{pool: "MachineSet/" + set.Name}
}

// membershipOf also knows that of a Machine whose set has been deleted.
func (s *recordStore) membershipOf(ctx context.Context, m *v1beta1.Machine) membership {
	owner := metav1.GetControllerOfNoCopy(m)
	if name := m.Labels[v1beta1.ControlPlaneSetLabel]; name != "" && m.Spec.Role == v1beta1.RoleControlPlane {
		return membership{pool: "ControlPlaneMachineSet/" + name}
	} else if !ownedByPool(m) {
		return membership{}
	}
	if set := cachedOrNil[*v1beta1.MachineSet](ctx, s.registry, m.Namespace, owner.Name); set != nil && set.UID == owner.UID {
		return membershipIn(set)
	}
	if deleted := s.ofPool(ctx, m.Namespace, owner.UID); deleted != nil {
		return membership{deleted.Spec.Pool, deleted.Spec.Revision}
	}
	return membership{pool: owner.Kind + "/" + owner.Name}
}

func recordOf(m *v1beta1.Machine, in membership) *v1beta1.MachineRecord {
	record := newRecord(m.Namespace, m.Name, m.UID)
	record.CreationTimestamp, record.ResourceVersion = m.CreationTimestamp, m.ResourceVersion
	record.Annotations = map[string]string{v1beta1.NamespaceUIDAnnotation: cmp.Or(m.Annotations[v1beta1.NamespaceUIDAnnotation], noNamespace)}
	record.Spec = v1beta1.MachineRecordSpec{
		Machine: m.Name, MachineUID: m.UID, Pool: in.pool, Revision: in.revision, ClassName: m.Spec.ClassName, Account: m.Spec.Account,
		Size: m.Status.InstanceType, Capacity: m.Status.Capacity.DeepCopy(), Zone: m.Status.Zone, ProviderID: m.Spec.ProviderID,
		Node: ptr.Deref(m.Status.NodeRef, v1beta1.NodeReference{}).Name, History: slices.Clone(m.Status.History),
	}
	if m.Status.FailureReason != "" {
		record.Spec.Failure = v1beta1.Origin{Message: m.Status.FailureReason + ": " + m.Status.FailureMessage}.Bounded().Message
	}
	if _, known := m.Latest(v1beta1.HistoryCreate); !known {
		created := v1beta1.HistoryEntry{Action: v1beta1.HistoryCreate, At: m.CreationTimestamp, Origin: v1beta1.Origin{Message: "the Machine is older than Remuda's records"}}
		record.Spec.History = slices.Insert(record.Spec.History, 0, created)
	}
	return record
}

// keepRecord stores the record of a Machine that an update is about to take away.
func keepRecord(ctx context.Context, r *Registry, m, old *v1beta1.Machine) error {
	if old.DeletionTimestamp == nil || len(m.Finalizers) > 0 {
		return nil
	}
	return r.records.put(ctx, recordOf(m, r.records.membershipOf(ctx, m)))
}

// poolRecord is the name of the record of a pool's deletion, which is never served. The garbage collector deletes the
// Machines when the pool has gone, and it alone then knows who asked.
func poolRecord(pool types.UID) string { return "pool." + string(pool) }

// ofPool returns nil if there is no such record, or it cannot be read.
func (s *recordStore) ofPool(ctx context.Context, namespace string, pool types.UID) *v1beta1.MachineRecord {
	record, _ := s.getStored(ctx, namespace, poolRecord(pool))
	return record
}

// recordPoolDeletion does not fail the deletion, which may be what frees a full etcd.
func (s *store[T]) recordPoolDeletion(ctx context.Context, pool T, options *metav1.DeleteOptions) {
	if s.kind.pool == nil || pool.GetDeletionTimestamp() != nil || (options != nil && len(options.DryRun) > 0) || Orphans(pool, options) {
		return
	}
	if spec, status := s.kind.pool(pool); ptr.Deref(spec.Replicas, 0) == 0 && status.Replicas+status.DeletingReplicas == 0 {
		return
	}
	origin := s.registry.originOfDeletion(ctx, pool)
	origin.Message = cmp.Or(origin.Message, fmt.Sprintf("its %s %s was deleted", s.kind.name(), pool.GetName()))
	record := newRecord(pool.GetNamespace(), pool.GetName(), pool.GetUID())
	record.Name, record.Annotations = poolRecord(pool.GetUID()), map[string]string{v1beta1.NamespaceUIDAnnotation: noNamespace}
	record.Spec.History = []v1beta1.HistoryEntry{{Action: v1beta1.HistoryDelete, At: metav1.Now(), Origin: origin}}
	if set, isSet := any(pool).(*v1beta1.MachineSet); isSet {
		in := membershipIn(set)
		record.Spec.Pool, record.Spec.Revision = in.pool, in.revision
	}
	if err := s.registry.records.put(ctx, record); err != nil {
		klog.ErrorS(err, "The records of a pool's Machines will not say who deleted it", "pool", klog.KObj(pool))
	}
}

// recordOrphanRemovals gives each orphan that is to be destroyed a record, under the name in its tags.
func recordOrphanRemovals(ctx context.Context, r *Registry, account, old *v1beta1.CloudAccount) error {
	for _, orphan := range old.Status.Orphans {
		if !slices.Contains(account.Spec.RemoveOrphans, orphan.ProviderID) || slices.Contains(old.Spec.RemoveOrphans, orphan.ProviderID) {
			continue
		}
		// A cloud may have shortened the tags, or keep only some.
		namespace, name, _ := strings.Cut(orphan.Machine, "/")
		if len(apivalidation.ValidateNamespaceName(namespace, false))+len(apivalidation.NameIsDNSSubdomain(name, false)) > 0 {
			namespace, name = v1beta1.SystemNamespace, "orphan"
		}
		record := newRecord(namespace, name, types.UID(uuid.NewSHA1(uuid.Nil, []byte(orphan.ProviderID)).String()))
		record.Annotations = map[string]string{v1beta1.NamespaceUIDAnnotation: noNamespace}
		record.Spec = v1beta1.MachineRecordSpec{Machine: name, Account: account.Name, ProviderID: orphan.ProviderID, History: []v1beta1.HistoryEntry{{
			Action: v1beta1.HistoryDelete, At: metav1.Now(),
			Origin: v1beta1.Origin{Cause: v1beta1.CauseOrphan, RequestedBy: userOf(ctx), Message: "the instance had no Machine, and was listed in spec.removeOrphans"},
		}}}
		if err := r.records.put(ctx, record); err != nil {
			return err
		}
	}
	return nil
}
