package apiserver

import (
	"context"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	rbacclient "k8s.io/client-go/kubernetes/typed/rbac/v1"
	"k8s.io/klog/v2"
	"k8s.io/utils/ptr"

	"github.com/remuda-io/remuda/artifacts"
)

// reconcileRoles puts back the rules of the roles that administrators bind. As with Kubernetes' own
// roles, the annotation rbac.authorization.kubernetes.io/autoupdate=false opts one out.
func reconcileRoles(ctx context.Context, roles rbacclient.ClusterRoleInterface) error {
	shipped, err := artifacts.UserRoles()
	if err != nil {
		return err
	}
	for _, object := range shipped {
		var wanted rbacv1.ClusterRole
		if err := runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &wanted); err != nil {
			return err
		}
		live, err := roles.Get(ctx, wanted.Name, metav1.GetOptions{})
		if err != nil && !apierrors.IsNotFound(err) {
			return err
		}
		if err == nil && (live.Annotations[rbacv1.AutoUpdateAnnotationKey] == "false" || equality.Semantic.DeepEqual(live.Rules, wanted.Rules)) {
			continue
		}
		manifest, err := object.MarshalJSON()
		if err != nil {
			return err
		}
		// An apply is authorised by name even when it creates, so the server can write no other role.
		if _, err := roles.Patch(ctx, wanted.Name, types.ApplyPatchType, manifest, metav1.PatchOptions{FieldManager: "remuda-apiserver", Force: ptr.To(true)}); err != nil {
			return err
		}
		klog.InfoS("Restored a shipped role", "role", wanted.Name)
	}
	return nil
}
