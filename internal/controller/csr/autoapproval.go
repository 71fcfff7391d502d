package csr

import (
	"context"
	"time"

	authorizationv1 "k8s.io/api/authorization/v1"
	certificatesv1 "k8s.io/api/certificates/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/cache"
	bootstrapapi "k8s.io/cluster-bootstrap/token/api"

	"github.com/remuda-io/remuda/internal/framework"
	"github.com/remuda-io/remuda/pkg/apis/machine/patch"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

// authorizerLag is time for the API server's own cache to see a binding that we have seen.
const authorizerLag = 2 * time.Second

// NewAutoApprovalWarning returns the controller of the FleetConfig's BootstrapAutoApproved condition.
func NewAutoApprovalWarning(env *framework.Env) (framework.Controller, error) {
	configs := env.Informers.Machine().V1beta1().FleetConfigs()
	only := cache.ObjectName{Name: v1beta1.FleetConfigName}
	worker := framework.NewWorker("autoapproval", 1, func(ctx context.Context, _ cache.ObjectName) (time.Duration, error) {
		config, err := configs.Lister().Get(only.Name)
		if err != nil {
			return 0, nil // its creation is an event
		}
		return 0, warnOfAutoApproval(ctx, env, config)
	})
	framework.Watch(configs.Informer(), func(_, config *v1beta1.FleetConfig) {
		if config != nil && meta.FindStatusCondition(config.Status.Conditions, v1beta1.ConditionBootstrapAutoApproved) == nil {
			worker.Add(only)
		}
	})
	framework.Watch(env.KubeInformers.Rbac().V1().ClusterRoleBindings().Informer(), func(_, _ *rbacv1.ClusterRoleBinding) {
		worker.AddAfter(only, authorizerLag)
	})
	return worker, nil
}

// warnOfAutoApproval asks the question that kube-controller-manager asks before it approves a request.
func warnOfAutoApproval(ctx context.Context, env *framework.Env, cached *v1beta1.FleetConfig) error {
	review, err := env.Kube.AuthorizationV1().SubjectAccessReviews().Create(ctx, &authorizationv1.SubjectAccessReview{
		Spec: authorizationv1.SubjectAccessReviewSpec{
			User:   bootstrapapi.BootstrapUserPrefix + "000000",
			Groups: []string{bootstrapapi.BootstrapDefaultGroup, v1beta1.BootstrapGroup, "system:authenticated"},
			ResourceAttributes: &authorizationv1.ResourceAttributes{
				Verb: "create", Group: certificatesv1.GroupName, Resource: "certificatesigningrequests", Subresource: "nodeclient",
			},
		},
	}, metav1.CreateOptions{})
	if err != nil {
		return err
	}
	condition := metav1.Condition{
		Type: v1beta1.ConditionBootstrapAutoApproved, Status: metav1.ConditionFalse, Reason: v1beta1.ReasonApprovedByRemuda,
		Message: "A Machine's token is good for its own node name only",
	}
	if review.Status.Allowed {
		condition.Status, condition.Reason = metav1.ConditionTrue, v1beta1.ReasonApprovedByCluster
		condition.Message = "The cluster approves the certificate requests of every bootstrap token, so a Machine's token is good for any node name; " +
			"narrow the binding to the groups that need it (" + review.Status.Reason + ")"
	}
	if config := cached.DeepCopy(); meta.SetStatusCondition(&config.Status.Conditions, condition) {
		_, err = patch.Status(ctx, env.Remuda.MachineV1beta1().FleetConfigs(), cached, config)
	}
	return err
}
