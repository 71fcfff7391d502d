package store

import (
	"bytes"
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"net"
	"net/url"
	"os"
	"strconv"
	"time"

	"go.etcd.io/etcd/client/pkg/v3/transport"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	certutil "k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

const (
	// PeerSecret contains the one certificate that every member shows and trusts. Deleting it replaces that.
	PeerSecret = "remuda-store-peers"
	// PeerName is the name in the certificate, which therefore serves at any address.
	PeerName = "remuda-store"

	peerCheckInterval = 10 * time.Second
)

// NewCertificate returns a self-signed certificate for both ends of a connection, and its key. It does not expire,
// since members that no longer trusted each other could not agree on another.
func NewCertificate() (cert, key []byte, err error) {
	private, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, nil, err
	}
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: PeerName}, DNSNames: []string{PeerName},
		NotBefore: time.Unix(0, 0), NotAfter: time.Date(9999, time.December, 31, 23, 59, 59, 0, time.UTC),
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, private.Public(), private)
	if err != nil {
		return nil, nil, err
	}
	key, err = keyutil.MarshalPrivateKeyToPEM(private)
	return pem.EncodeToMemory(&pem.Block{Type: certutil.CertificateBlockType, Bytes: der}), key, err
}

func (m *member) url() string {
	if m.peerURL == nil {
		return ""
	}
	return m.peerURL.String()
}

func (m *member) peerTLS() transport.TLSInfo {
	cert := m.path("run", corev1.TLSCertKey)
	return transport.TLSInfo{
		CertFile: cert, KeyFile: m.path("run", corev1.TLSPrivateKeyKey), TrustedCAFile: cert,
		ClientCertAuth: true, ServerName: PeerName, SkipClientSANVerify: true,
	}
}

// preparePeering finds the member's address, and puts the certificate where etcd reads it. A running member has to
// start again if that has changed.
func (m *member) preparePeering(ctx context.Context) error {
	if (m.PeerHost == "" && m.PeerService == "") || (m.etcd != nil && time.Since(m.peersCheckedAt) < peerCheckInterval) {
		return nil
	}
	host := m.PeerHost
	if host == "" {
		service, err := m.cluster.Services(v1beta1.SystemNamespace).Get(ctx, m.PeerService, metav1.GetOptions{})
		if err != nil {
			return fmt.Errorf("reading the member's Service: %w", err)
		}
		if host = service.Spec.ClusterIP; net.ParseIP(host) == nil {
			return fmt.Errorf("the Service %s has no cluster IP", m.PeerService)
		}
	}
	m.peerURL = &url.URL{Scheme: "https", Host: net.JoinHostPort(host, strconv.Itoa(m.PeerPort))}

	secret, err := m.peerSecret(ctx)
	if err != nil {
		return fmt.Errorf("the Secret %s: %w", PeerSecret, err)
	}
	for _, name := range []string{corev1.TLSCertKey, corev1.TLSPrivateKeyKey} {
		if written, _ := os.ReadFile(m.path("run", name)); bytes.Equal(written, secret.Data[name]) {
			continue
		}
		if m.etcd != nil {
			return fmt.Errorf("%w: the members' certificate has changed", ErrRestart)
		}
		if err := writeFile(m.path("run", name), secret.Data[name]); err != nil {
			return err
		}
	}
	m.peersCheckedAt = time.Now()
	return nil
}

func (m *member) peerSecret(ctx context.Context) (*corev1.Secret, error) {
	secrets := m.cluster.Secrets(v1beta1.SystemNamespace)
	secret, err := secrets.Get(ctx, PeerSecret, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		secret = &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: PeerSecret}, Type: corev1.SecretTypeTLS, Data: map[string][]byte{}}
		if secret.Data[corev1.TLSCertKey], secret.Data[corev1.TLSPrivateKeyKey], err = NewCertificate(); err == nil {
			secret, err = secrets.Create(ctx, secret, metav1.CreateOptions{})
		}
	}
	if err != nil {
		return nil, err
	}
	_, err = tls.X509KeyPair(secret.Data[corev1.TLSCertKey], secret.Data[corev1.TLSPrivateKeyKey])
	return secret, err
}
