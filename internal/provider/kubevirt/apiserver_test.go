package kubevirt

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"go.etcd.io/etcd/server/v3/embed"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"
	"sigs.k8s.io/yaml"

	"github.com/remuda-io/remuda/internal/provider/internal/restapi"
	"github.com/remuda-io/remuda/internal/sandbox/kubebin"
	"github.com/remuda-io/remuda/internal/sandbox/process"
	"github.com/remuda-io/remuda/test/testenv"
)

const adminToken, remudaToken = "admin-token", "remuda-token"

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// apiServer is a real kube-apiserver that serves KubeVirt's kinds. Nothing acts on them.
type apiServer struct {
	admin     *restapi.API
	transport *http.Transport
	// serving is its certificate. It trusts client, with clientKey, as the user remuda.
	serving, client, clientKey []byte
}

func startAPIServer(t *testing.T) *apiServer {
	dir, log := t.TempDir(), slog.New(slog.DiscardHandler)
	programs, err := kubebin.Find(t.Context(), "", "", log)
	check(t, err)

	config := embed.NewConfig()
	anyPort := []url.URL{{Scheme: "http", Host: "127.0.0.1:0"}}
	config.Dir, config.ListenClientUrls, config.ListenPeerUrls = filepath.Join(dir, "etcd"), anyPort, anyPort
	config.UnsafeNoFsync, config.LogLevel, config.EnableGRPCGateway, config.TickMs, config.ElectionMs = true, "fatal", false, 50, 250
	etcd, err := embed.StartEtcd(config)
	check(t, err)
	t.Cleanup(etcd.Close)

	s := &apiServer{}
	var key []byte
	s.serving, key, err = cert.GenerateSelfSignedCertKey("127.0.0.1", nil, nil)
	check(t, err)
	s.client, s.clientKey = clientCertificate(t)
	file := func(name string, content []byte) string {
		check(t, os.WriteFile(filepath.Join(dir, name), content, 0o600))
		return filepath.Join(dir, name)
	}
	port := testenv.FreePort(t)
	supervisor, err := process.NewSupervisor(dir, log)
	check(t, err)
	t.Cleanup(supervisor.StopAll)
	check(t, supervisor.Run(process.Spec{Name: kubebin.APIServer, Command: []string{
		programs[kubebin.APIServer],
		"--etcd-servers=http://" + etcd.Clients[0].Addr().String(),
		"--bind-address=127.0.0.1", "--advertise-address=127.0.0.1", "--endpoint-reconciler-type=none", "--service-cluster-ip-range=10.96.0.0/24",
		fmt.Sprint("--secure-port=", port),
		"--tls-cert-file=" + file("tls.crt", s.serving), "--tls-private-key-file=" + file("tls.key", key), "--client-ca-file=" + file("client.crt", s.client),
		"--service-account-issuer=https://kubernetes.default.svc", "--service-account-key-file=" + file("sa.key", key), "--service-account-signing-key-file=" + file("sa.key", key),
		"--token-auth-file=" + file("tokens", []byte(adminToken+",admin,1,system:masters\n"+remudaToken+",remuda,2\n")),
		"--authorization-mode=RBAC", "--enable-admission-plugins=OwnerReferencesPermissionEnforcement",
	}}))

	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(s.serving)
	s.transport = &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}, MaxIdleConnsPerHost: 16}
	t.Cleanup(s.transport.CloseIdleConnections)
	s.admin = &restapi.API{
		HTTP: &http.Client{Transport: s.transport}, Base: fmt.Sprint("https://127.0.0.1:", port),
		Header: http.Header{"Authorization": {"Bearer " + adminToken}}, Explain: explain,
	}
	s.await(t, s.admin, "/readyz")
	s.installKinds(t)
	return s
}

func clientCertificate(t *testing.T) (certificate, key []byte) {
	signer, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	check(t, err)
	self, err := cert.NewSelfSignedCACert(cert.Config{CommonName: "remuda"}, signer)
	check(t, err)
	certificate, err = cert.EncodeCertificates(self)
	check(t, err)
	key, err = keyutil.MarshalPrivateKeyToPEM(signer)
	check(t, err)
	return certificate, key
}

func (s *apiServer) await(t *testing.T, as *restapi.API, path string) {
	t.Helper()
	var last error
	if wait.PollUntilContextTimeout(t.Context(), 20*time.Millisecond, 3*time.Minute, true, func(ctx context.Context) (bool, error) {
		last = as.JSON(ctx, http.MethodGet, path, nil, nil)
		return last == nil, nil
	}) != nil {
		t.Fatalf("%s: %v", path, last)
	}
}

func (s *apiServer) create(t *testing.T, path, manifest string) {
	t.Helper()
	body, err := yaml.YAMLToJSON([]byte(manifest))
	check(t, err)
	check(t, s.admin.JSON(t.Context(), http.MethodPost, path, json.RawMessage(body), nil))
}

func (s *apiServer) installKinds(t *testing.T) {
	kinds := []struct{ group, version, kind, scope string }{
		{"kubevirt.io", "v1", "VirtualMachine", "Namespaced"},
		{"kubevirt.io", "v1", "VirtualMachineInstance", "Namespaced"},
		{"cdi.kubevirt.io", "v1beta1", "DataVolume", "Namespaced"},
		{"cdi.kubevirt.io", "v1beta1", "DataSource", "Namespaced"},
		{"instancetype.kubevirt.io", "v1beta1", "VirtualMachineClusterInstancetype", "Cluster"},
	}
	for _, k := range kinds {
		s.create(t, "/apis/apiextensions.k8s.io/v1/customresourcedefinitions", fmt.Sprintf(`
metadata: {name: %[5]s.%[1]s}
spec:
  group: %[1]s
  scope: %[4]s
  names: {kind: %[3]s, plural: %[5]s}
  versions: [{name: %[2]s, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]`,
			k.group, k.version, k.kind, k.scope, strings.ToLower(k.kind)+"s"))
	}
	for _, k := range kinds {
		s.await(t, s.admin, "/apis/"+k.group+"/"+k.version+"/"+strings.ToLower(k.kind)+"s")
	}
	s.create(t, instancetypeAPI+"/virtualmachineclusterinstancetypes",
		`{apiVersion: instancetype.kubevirt.io/v1beta1, kind: VirtualMachineClusterInstancetype, metadata: {name: u1.large}, spec: {cpu: {guest: 2}, memory: {guest: 8Gi}}}`)
	s.create(t, coreAPI+"/namespaces", `metadata: {name: images}`)
	s.create(t, "/apis/cdi.kubevirt.io/v1beta1/namespaces/images/datasources", `{apiVersion: cdi.kubevirt.io/v1beta1, kind: DataSource, metadata: {name: ubuntu}}`)

	// The provider gets just the rights that its page lists.
	page, err := os.ReadFile("../../../docs/providers/kubeVirt.md")
	check(t, err)
	role := regexp.MustCompile("(?s)```yaml\n(.*?)```").FindSubmatch(page)
	s.create(t, "/apis/rbac.authorization.k8s.io/v1/clusterroles", string(role[1]))
	s.create(t, "/apis/rbac.authorization.k8s.io/v1/clusterrolebindings",
		`{metadata: {name: remuda}, roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: remuda}, subjects: [{kind: User, name: remuda}]}`)
	remuda := *s.admin
	remuda.Header = http.Header{"Authorization": {"Bearer " + remudaToken}}
	s.await(t, &remuda, virtAPI+"/virtualmachines")
}
