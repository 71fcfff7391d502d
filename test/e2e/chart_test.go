package e2e

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/remuda-io/remuda/artifacts"
	"github.com/remuda-io/remuda/internal/sandbox"
	"github.com/remuda-io/remuda/internal/sandbox/kubebin"
	"github.com/remuda-io/remuda/internal/sandbox/process"
	"github.com/remuda-io/remuda/internal/version"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/test/harness"
	"github.com/remuda-io/remuda/test/testenv"
)

const chartDir = "../../artifacts/chart"

func runHelm(t *testing.T, args ...string) (string, error) {
	t.Helper()
	var stderr strings.Builder
	command := exec.Command(testenv.Installed(t, kubebin.Helm), args...)
	command.Env, command.Stderr = append(command.Environ(), "HELM_CACHE_HOME="+t.TempDir()), &stderr
	output, err := command.Output()
	if err != nil {
		err = fmt.Errorf("helm %s: %w: %s%s", strings.Join(args, " "), err, output, stderr.String())
	}
	return string(output), err
}

func TestChartLintsAndEachVariantIsAccepted(t *testing.T) {
	f := harness.New(t)
	_, err := runHelm(t, "lint", "--strict", "--kube-version=1.31.0", chartDir)
	f.Must(err)
	const external = "storage.mode=external,storage.external.endpoints={https://etcd-1.example.com:2379,https://etcd-2.example.com:2379}"
	for values, want := range map[string][]string{
		"storage.embedded.storageClass=fast":            {`storageClassName: "fast"`, "replicas: 1", "type: Recreate"},
		"storage.embedded.existingClaim=mine":           {`claimName: "mine"`},
		"storage.embedded.node=cp-1":                    {"kind: PersistentVolume\n", `values: ["cp-1"]`, "maxUnavailable: 0\n"},
		external + ",storage.external.tlsSecret=client": {"replicas: 2", "2379,https://etcd-2", "--etcd-cafile", `secretName: "client"`},
		external + ",hostNetwork=true":                  {"hostNetwork: true", "maxSurge: 0", "enforce: privileged"},
		"controllerManager.replicas=0":                  {"replicas: 0"},
		"certManager.enabled=true":                      {"inject-ca-from", "--tls-cert-file", "isCA: true"},
		"monitoring.prometheus=true":                    {"kind: PodMonitor", "alert: RemudaOnHold", "credentials: {name: remuda-metrics"},
		"storage.embedded.hostPath=/data":               {"kind: DaemonSet", `path: "/data"`, "hostNetwork: true", "replicas: 2", "enforce: privileged"},
		"storage.embedded.members=3":                    {"kind: StatefulSet", "name: remuda-apiserver-2", "--store-peer-service", "enforce: restricted"},
		"monitoring.grafana=true":                       {`"title": "Remuda"`},
	} {
		manifest, err := runHelm(t, "template", "remuda", chartDir, "--kube-version=1.31.0", "--set", values)
		f.Must(err)
		for _, text := range want {
			if !strings.Contains(manifest, text) {
				t.Errorf("with %s, the manifest lacks %q", values, text)
			}
		}
		objects, err := artifacts.Decode(strings.NewReader(manifest))
		f.Must(err)
		for _, object := range objects {
			// The sandbox has its own Service and APIService, and no operator's kinds.
			if resource, ok := map[string]string{
				"Deployment": "deployments", "DaemonSet": "daemonsets", "StatefulSet": "statefulsets", "PersistentVolumeClaim": "persistentvolumeclaims", "PersistentVolume": "persistentvolumes",
				"PodDisruptionBudget": "poddisruptionbudgets", "ConfigMap": "configmaps",
			}[object.GetKind()]; ok {
				if _, err := f.Dynamic.Resource(object.GroupVersionKind().GroupVersion().WithResource(resource)).Namespace(object.GetNamespace()).
					Create(f.Ctx, object, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}, FieldValidation: metav1.FieldValidationStrict}); err != nil {
					t.Errorf("with %s: %v", values, err)
				}
			}
		}
	}
}

func TestChartRejectsValuesThatWouldLoseData(t *testing.T) {
	t.Parallel()
	for values, want := range map[string]string{
		"apiserver.replicas=2":  "needs storage.mode=external",
		"storage.mode=external": "needs storage.external.endpoints",
		"storage.external.endpoints={https://etcd.example.com:2379}":        "needs storage.mode=external",
		"storage.embedded.node=a,storage.embedded.storageClass=b":           "at most one",
		"storage.embedded.placement=nodes,storage.embedded.existingClaim=a": "placement=claims",
		"storage.embedded.members=3,storage.embedded.existingClaim=a":       "for one member",
		"storage.embedded.members=2":                                        "members",
		"storage.embedded.storageclass=misspelt":                            "storageclass",
	} {
		if _, err := runHelm(t, "template", "remuda", chartDir, "--kube-version=1.31.0", "--set", values); err == nil || !strings.Contains(strings.ReplaceAll(err.Error(), values, ""), want) {
			t.Errorf("with %s: %v, want an error with %q", values, err, want)
		}
	}
}

func TestHelmInstallsUnderRestrictedPodSecurityAndTheServersRunAsGiven(t *testing.T) {
	t.Parallel()
	f := harness.Private(t, sandbox.Options{NoRemuda: true})
	system := f.In(t, v1beta1.SystemNamespace)
	f.Must(f.Sandbox.StartKubeControllers())
	f.Kubectl("create", "namespace", system.Namespace)
	f.Kubectl("label", "namespace", system.Namespace, "pod-security.kubernetes.io/enforce=restricted")
	helm := func(args ...string) {
		t.Helper()
		_, err := runHelm(t, append(args, "--kubeconfig", f.Sandbox.Kubeconfig(), "--namespace", system.Namespace)...)
		f.Must(err)
	}
	rejected := func(want string, values string) {
		t.Helper()
		if _, err := runHelm(t, "install", "remuda", chartDir, "--set", values, "--kubeconfig", f.Sandbox.Kubeconfig(), "--namespace", system.Namespace); err == nil || !strings.Contains(err.Error(), want) {
			t.Fatalf("with %s, the install returned %v, want %q", values, err, want)
		}
	}
	rejected("enforces the restricted Pod Security level", "image.tag=v1")
	rejected("has no default StorageClass", "storage.embedded.placement=claims")
	rejected("correct storage.embedded.existingClaim", "storage.embedded.existingClaim=missing")
	rejected("correct storage.embedded.node", "storage.embedded.node=cp-1")
	f.Apply(`{apiVersion: v1, kind: Node, metadata: {name: cp-1, labels: {kubernetes.io/hostname: cp-1}}}`)
	f.Kubectl("label", "namespace", system.Namespace, "pod-security.kubernetes.io/enforce-")
	rejected("no Node has the label node-role.kubernetes.io/control-plane; set storage.embedded.placement=claims", "image.tag=v1")
	f.Kubectl("label", "namespace", system.Namespace, "pod-security.kubernetes.io/enforce=restricted")

	metricsPort := testenv.FreePort(f.T)
	values := fmt.Sprintf("apiserver.port=%d,controllerManager.port=%d,monitoring.port=%d,storage.embedded.node=cp-1", testenv.FreePort(f.T), testenv.FreePort(f.T), metricsPort)
	helm("install", "remuda", chartDir, "--set", values, "--values", auditAndEncryptionValues(system))
	expectRemediations := damageRoles(f)
	system.Kubectl("wait", "pvc/remuda-store", "--for=jsonpath={.status.phase}=Bound", "--timeout=100s")

	// There is no pod network here, and the aggregator reaches loopback only through an ExternalName.
	system.Kubectl("patch", "service", sandbox.ServiceName, "-p", `{"spec":{"type":"ExternalName","externalName":"localhost"}}`)
	runChartPod(system, sandbox.APIServer)
	f.Kubectl("wait", "apiservice/"+sandbox.APIServiceName, "--for=condition=Available", "--timeout=100s")
	if f.Kubectl("get", "apiservice", sandbox.APIServiceName, "-o", "jsonpath={.spec.insecureSkipTLSVerify}") != "" {
		t.Error("the aggregator does not check the server's certificate")
	}
	runChartPod(system, sandbox.ControllerManager)

	f.Must(f.Sandbox.CreateAccounts(f.Ctx))
	f.CreateSet("workers", 2, f.VSphereSpec())
	expectConfiguredAndJoined(f, f.WaitRunning(2))
	expectRemediations()
	expectMetricsNeedPermission(f, metricsPort)
	expectAuditedAndEncrypted(f)
	f.Kubectl("delete", "operatingsystemprofile/flatcar")
	f.Kubectl("wait", "operatingsystemprofile/flatcar", "--for=create", "--timeout=100s")
	f.Kubectl("wait", "fleetconfig/default", "--for=condition=Ready", "--timeout=100s")
	if reported := f.Kubectl("get", "fleetconfig/default", "-o", "jsonpath={.status.version}"); reported != version.String() {
		t.Errorf("the FleetConfig reports the version %q", reported)
	}

	// Helm removes their Deployments before their roles.
	f.Stop(sandbox.ControllerManager)
	f.Must(f.Sandbox.Processes.Stop(sandbox.APIServer, syscall.SIGTERM))
	expectEncryptedBackupLoads(system)
	helm("uninstall", "remuda")
	f.Kubectl("wait", "apiservice/"+sandbox.APIServiceName, "--for=delete", "--timeout=100s")
	for _, kept := range []string{"pvc/remuda-store", "pv/remuda-store", "configmap/remuda-installation"} {
		if deleted := system.Kubectl("get", kept, "-o", "jsonpath={.metadata.deletionTimestamp}"); deleted != "" {
			t.Errorf("%s is being deleted", kept)
		}
	}
	if vms := f.VMs(); len(vms) != 2 {
		t.Errorf("%d VMs are left after the uninstall, want 2", len(vms))
	}
}

// runChartPod plays the kubelet for a server's pod: it runs the pod's arguments, with a token of its
// service account and a folder for each volume, and waits for its probes.
func runChartPod(f *harness.Fixture, server string) {
	f.T.Helper()
	var pod corev1.Pod
	f.Eventually("Pod Security to admit the pod of "+server, func() error {
		pods, err := f.Kube.CoreV1().Pods(f.Namespace).List(f.Ctx, metav1.ListOptions{LabelSelector: "app.kubernetes.io/name=remuda-" + server})
		if err != nil || len(pods.Items) == 0 {
			return errors.Join(err, errors.New(f.Kubectl("get", "events")))
		}
		pod = pods.Items[0]
		return nil
	})
	container := pod.Spec.Containers[0]
	if !slices.Equal(container.Command, []string{"/remuda-" + server}) || !*container.SecurityContext.ReadOnlyRootFilesystem {
		f.T.Errorf("the container is %+v", container)
	}

	token, err := f.Kube.CoreV1().ServiceAccounts(f.Namespace).CreateToken(f.Ctx, pod.Spec.ServiceAccountName, &authenticationv1.TokenRequest{}, metav1.CreateOptions{})
	f.Must(err)
	config, err := clientcmd.LoadFromFile(f.Sandbox.Kubeconfig())
	f.Must(err)
	config.AuthInfos[config.Contexts[config.CurrentContext].AuthInfo] = &clientcmdapi.AuthInfo{Token: token.Status.Token}
	kubeconfig := f.Sandbox.Path(pod.Name + ".kubeconfig")
	f.Must(clientcmd.WriteToFile(*config, kubeconfig))

	for _, volume := range pod.Spec.Volumes {
		if volume.Secret == nil {
			continue
		}
		secret, err := f.Kube.CoreV1().Secrets(f.Namespace).Get(f.Ctx, volume.Secret.SecretName, metav1.GetOptions{})
		f.Must(errors.Join(err, os.MkdirAll(f.Sandbox.Path("volumes", volume.Name), 0o700)))
		for name, content := range secret.Data {
			f.Must(os.WriteFile(f.Sandbox.Path("volumes", volume.Name, name), content, 0o600))
		}
	}

	args := []string{"--kubeconfig=" + kubeconfig}
	if server == sandbox.APIServer {
		args = append(args, "--authentication-kubeconfig="+kubeconfig, "--authorization-kubeconfig="+kubeconfig, "--bind-address=127.0.0.1")
	}
	for _, arg := range container.Args {
		for _, mount := range container.VolumeMounts {
			arg = strings.Replace(arg, "="+mount.MountPath, "="+f.Sandbox.Path("volumes", mount.Name), 1)
		}
		args = append(args, strings.Replace(arg, "-address=:", "-address=127.0.0.1:", 1))
	}
	self, err := os.Executable()
	f.Must(err)
	// The sandbox's own grace would end with the chart's shutdown delay, before the last backup.
	f.Must(f.Sandbox.Processes.Run(process.Spec{
		Name: server, Command: append([]string{self, sandbox.ComponentArgument, server}, args...),
		Grace: time.Duration(*pod.Spec.TerminationGracePeriodSeconds) * time.Second,
	}))

	kubelet := &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true}, DisableKeepAlives: true}}
	for _, probe := range []*corev1.Probe{container.LivenessProbe, container.ReadinessProbe} {
		if probe.HTTPGet.Port.StrVal != container.Ports[0].Name {
			f.T.Fatalf("%s has no port %s", server, probe.HTTPGet.Port.StrVal)
		}
		url := fmt.Sprintf("%s://127.0.0.1:%d%s", strings.ToLower(string(probe.HTTPGet.Scheme)), container.Ports[0].ContainerPort, probe.HTTPGet.Path)
		f.Eventually(url, func() error {
			response, err := kubelet.Get(url)
			if err != nil {
				return fmt.Errorf("%w\n%s", err, f.Sandbox.Processes.LogTail(server, 10))
			}
			if _ = response.Body.Close(); response.StatusCode != http.StatusOK {
				return errors.New(response.Status)
			}
			return nil
		})
	}
}
