package guest

import (
	"context"
	"crypto/x509/pkix"
	"errors"
	"io/fs"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"time"

	certificatesv1 "k8s.io/api/certificates/v1"
	"k8s.io/apimachinery/pkg/runtime"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	certutil "k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/certificate/csr"
	"k8s.io/client-go/util/keyutil"
)

// certificateTimeout is how long a request may go unanswered before the kubelet makes another.
const certificateTimeout = 5 * time.Minute

// authenticate gives the kubelet its client: with the certificate on its disk after a restart, and
// otherwise with one that it asks for with the bootstrap token.
func (g *guest) authenticate(ctx context.Context) error {
	path := g.diskPath("client.pem")
	pem, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		if pem, err = g.requestClientCertificate(ctx); err == nil {
			err = keyutil.WriteKey(path, pem)
		}
	}
	if err != nil {
		return err
	}
	config := rest.CopyConfig(g.server)
	config.CertData, config.KeyData = pem, pem
	g.client, err = connect(ctx, config)
	return err
}

func (g *guest) requestClientCertificate(ctx context.Context) ([]byte, error) {
	config, err := clientcmd.RESTConfigFromKubeConfig(g.args.BootstrapKubeconfig)
	if err != nil {
		return nil, err
	}
	ctx, disconnect := context.WithCancel(ctx)
	defer disconnect()
	client, err := g.connectAsTold(ctx, config)
	if err != nil {
		return nil, err
	}
	return g.request(ctx, client, certificatesv1.KubeAPIServerClientKubeletSignerName, certificatesv1.UsageClientAuth, nil, nil)
}

// connectAsTold connects to the API server that the user data names.
func (g *guest) connectAsTold(ctx context.Context, config *rest.Config) (kubernetes.Interface, error) {
	if config.Host == g.Alias {
		config.Host = g.server.Host
	}
	// A user may point FleetConfig anywhere, but a simulated machine has no network beyond the sandbox.
	if server, err := url.Parse(config.Host); err != nil || (server.Hostname() != "localhost" && !net.ParseIP(server.Hostname()).IsLoopback()) {
		return nil, errors.New("the user data names the API server " + config.Host + ", and a simulated kubelet reaches only loopback")
	}
	return connect(ctx, config)
}

func (g *guest) requestServingCertificate(ctx context.Context) error {
	path := g.diskPath("serving.pem")
	if _, err := os.Stat(path); err == nil {
		return nil
	}
	var addresses []net.IP
	if address := net.ParseIP(g.instance.Address); address != nil {
		addresses = append(addresses, address)
	}
	pem, err := g.request(ctx, g.client, certificatesv1.KubeletServingSignerName, certificatesv1.UsageServerAuth, []string{g.args.NodeName}, addresses)
	if err != nil {
		return err
	}
	return keyutil.WriteKey(path, pem)
}

// request returns a signed certificate followed by its key.
func (g *guest) request(ctx context.Context, client kubernetes.Interface, signer string, usage certificatesv1.KeyUsage, names []string, addresses []net.IP) ([]byte, error) {
	keyPEM, err := keyutil.MakeEllipticPrivateKeyPEM()
	if err != nil {
		return nil, err
	}
	key, err := keyutil.ParsePrivateKeyPEM(keyPEM)
	if err != nil {
		return nil, err
	}
	subject := &pkix.Name{CommonName: "system:node:" + g.args.NodeName, Organization: []string{user.NodesGroup}}
	request, err := certutil.MakeCSR(key, subject, names, addresses)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, certificateTimeout)
	defer cancel()
	usages := []certificatesv1.KeyUsage{certificatesv1.UsageDigitalSignature, usage}
	name, uid, err := csr.RequestCertificateWithContext(ctx, client, request, "", signer, nil, usages, key)
	if err != nil {
		return nil, err
	}
	certificate, err := csr.WaitForCertificate(ctx, client, name, uid)
	return append(certificate, keyPEM...), err
}

func (g *guest) diskPath(name string) string {
	return filepath.Join(g.disks, url.PathEscape(g.instance.ID)+"-"+name)
}

// connect returns a client with a connection of its own, which is closed when the context ends.
func connect(ctx context.Context, config *rest.Config) (kubernetes.Interface, error) {
	config.ContentType = runtime.ContentTypeProtobuf
	config.Dial = (&net.Dialer{}).DialContext
	config.UserAgent = "simulated-kubelet"
	config.QPS = -1
	httpClient, err := rest.HTTPClientFor(config)
	if err != nil {
		return nil, err
	}
	context.AfterFunc(ctx, func() { utilnet.CloseIdleConnectionsFor(httpClient.Transport) })
	return kubernetes.NewForConfigAndClient(config, httpClient)
}
