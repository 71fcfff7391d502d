package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	certificatesv1 "k8s.io/api/certificates/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/version"
	k8swait "k8s.io/apimachinery/pkg/util/wait"
	bootstrapapi "k8s.io/cluster-bootstrap/token/api"
	bootstraputil "k8s.io/cluster-bootstrap/token/util"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/yaml"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

const (
	controllerManagerName = "remuda-controller-manager"
	apiServiceName        = "v1beta1." + v1beta1.GroupName
)

var apiServices = schema.GroupVersionResource{Group: "apiregistration.k8s.io", Version: "v1", Resource: "apiservices"}

func (p *plugin) checks() []check {
	return []check{
		{"Kubernetes", p.checkKubernetes, true},
		{"Remuda's etcd", p.checkStore, false},
		{"Remuda's API", p.checkAPIService, true},
		{"Room in etcd", p.checkSpace, false},
		{"Front proxy", p.checkFrontProxy, false},
		{"Resource names", p.checkNames, false},
		{"Controller-manager", p.checkLeader, false},
		{"Hold", p.checkHold, false},
		{"Migrations", p.checkMigrations, false},
		{"Cloud accounts", p.checkAccounts, false},
		{"Join address", p.checkJoinAddress, false},
		{"Cluster DNS", p.checkDNS, false},
		{"Bootstrap tokens", p.checkTokens, false},
		{"Certificate approval", p.checkApproval, false},
		{"Certificate signing", p.checkSigning, false},
		{"Cloud controller", p.checkCloudController, false},
	}
}

func (p *plugin) checkKubernetes(context.Context) (string, error) {
	info, err := p.kube.Discovery().ServerVersion()
	if err != nil {
		return "", err
	}
	if parsed, err := version.ParseGeneric(info.GitVersion); err == nil && parsed.LessThan(version.MajorMinor(1, 31)) {
		return "", fmt.Errorf("%s is older than 1.31", info.GitVersion)
	}
	return info.GitVersion, nil
}

func (p *plugin) checkAPIService(ctx context.Context) (string, error) {
	object, err := p.dynamic.Resource(apiServices).Get(ctx, apiServiceName, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return "", errors.New("it is not installed; run kubectl remuda install")
	}
	if err != nil {
		return "", err
	}
	var service struct {
		Status struct {
			Conditions []metav1.Condition `json:"conditions"`
		} `json:"status"`
	}
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &service); err != nil {
		return "", err
	}
	available := ptr.Deref(meta.FindStatusCondition(service.Status.Conditions, "Available"), metav1.Condition{Message: "not checked yet"})
	if available.Status != metav1.ConditionTrue {
		return "", fmt.Errorf("the APIService is not available: %s; see kubectl get pods -n %s", available.Message, v1beta1.SystemNamespace)
	}
	return "available", nil
}

func (p *plugin) checkLeader(ctx context.Context) (string, error) {
	lease, err := p.kube.CoordinationV1().Leases(v1beta1.SystemNamespace).Get(ctx, controllerManagerName, metav1.GetOptions{})
	if err != nil && !apierrors.IsNotFound(err) {
		return "", err
	}
	if err != nil || !held(lease.Spec, time.Now()) {
		return "", fmt.Errorf("none has the lease; see kubectl get pods -n %s", v1beta1.SystemNamespace)
	}
	return "leading", nil
}

// held allows a minute for this computer's clock.
func held(lease coordinationv1.LeaseSpec, now time.Time) bool {
	lasts := time.Duration(ptr.Deref(lease.LeaseDurationSeconds, 0))*time.Second + time.Minute
	return ptr.Deref(lease.HolderIdentity, "") != "" && lease.RenewTime != nil && now.Sub(lease.RenewTime.Time) <= lasts
}

func (p *plugin) fleetConfig(ctx context.Context) (*v1beta1.FleetConfig, error) {
	config, err := p.remuda.FleetConfigs().Get(ctx, v1beta1.FleetConfigName, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return &v1beta1.FleetConfig{}, nil
	}
	return config, err
}

// fleetCondition returns the message of a condition of the FleetConfig, if that is true.
func (p *plugin) fleetCondition(ctx context.Context, conditionType string) (string, error) {
	config, err := p.fleetConfig(ctx)
	if err != nil || !meta.IsStatusConditionTrue(config.Status.Conditions, conditionType) {
		return "", err
	}
	return meta.FindStatusCondition(config.Status.Conditions, conditionType).Message, nil
}

func (p *plugin) checkHold(ctx context.Context) (string, error) {
	why, err := p.fleetCondition(ctx, v1beta1.ConditionHold)
	if why != "" {
		return "", fmt.Errorf("nothing is created or destroyed: %s; see kubectl remuda hold", why)
	}
	return "off", err
}

func (p *plugin) checkAccounts(ctx context.Context) (string, error) {
	accounts, err := p.remuda.CloudAccounts().List(ctx, metav1.ListOptions{})
	if err != nil {
		return "", err
	}
	var problems, cautions []string
	for _, account := range accounts.Items {
		ready := ptr.Deref(meta.FindStatusCondition(account.Status.Conditions, v1beta1.ConditionReady), metav1.Condition{Message: "no controller-manager has answered for " + account.Spec.Provider})
		if ready.Status != metav1.ConditionTrue {
			problems = append(problems, account.Name+": "+ready.Message)
		} else if account.Spec.Paused {
			problems = append(problems, account.Name+": paused")
		}
		if deleted := meta.FindStatusCondition(account.Status.Conditions, v1beta1.ConditionSecretDeleted); deleted != nil {
			cautions = append(cautions, account.Name+": "+deleted.Message)
		}
	}
	switch {
	case len(accounts.Items) == 0:
		return "", errors.New("there is none; create a CloudAccount and its Secret")
	case len(problems) == len(accounts.Items):
		return "", errors.New(strings.Join(problems, "; "))
	case len(problems)+len(cautions) > 0:
		return "", warnf("%s", strings.Join(append(problems, cautions...), "; "))
	}
	return fmt.Sprintf("%d ready", len(accounts.Items)), nil
}

func (p *plugin) checkJoinAddress(ctx context.Context) (string, error) {
	config, err := p.fleetConfig(ctx)
	if err != nil {
		return "", err
	}
	if proxy := config.Spec.Join.Proxy; strings.Contains(proxy.HTTPProxy+proxy.HTTPSProxy, "@") {
		return "", errors.New("every viewer can read the login in the FleetConfig's spec.join.proxy; move it to a Secret, and name that in secretRef")
	}
	if join := config.Spec.Join; join.APIServerURL != "" && join.CABundle != "" {
		return join.APIServerURL, nil
	}
	info, err := p.kube.CoreV1().ConfigMaps(metav1.NamespacePublic).Get(ctx, bootstrapapi.ConfigMapClusterInfo, metav1.GetOptions{})
	if apierrors.IsNotFound(err) || (err == nil && info.Data[bootstrapapi.KubeConfigKey] == "") {
		return "", errors.New("kube-public/cluster-info has no kubeconfig; set spec.join.apiServerURL and caBundle in the FleetConfig")
	}
	return "from kube-public/cluster-info", err
}

func (p *plugin) checkDNS(ctx context.Context) (string, error) {
	config, err := p.fleetConfig(ctx)
	if err != nil {
		return "", err
	}
	if addresses := config.Spec.Join.ClusterDNS; len(addresses) > 0 {
		return strings.Join(addresses, ", "), nil
	}
	var kubelet struct{ ClusterDNS []string }
	if stored, err := p.kube.CoreV1().ConfigMaps(metav1.NamespaceSystem).Get(ctx, "kubelet-config", metav1.GetOptions{}); err == nil &&
		yaml.Unmarshal([]byte(stored.Data["kubelet"]), &kubelet) == nil && len(kubelet.ClusterDNS) > 0 {
		return strings.Join(kubelet.ClusterDNS, ", ") + ", from kube-system/kubelet-config", nil
	}
	service, err := p.kube.CoreV1().Services(metav1.NamespaceSystem).Get(ctx, "kube-dns", metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return "", warnf("there is no Service kube-system/kube-dns, so pods on new Nodes get no cluster DNS; set spec.join.clusterDNS in the FleetConfig")
	}
	if err != nil {
		return "", err
	}
	return service.Spec.ClusterIP, nil
}

// checkTokens tries a token, since no API tells whether the API server accepts them.
func (p *plugin) checkTokens(ctx context.Context) (string, error) {
	if p.dryRun {
		return "", errDryRun
	}
	token, err := bootstraputil.GenerateBootstrapToken()
	if err != nil {
		return "", err
	}
	id, secret, _ := strings.Cut(token, ".")
	secrets, name := p.kube.CoreV1().Secrets(metav1.NamespaceSystem), bootstraputil.BootstrapTokenSecretName(id)
	if _, err := secrets.Create(ctx, &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: name}, Type: bootstrapapi.SecretTypeBootstrapToken, StringData: map[string]string{
		bootstrapapi.BootstrapTokenIDKey: id, bootstrapapi.BootstrapTokenSecretKey: secret, bootstrapapi.BootstrapTokenUsageAuthentication: "true",
		bootstrapapi.BootstrapTokenExpirationKey: time.Now().Add(5 * time.Minute).UTC().Format(time.RFC3339),
	}}, metav1.CreateOptions{}); err != nil {
		return "", err
	}
	defer func() { _ = secrets.Delete(context.WithoutCancel(ctx), name, metav1.DeleteOptions{}) }() // else it expires

	err = k8swait.PollUntilContextTimeout(ctx, 250*time.Millisecond, 10*time.Second, true, func(ctx context.Context) (bool, error) {
		review, err := p.kube.AuthenticationV1().TokenReviews().Create(ctx, &authenticationv1.TokenReview{Spec: authenticationv1.TokenReviewSpec{Token: token}}, metav1.CreateOptions{})
		return err == nil && review.Status.Authenticated, err
	})
	if k8swait.Interrupted(err) {
		return "", errors.New("the API server rejects them; start it with --enable-bootstrap-token-auth")
	}
	return "accepted", err
}

func (p *plugin) checkApproval(ctx context.Context) (string, error) {
	for _, need := range []struct{ group, subresource, otherwise string }{
		{v1beta1.BootstrapGroup, "", "new machines may not request certificates; bind the group " + v1beta1.BootstrapGroup + " to system:node-bootstrapper"},
		{"system:nodes", "selfnodeclient", "kubelets cannot renew their certificates; bind the group system:nodes to system:certificates.k8s.io:certificatesigningrequests:selfnodeclient"},
	} {
		review, err := p.kube.AuthorizationV1().SubjectAccessReviews().Create(ctx, &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{
			Groups:             []string{need.group},
			ResourceAttributes: &authorizationv1.ResourceAttributes{Verb: "create", Group: certificatesv1.GroupName, Resource: "certificatesigningrequests", Subresource: need.subresource},
		}}, metav1.CreateOptions{})
		if err != nil {
			return "", err
		}
		if !review.Status.Allowed {
			return "", errors.New(need.otherwise)
		}
	}
	return p.checkAutoApproval(ctx)
}

func (p *plugin) checkAutoApproval(ctx context.Context) (string, error) {
	config, err := p.fleetConfig(ctx)
	if err != nil || !meta.IsStatusConditionTrue(config.Status.Conditions, v1beta1.ConditionBootstrapAutoApproved) {
		return "by Remuda, for each Machine's own name", err
	}
	why := meta.FindStatusCondition(config.Status.Conditions, v1beta1.ConditionBootstrapAutoApproved).Message
	if config.Spec.Join.BootstrapAutoApproval == v1beta1.AutoApprovalAccept {
		return "", warnf("%s", why)
	}
	return "", fmt.Errorf("new Machines outside %s get no token: %s", v1beta1.SystemNamespace, why)
}

func (p *plugin) checkSigning(ctx context.Context) (string, error) {
	requests, err := p.kube.CertificatesV1().CertificateSigningRequests().List(ctx, metav1.ListOptions{FieldSelector: "spec.signerName=" + certificatesv1.KubeAPIServerClientKubeletSignerName})
	if err != nil {
		return "", err
	}
	for _, request := range requests.Items {
		conditions := request.Status.Conditions
		if len(conditions) == 1 && conditions[0].Type == certificatesv1.CertificateApproved && len(request.Status.Certificate) == 0 && time.Since(conditions[0].LastUpdateTime.Time) > time.Minute {
			return "", fmt.Errorf("%s is approved and not signed; give kube-controller-manager --cluster-signing-cert-file and --cluster-signing-key-file", request.Name)
		}
	}
	return "no approved request is waiting", nil
}

func (p *plugin) checkCloudController(ctx context.Context) (string, error) {
	config, err := p.fleetConfig(ctx)
	if err != nil || config.Spec.Join.CloudProvider != v1beta1.CloudProviderExternal {
		return "not expected: Remuda sets each Node's providerID", err
	}
	nodes, err := p.kube.CoreV1().Nodes().List(ctx, metav1.ListOptions{})
	if err != nil {
		return "", err
	}
	for _, node := range nodes.Items {
		if slices.ContainsFunc(node.Spec.Taints, func(taint corev1.Taint) bool { return taint.Key == v1beta1.UninitializedTaint }) && time.Since(node.CreationTimestamp.Time) > 5*time.Minute {
			return "", fmt.Errorf("none has initialised the Node %s; run one, or set spec.join.cloudProvider to None in the FleetConfig", node.Name)
		}
	}
	return "expected, and no Node is waiting for it", nil
}
