package sandbox

import (
	"context"
	"crypto/x509/pkix"
	"errors"
	"os"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"k8s.io/client-go/util/keyutil"

	"github.com/remuda-io/remuda/internal/sandbox/kubebin"
	"github.com/remuda-io/remuda/internal/sandbox/process"
)

// NodeGracePeriod is how long after its last heartbeat a Node stops being Ready.
const NodeGracePeriod = 25 * time.Second

// realNodeGracePeriod is Kubernetes' default, which real kubelets need.
const realNodeGracePeriod = 50 * time.Second

const frontProxyUser = "front-proxy-client"

// kubeControllers are those that machines, drains and scaling meet. The rest need a real network or disks.
var kubeControllers = []string{
	"certificatesigningrequest-approving-controller", "certificatesigningrequest-signing-controller",
	"clusterrole-aggregation-controller", "daemonset-controller", "deployment-controller", "disruption-controller",
	"garbage-collector-controller", "horizontal-pod-autoscaler-controller", "job-controller", "namespace-controller",
	"node-lifecycle-controller", "persistentvolume-binder-controller", "persistentvolume-protection-controller",
	"persistentvolumeclaim-protection-controller", "pod-garbage-collector-controller", "replicaset-controller",
	"resourcequota-controller", "serviceaccount-controller", "statefulset-controller", "taint-eviction-controller",
	"token-cleaner-controller", "root-ca-certificate-publisher-controller", "resourceclaim-controller",
}

// auditPolicy records every write that Remuda's two servers ask for, and nothing else.
const auditPolicy = `apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [RequestReceived]
rules:
  - level: None
    resources: [{group: authentication.k8s.io}, {group: authorization.k8s.io}]
  - level: Metadata
    userGroups: ["system:serviceaccounts:remuda-system"]
    verbs: [create, update, patch, delete, deletecollection]
`

// Kubernetes' programs spend a good part of their start-up collecting garbage from a small heap.
var kubeEnv = []string{"GOGC=300"}

func (s *Sandbox) startEtcd(context.Context) error {
	return s.RunComponent(Etcd, Etcd, "--data-dir="+s.Path("etcd"), "--unsafe-no-fsync="+strconv.FormatBool(!s.options.SyncEtcd),
		"--client-url=http://"+s.Address(Etcd), "--peer-url=http://"+s.Address(peerOf(Etcd)))
}

func (s *Sandbox) startKubeAPIServer(ctx context.Context) error {
	hosts := []string{"kubernetes"}
	if s.hypervisor != nil {
		hosts = append(hosts, s.hypervisor.Gateway.String())
	}
	serving, err := s.ca.issue(KubeAPIServer, pkix.Name{CommonName: KubeAPIServer}, hosts...)
	if err != nil {
		return err
	}
	toKubelets, err := s.ca.issue("kubelet-client", pkix.Name{CommonName: "kube-apiserver-kubelet-client", Organization: []string{user.SystemPrivilegedGroup}})
	if err != nil {
		return err
	}
	// The front proxy has a CA of its own, or any client certificate could claim to speak for any user.
	proxyCA, err := loadOrCreateAuthority(keyPair(s.Path("pki", "front-proxy-ca")))
	if err != nil {
		return err
	}
	proxy, err := proxyCA.issue(frontProxyUser, pkix.Name{CommonName: frontProxyUser})
	if err != nil {
		return err
	}
	tokenKey, policy := s.Path("pki", "service-accounts.key"), s.Path("audit-policy.yaml")
	if _, _, err := keyutil.LoadOrGenerateKeyFile(tokenKey); err != nil {
		return err
	}
	if err := os.WriteFile(policy, []byte(auditPolicy), 0o644); err != nil {
		return err
	}
	if err := s.runKube(KubeAPIServer, kubebin.APIServer,
		"--etcd-servers=http://"+s.Address(Etcd),
		"--bind-address=127.0.0.1", "--advertise-address=127.0.0.1", "--endpoint-reconciler-type=none",
		"--secure-port="+strconv.Itoa(s.ports[KubeAPIServer]),
		"--tls-cert-file="+serving.cert(), "--tls-private-key-file="+serving.key(), "--client-ca-file="+s.ca.cert(),
		"--authorization-mode=Node,RBAC", "--enable-admission-plugins=NodeRestriction", "--enable-bootstrap-token-auth",
		"--kubelet-client-certificate="+toKubelets.cert(), "--kubelet-client-key="+toKubelets.key(),
		"--kubelet-certificate-authority="+s.ca.cert(), "--kubelet-preferred-address-types=InternalIP",
		"--service-cluster-ip-range=10.96.0.0/16", "--service-account-issuer=https://kubernetes.default.svc",
		"--service-account-key-file="+tokenKey, "--service-account-signing-key-file="+tokenKey,
		"--proxy-client-cert-file="+proxy.cert(), "--proxy-client-key-file="+proxy.key(),
		"--requestheader-client-ca-file="+proxyCA.cert(), "--requestheader-allowed-names="+frontProxyUser,
		"--requestheader-username-headers=X-Remote-User", "--requestheader-group-headers=X-Remote-Group",
		"--requestheader-extra-headers-prefix=X-Remote-Extra-",
		"--audit-policy-file="+policy, "--audit-log-path="+s.AuditLogPath(), "--audit-log-maxsize=200", "--audit-log-maxbackup=1",
	); err != nil {
		return err
	}
	return s.WaitReady(ctx, KubeAPIServer)
}

func (s *Sandbox) kubeAPIServerReady(ctx context.Context) error {
	if err := s.Kube.Discovery().RESTClient().Get().AbsPath("/readyz").Do(ctx).Error(); err != nil {
		return err
	}
	// Written a moment after the server is ready, and no aggregated server can authenticate without it.
	_, err := s.Kube.CoreV1().ConfigMaps(metav1.NamespaceSystem).Get(ctx, "extension-apiserver-authentication", metav1.GetOptions{})
	return err
}

// StartKubeControllers starts kube-controller-manager and kube-scheduler. It comes after Remuda's API
// is up, because the garbage collector and quota look for new kinds only every 30 seconds.
func (s *Sandbox) StartKubeControllers() error {
	common := []string{"--kubeconfig=" + s.Kubeconfig(), "--leader-elect=false", "--secure-port=0", "--kube-api-qps=500", "--kube-api-burst=1000"}
	grace := NodeGracePeriod
	if s.hypervisor != nil {
		grace = realNodeGracePeriod
	}
	return errors.Join(
		s.runKube(KubeControllerManager, kubebin.ControllerManager, append(common,
			"--controllers="+strings.Join(kubeControllers, ","),
			"--cluster-signing-cert-file="+s.ca.cert(), "--cluster-signing-key-file="+s.ca.key(), "--root-ca-file="+s.ca.cert(),
			"--node-monitor-grace-period="+grace.String(), "--node-monitor-period=2s",
			"--horizontal-pod-autoscaler-sync-period=3s")...),
		s.runKube(KubeScheduler, kubebin.Scheduler, common...),
	)
}

func (s *Sandbox) kubeControllersReady(ctx context.Context) error {
	_, err := s.Kube.CoreV1().ServiceAccounts(metav1.NamespaceDefault).Get(ctx, "default", metav1.GetOptions{})
	return err
}

func (s *Sandbox) runKube(name, program string, args ...string) error {
	return s.Processes.Run(process.Spec{Name: name, Command: append([]string{s.programs[program]}, args...), Env: kubeEnv})
}

// describeCluster adds what kubeadm would, and joining relies on.
func (s *Sandbox) describeCluster(ctx context.Context) error {
	clusterInfo, err := clientcmd.Write(clientcmdapi.Config{Clusters: map[string]*clientcmdapi.Cluster{"": s.clusterAt(s.joinAddress())}})
	if err != nil {
		return err
	}
	const renewal = "system:certificates.k8s.io:certificatesigningrequests:selfnodeclient"
	return s.Apply(ctx,
		&corev1.ConfigMap{
			ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespacePublic, Name: "cluster-info"},
			Data:       map[string]string{"kubeconfig": string(clusterInfo)},
		},
		&corev1.Service{
			ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceSystem, Name: "kube-dns"},
			Spec:       corev1.ServiceSpec{ClusterIP: "10.96.0.10", Ports: []corev1.ServicePort{{Port: 53, Protocol: corev1.ProtocolUDP}}},
		},
		&rbacv1.ClusterRoleBinding{
			ObjectMeta: metav1.ObjectMeta{Name: "sandbox:node-certificate-renewal"},
			RoleRef:    rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "ClusterRole", Name: renewal},
			Subjects:   []rbacv1.Subject{{APIGroup: rbacv1.GroupName, Kind: rbacv1.GroupKind, Name: user.NodesGroup}},
		},
	)
}
