package e2e

import (
	"crypto/x509/pkix"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"testing"
	"time"

	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	certutil "k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"

	"github.com/remuda-io/remuda/internal/node/bootstrap/userdata"
	"github.com/remuda-io/remuda/internal/node/join"
	"github.com/remuda-io/remuda/internal/provider/simulated"
	"github.com/remuda-io/remuda/internal/sandbox"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/test/harness"
)

// joiner is a Machine whose simulated kubelet is kept out, so that the test can take its kubelet's steps one by one.
type joiner struct {
	*harness.Fixture
	machine  *v1beta1.Machine
	instance simulated.Instance
	// token is a client with the bootstrap token of the instance's user data.
	token kubernetes.Interface
	stage userdata.FirstStage
}

func newJoiner(f *harness.Fixture, account harness.Account, name string) *joiner {
	f.T.Helper()
	f.Guests.KeepOut(func(m *v1beta1.Machine) bool { return m.Name == name })
	f.CreateMachine(name, account.Spec)
	j := &joiner{Fixture: f, machine: f.WaitMachine(name, "provisioned", func(m *v1beta1.Machine) bool { return m.Status.ProvisionedAt != nil })}
	instances, err := account.Cloud.Instances(f.Ctx)
	f.Must(err)
	j.instance = instances[slices.IndexFunc(instances, func(i simulated.Instance) bool { return i.Name == j.machine.Spec.InstanceName })]
	data, err := account.Cloud.UserData(f.Ctx, j.instance.ID)
	f.Must(err)
	files, err := userdata.Files(data)
	f.Must(err)
	config, err := clientcmd.RESTConfigFromKubeConfig(files[userdata.BootstrapKubeconfigPath])
	f.Must(err)
	config.QPS = -1
	j.token, j.stage = kubernetes.NewForConfigOrDie(config), userdata.ReadFirstStage(files)
	return j
}

// certificateRequest is a request that has been made, and its key.
type certificateRequest struct {
	*harness.Fixture
	name string
	key  []byte
}

// request asks for a node's client certificate, or with addresses for its serving certificate.
func (j *joiner) request(client kubernetes.Interface, node string, addresses ...string) certificateRequest {
	j.T.Helper()
	keyPEM, err := keyutil.MakeEllipticPrivateKeyPEM()
	j.Must(err)
	key, err := keyutil.ParsePrivateKeyPEM(keyPEM)
	j.Must(err)
	signer, usage := certificatesv1.KubeAPIServerClientKubeletSignerName, certificatesv1.UsageClientAuth
	var names []string
	var ips []net.IP
	for _, address := range addresses {
		signer, usage, names = certificatesv1.KubeletServingSignerName, certificatesv1.UsageServerAuth, []string{node}
		ips = append(ips, net.ParseIP(address))
	}
	pem, err := certutil.MakeCSR(key, &pkix.Name{CommonName: "system:node:" + node, Organization: []string{"system:nodes"}}, names, ips)
	j.Must(err)
	created, err := client.CertificatesV1().CertificateSigningRequests().Create(j.Ctx, &certificatesv1.CertificateSigningRequest{
		ObjectMeta: metav1.ObjectMeta{GenerateName: "csr-"},
		Spec:       certificatesv1.CertificateSigningRequestSpec{Request: pem, SignerName: signer, Usages: []certificatesv1.KeyUsage{certificatesv1.UsageDigitalSignature, usage}},
	}, metav1.CreateOptions{})
	j.Must(err)
	return certificateRequest{j.Fixture, created.Name, keyPEM}
}

func (r certificateRequest) status() certificatesv1.CertificateSigningRequestStatus {
	r.T.Helper()
	csr, err := r.Kube.CertificatesV1().CertificateSigningRequests().Get(r.Ctx, r.name, metav1.GetOptions{})
	r.Must(err)
	return csr.Status
}

// waitIssued returns a client with the certificate.
func (r certificateRequest) waitIssued() kubernetes.Interface {
	r.T.Helper()
	config := rest.AnonymousClientConfig(r.Config)
	r.Eventually("a certificate", func() error {
		status := r.status()
		if config.CertData, config.KeyData = status.Certificate, r.key; len(status.Certificate) == 0 {
			return fmt.Errorf("the request has %v", status.Conditions)
		}
		return nil
	})
	return kubernetes.NewForConfigOrDie(config)
}

func (r certificateRequest) waitDenied(why string) {
	r.T.Helper()
	var conditions []certificatesv1.CertificateSigningRequestCondition
	r.Eventually("a decision", func() error {
		if conditions = r.status().Conditions; len(conditions) == 0 {
			return errors.New("it is pending")
		}
		return nil
	})
	if conditions[0].Type != certificatesv1.CertificateDenied || !strings.Contains(conditions[0].Message, why) {
		r.T.Fatalf("the request has %v, want it denied because %s", conditions, why)
	}
}

// waitPending waits for the event that says why a request is not approved.
func (r certificateRequest) waitPending(why string) {
	r.T.Helper()
	waitEventSaying(r.Fixture, "ServingCertificatePending", r.name+": "+why)
	if conditions := r.status().Conditions; len(conditions) > 0 {
		r.T.Fatalf("the request has %v", conditions)
	}
}

func waitEventSaying(f *harness.Fixture, reason, words string) {
	f.T.Helper()
	f.Eventually("the event "+reason, func() error {
		events, err := f.Kube.CoreV1().Events(f.Namespace).List(f.Ctx, metav1.ListOptions{FieldSelector: "reason=" + reason})
		if err != nil {
			return err
		}
		var messages []string
		for _, event := range events.Items {
			messages = append(messages, event.Message)
		}
		if !strings.Contains(strings.Join(messages, "\n"), words) {
			return fmt.Errorf("none says %q: %q", words, messages)
		}
		return nil
	})
}

func (j *joiner) register(kubelet kubernetes.Interface) {
	j.T.Helper()
	_, err := kubelet.CoreV1().Nodes().Create(j.Ctx, &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: j.instance.Name}}, metav1.CreateOptions{})
	j.Must(err)
	j.WaitMachine(j.machine.Name, "linked", func(m *v1beta1.Machine) bool { return m.Status.NodeRef != nil })
}

// tokenExpiry returns the zero time for a Machine that has no token.
func tokenExpiry(f *harness.Fixture, m *v1beta1.Machine) time.Time {
	f.T.Helper()
	secret, err := f.Kube.CoreV1().Secrets(metav1.NamespaceSystem).Get(f.Ctx, join.TokenSecretName(m), metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return time.Time{}
	}
	f.Must(err)
	expiry, err := time.Parse(time.RFC3339, string(secret.Data["expiration"]))
	f.Must(err)
	return expiry
}

func TestATokenIsGoodForOneCertificateInItsOwnNameUntilItsMachineJoinsOrIsDeleted(t *testing.T) {
	f := harness.New(t)
	account := f.NewAccount("simulated")
	one, other := newJoiner(f, account, "one"), newJoiner(f, account, "other")

	one.request(one.token, other.instance.Name).waitDenied("the subject is not")
	kubelet := one.request(one.token, one.instance.Name).waitIssued()
	one.request(one.token, one.instance.Name).waitDenied("used already")
	if tokenExpiry(f, one.machine).IsZero() {
		t.Fatal("the token was deleted before the Node came")
	}
	one.register(kubelet)
	if !tokenExpiry(f, one.machine).IsZero() {
		t.Error("the token outlived the join")
	}

	registerNode(f, other.instance.Name, "simulated://earlier/instance", nil)
	f.WaitMachine("other", "the stale Node", conditionSays(v1beta1.ConditionJoined, "ProviderIDMismatch"))
	other.request(other.token, other.instance.Name).waitDenied("a Node of that name exists")
	f.Must(f.Machines().Delete(f.Ctx, "other", metav1.DeleteOptions{}))
	f.WaitGone("other")
	if !tokenExpiry(f, other.machine).IsZero() {
		t.Error("the token outlived its Machine")
	}
}

func TestServingCertificatesWaitForTheLinkAndTheCloudAndRenewalsWork(t *testing.T) {
	f := harness.New(t)
	account := f.NewAccount("simulated", func(account *v1beta1.CloudAccount, _ *corev1.Secret) {
		account.Spec.Limits.ListInterval = &v1beta1.Duration{Duration: 5 * time.Second}
	})
	j := newJoiner(f, account, "one")
	node, own := j.instance.Name, j.instance.Addresses[0].Address
	kubelet := j.request(j.token, node).waitIssued()

	early := j.request(kubelet, node, own)
	j.register(kubelet)
	early.waitIssued()

	const late, clusterDNS, taken = "203.0.113.31", "10.96.0.10", "203.0.113.32"
	unlisted := j.request(kubelet, node, own, late)
	unlisted.waitPending(`the cloud does not report "` + late)
	neighbour := registerNode(f, f.Namespace, "", []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: taken}})
	addresses := j.instance.Addresses
	for _, address := range []string{late, clusterDNS, taken} {
		addresses = append(addresses, corev1.NodeAddress{Type: corev1.NodeExternalIP, Address: address})
	}
	f.Must(account.Cloud.SetAddresses(f.Ctx, j.instance.ID, addresses))
	unlisted.waitIssued()

	j.request(kubelet, node, clusterDNS).waitPending(`"` + clusterDNS + `" belongs to`)
	contested := j.request(kubelet, node, taken)
	contested.waitPending(`"` + taken + `" belongs to the Node ` + neighbour.Name)
	f.Must(f.Kube.CoreV1().Nodes().Delete(f.Ctx, neighbour.Name, metav1.DeleteOptions{}))
	contested.waitIssued()

	renewed := j.request(kubelet, node).waitIssued()
	j.request(renewed, node, own).waitIssued()
}

func TestATokenIsMintedLateExtendedThroughARestartAndEndedAtItsLimit(t *testing.T) {
	f := harness.Serial(t)
	setLifetimes := func(lifetimes string) {
		f.Kubectl("patch", "fleetconfig", "default", "--type=merge", "-p", `{"spec":{"join":`+lifetimes+`}}`)
	}
	setLifetimes(`{"tokenTTL":"24s"}`)
	t.Cleanup(func() { setLifetimes(`{"tokenTTL":null,"tokenLimit":null}`) })

	paused := f.NewAccount("simulated", func(account *v1beta1.CloudAccount, _ *corev1.Secret) { account.Spec.Paused = true })
	f.CreateMachine("paused", paused.Spec)
	if m := f.WaitMachine("paused", "paused", conditionSays(v1beta1.ConditionInstanceReady, v1beta1.ReasonPaused)); !tokenExpiry(f, m).IsZero() {
		t.Error("a Machine that cannot be created yet has a token")
	}

	account := f.NewAccount("simulated")
	slow := newJoiner(f, account, "slow")
	first := tokenExpiry(f, slow.machine)
	if left := time.Until(first); left <= 0 || left > 30*time.Second {
		t.Fatalf("the token lasts for %v", left)
	}
	f.Kill(sandbox.ControllerManager)
	lost, never := newJoiner(f, account, "lost"), newJoiner(f, account, "never")
	f.Kubectl("delete", "secret", "-n", metav1.NamespaceSystem, join.TokenSecretName(lost.machine))
	f.WaitMachine("lost", "the loss", conditionSays(v1beta1.ConditionJoined, v1beta1.ReasonTokenLost, "delete the Machine"))

	f.Eventually("the slow Machine's token to be extended", func() error {
		if expiry := tokenExpiry(f, slow.machine); !expiry.After(first) {
			return fmt.Errorf("it expires at %v", expiry)
		}
		return nil
	})
	time.Sleep(time.Until(first.Add(time.Second)))
	slow.register(slow.request(slow.token, slow.instance.Name).waitIssued())

	setLifetimes(`{"tokenLimit":"10s"}`)
	f.WaitMachine("never", "the limit", conditionSays(v1beta1.ConditionJoined, v1beta1.ReasonTokenExpired, "10s"))
	if !tokenExpiry(f, never.machine).IsZero() {
		t.Error("the token outlived its limit")
	}
}

func TestTenantsGetNoTokenWhileTheClusterApprovesEveryBootstrapper(t *testing.T) {
	f := harness.Serial(t)
	waitWarning := func(want metav1.ConditionStatus, naming string) {
		f.Eventually(fmt.Sprint("the warning to be ", want), func() error {
			config, err := f.Remuda.MachineV1beta1().FleetConfigs().Get(f.Ctx, v1beta1.FleetConfigName, metav1.GetOptions{})
			if err != nil {
				return err
			}
			if got := meta.FindStatusCondition(config.Status.Conditions, v1beta1.ConditionBootstrapAutoApproved); got == nil || got.Status != want || !strings.Contains(got.Message, naming) {
				return fmt.Errorf("it is %v", got)
			}
			return nil
		})
	}
	unbind := func() { f.Kubectl("delete", "clusterrolebinding", f.Namespace, "--ignore-not-found") }
	t.Cleanup(unbind)
	f.Kubectl("create", "clusterrolebinding", f.Namespace, "--group=system:bootstrappers", "--clusterrole=system:certificates.k8s.io:certificatesigningrequests:nodeclient")
	waitWarning(metav1.ConditionTrue, f.Namespace)
	f.CreateMachine("one", f.SimulatedSpec())
	if m := f.WaitMachine("one", "to wait", conditionSays(v1beta1.ConditionInstanceReady, v1beta1.ReasonTokenWithheld)); !tokenExpiry(f, m).IsZero() {
		t.Error("the Machine has a token")
	}
	f.SetJoinSettings(v1beta1.JoinSettings{BootstrapAutoApproval: v1beta1.AutoApprovalAccept})
	f.WaitRunning(1)
	f.Kubectl("patch", "fleetconfig", "default", "--type=merge", "-p", `{"spec":{"join":{"bootstrapAutoApproval":null}}}`)
	unbind()
	waitWarning(metav1.ConditionFalse, "its own node name")
}

// report posts what the boot script would.
func (j *joiner) report(client kubernetes.Interface, step string, failure string) error {
	body, err := json.Marshal(v1beta1.BootReportRequest{
		TypeMeta: metav1.TypeMeta{APIVersion: v1beta1.SchemeGroupVersion.String(), Kind: "BootReportRequest"}, Step: step, Failed: failure != "", Output: []byte(failure),
	})
	j.Must(err)
	return client.Discovery().RESTClient().Post().AbsPath("apis", v1beta1.SchemeGroupVersion.String(), "namespaces", j.Namespace, "machines", j.machine.Name, "bootreport").
		SetHeader("Content-Type", "application/json").Body(body).MaxRetries(0).Do(j.Ctx).Error()
}

func TestABootReportShowsOnItsOwnMachineWithinLimits(t *testing.T) {
	f := harness.New(t)
	account := f.NewAccount("simulated")
	j, other := newJoiner(f, account, "one"), newJoiner(f, account, "other")

	f.Must(j.report(j.token, "install-containerd", strings.Repeat("progress\n", 1000)+"using https://me:hunter2@mirror.example\ncould not resolve the mirror\n"))
	m := f.WaitMachine("one", "the cause", conditionSays(v1beta1.ConditionJoined, v1beta1.ReasonBootFailed, "failed at install-containerd: ", "could not resolve the mirror"))
	if described := f.Kubectl("describe", "machine", "one"); !strings.Contains(described, "failed at install-containerd: ") || strings.Contains(described, "hunter2") || len(m.Status.Boot.Output) > 2048 {
		t.Errorf("with %d bytes of output, kubectl shows:\n%s", len(m.Status.Boot.Output), described)
	}
	f.Must(j.report(j.token, "install-kubelet", ""))
	f.WaitMachine("one", "the failure to clear", conditionSays(v1beta1.ConditionJoined, v1beta1.ReasonWaitingForNode))

	for who, client := range map[string]kubernetes.Interface{"another Machine": other.token, "an administrator": f.Kube} {
		if err := j.report(client, "join", ""); !apierrors.IsForbidden(err) {
			t.Errorf("a report from %s returned %v", who, err)
		}
	}
	for what, err := range map[string]error{"much output": j.report(j.token, "join", strings.Repeat("x", 20<<10)), "a bad step": j.report(j.token, "Not a step", "")} {
		if !apierrors.IsInvalid(err) {
			t.Errorf("a report with %s returned %v", what, err)
		}
	}

	var err error
	for i := 0; i < 100 && err == nil; i++ {
		err = j.report(j.token, "join", "the kubelet has not registered")
	}
	if !apierrors.IsTooManyRequests(err) {
		t.Errorf("a hundred reports ended with %v", err)
	}
	f.Must(other.report(other.token, "join", ""))

	j.register(j.request(j.token, j.instance.Name).waitIssued())
	if boot := f.WaitMachine("one", "linked", conditionSays(v1beta1.ConditionJoined, "Linked")).Status.Boot; boot != nil {
		t.Errorf("after the join, the Machine still shows %+v", boot)
	}
}
