package csr

import (
	"crypto/ed25519"
	"crypto/x509"
	"crypto/x509/pkix"
	"net"
	"net/netip"
	"strings"
	"testing"

	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	certutil "k8s.io/client-go/util/cert"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

func requestFor(t *testing.T, node string, usage certificatesv1.KeyUsage, names ...string) *request {
	t.Helper()
	template := &x509.CertificateRequest{Subject: pkix.Name{CommonName: nodeUserPrefix + node, Organization: []string{nodesGroup}}}
	for _, name := range names {
		if ip := net.ParseIP(name); ip != nil {
			template.IPAddresses = append(template.IPAddresses, ip)
		} else {
			template.DNSNames = append(template.DNSNames, name)
		}
	}
	pem, err := certutil.MakeCSRFromTemplate(ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize)), template)
	if err != nil {
		t.Fatal(err)
	}
	return &request{Spec: certificatesv1.CertificateSigningRequestSpec{Request: pem, Groups: []string{nodesGroup}, Usages: []certificatesv1.KeyUsage{usage}}}
}

func wantRejection(t *testing.T, what string, err error, want string) {
	t.Helper()
	if (err == nil) != (want == "") || (err != nil && !strings.Contains(err.Error(), want)) {
		t.Errorf("%s: got %v, want %q", what, err, want)
	}
}

func TestWhatTheCloudReportsIsNotEnoughForAServingCertificate(t *testing.T) {
	balanced := func(ingress ...corev1.LoadBalancerIngress) *corev1.Service {
		return &corev1.Service{Status: corev1.ServiceStatus{LoadBalancer: corev1.LoadBalancerStatus{Ingress: ingress}}}
	}
	cluster := clusterAddresses{
		settings:      v1beta1.JoinSettings{APIServerURL: "https://API.example:6443", NodeAddressRanges: []string{"10.0.0.0/8", "2001:db8::/32"}},
		apiServers:    []string{"10.0.0.1"},
		serviceRanges: []netip.Prefix{netip.MustParsePrefix("10.96.0.0/16")},
		services: []*corev1.Service{
			{ObjectMeta: metav1.ObjectMeta{Name: "db", Namespace: "shop"}, Spec: corev1.ServiceSpec{ClusterIPs: []string{"10.97.0.1"}}},
			balanced(corev1.LoadBalancerIngress{IP: "10.0.0.80"}, corev1.LoadBalancerIngress{Hostname: "shop.example"}),
			balanced(corev1.LoadBalancerIngress{IP: "10.0.0.5"}, corev1.LoadBalancerIngress{IP: "2001:db8::6"}),
		},
		machineOf: func(string) *v1beta1.Machine { return nil },
		nodes: []*corev1.Node{
			{ObjectMeta: metav1.ObjectMeta{Name: "own"}, Status: corev1.NodeStatus{Addresses: []corev1.NodeAddress{{Address: "10.0.0.5"}}}},
			{ObjectMeta: metav1.ObjectMeta{Name: "other"}, Status: corev1.NodeStatus{Addresses: []corev1.NodeAddress{{Address: "2001:DB8:0::6"}}}},
		},
	}
	machine := func(address string) *v1beta1.Machine {
		return &v1beta1.Machine{Status: v1beta1.MachineStatus{NodeRef: &v1beta1.NodeReference{Name: "own"}, Addresses: []corev1.NodeAddress{{Address: address}}}}
	}
	for name, want := range map[string]string{
		"10.0.0.5": "", "2001:db8::5": "", "Own.Example.": "",
		"10.0.0.1": "the API server", "api.example": "the API server",
		"10.96.3.4": "Services", "kubernetes": "Services", "kubernetes.default.svc": "Services", "a.b.svc.cluster.local": "Services",
		"10.97.0.1": "a Service", "db.shop": "a Service", "10.0.0.80": "a Service", "shop.example": "a Service",
		"other": "the Node other", "2001:db8::6": "the Node other",
		"127.0.0.1": "every host", "localhost": "every host", "*.example": "not a host name", "192.0.2.1": "nodeAddressRanges",
	} {
		wantRejection(t, name, checkServing(requestFor(t, "own", certificatesv1.UsageServerAuth, "own", name), machine(name), cluster), want)
	}

	m := machine("10.0.0.1")
	m.Spec.Role = v1beta1.RoleControlPlane
	wantRejection(t, "a control-plane machine", checkServing(requestFor(t, "own", certificatesv1.UsageServerAuth, "10.0.0.1"), m, cluster), "")
	wantRejection(t, "an unreported address", checkServing(requestFor(t, "own", certificatesv1.UsageServerAuth, "10.0.0.9"), m, cluster), "does not report")
	wantRejection(t, "another's subject", checkServing(requestFor(t, "other", certificatesv1.UsageServerAuth, "10.0.0.1"), m, cluster), "subject")
	wantRejection(t, "a client's usage", checkServing(requestFor(t, "own", certificatesv1.UsageClientAuth, "10.0.0.1"), m, cluster), "usages")
}

func TestAClientCertificateIsOnlyForAMachineThatIsOnItsWay(t *testing.T) {
	for want, edit := range map[string]func(*v1beta1.Machine){
		"":               func(*v1beta1.Machine) {},
		"subject":        func(m *v1beta1.Machine) { m.Spec.InstanceName = "other" },
		"joined already": func(m *v1beta1.Machine) { m.Status.NodeRef = &v1beta1.NodeReference{} },
		"has failed":     func(m *v1beta1.Machine) { m.Status.FailureReason = v1beta1.ReasonInstanceVanished },
		"being deleted":  func(m *v1beta1.Machine) { m.DeletionTimestamp = &metav1.Time{} },
	} {
		m := &v1beta1.Machine{Spec: v1beta1.MachineSpec{InstanceName: "own"}}
		edit(m)
		wantRejection(t, "a Machine", checkClient(requestFor(t, "own", certificatesv1.UsageClientAuth), m), want)
	}
	m := &v1beta1.Machine{Spec: v1beta1.MachineSpec{InstanceName: "own"}}
	wantRejection(t, "a name", checkClient(requestFor(t, "own", certificatesv1.UsageClientAuth, "own"), m), "no names")
}
