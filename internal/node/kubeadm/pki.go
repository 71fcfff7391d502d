package kubeadm

import (
	"bytes"
	"crypto"
	"crypto/aes"
	"crypto/cipher"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	certutil "k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"
)

// CertsSecretName is the Secret in kube-system from which kubeadm downloads the PKI.
const CertsSecretName = "kubeadm-certs"

// PKI is the certificates and keys that all control-plane machines share, under kubeadm's names for them.
type PKI struct{ files map[string][]byte }

// ParsePKI checks that a Secret has every file that a join downloads, and that each key fits its certificate.
func ParsePKI(secret *corev1.Secret, externalEtcd bool) (*PKI, error) {
	pairs, names := []string{"ca", "front-proxy-ca", "etcd-ca"}, []string{"sa.key", "sa.pub"}
	if externalEtcd {
		pairs[2], names = "external-etcd", append(names, "external-etcd-ca.crt")
	}
	for _, pair := range pairs {
		names = append(names, pair+".crt", pair+".key")
	}
	pki := &PKI{files: map[string][]byte{}}
	var missing []string
	for _, name := range names {
		if pki.files[name] = secret.Data[name]; len(secret.Data[name]) == 0 {
			missing = append(missing, name)
		}
	}
	if len(missing) > 0 {
		return nil, unusable("the Secret %s/%s lacks %s; copy them from a control-plane machine", secret.Namespace, secret.Name, strings.Join(missing, ", "))
	}
	for _, pair := range pairs {
		// The library's error may quote the input.
		if _, err := pki.pair(pair); err != nil {
			return nil, unusable("%[1]s.crt and %[1]s.key in the Secret %s/%s are not a certificate and its key", pair, secret.Namespace, secret.Name)
		}
	}
	if !pki.serviceAccountKeysFit() {
		return nil, unusable("sa.pub and sa.key in the Secret %s/%s are not a pair of keys", secret.Namespace, secret.Name)
	}
	return pki, nil
}

func (p *PKI) pair(name string) (tls.Certificate, error) {
	return tls.X509KeyPair(p.files[name+".crt"], p.files[name+".key"])
}

func (p *PKI) serviceAccountKeysFit() bool {
	private, _ := keyutil.ParsePrivateKeyPEM(p.files["sa.key"]) // nil if it is no key
	public, _ := keyutil.ParsePublicKeysPEM(p.files["sa.pub"])
	signer, ok := private.(crypto.Signer)
	return ok && slices.ContainsFunc(public, func(key any) bool {
		comparable, ok := key.(interface{ Equal(crypto.PublicKey) bool })
		return ok && comparable.Equal(signer.Public())
	})
}

// TrustedBy reports whether a bundle contains the PKI's cluster CA.
func (p *PKI) TrustedBy(bundle string) bool {
	ca, err := p.pair("ca")
	trusted, _ := certutil.ParseCertsPEM([]byte(bundle)) // a broken bundle trusts nothing
	return err == nil && slices.ContainsFunc(trusted, func(other *x509.Certificate) bool {
		return bytes.Equal(other.RawSubjectPublicKeyInfo, ca.Leaf.RawSubjectPublicKeyInfo)
	})
}

// APIServerTLS verifies any of the cluster's API servers, at whatever address.
func (p *PKI) APIServerTLS() *tls.Config {
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(p.files["ca.crt"])
	return &tls.Config{RootCAs: roots, ServerName: "kubernetes"}
}

// Seal encrypts the files as kubeadm's upload does: AES-256-GCM, with the nonce in front. The key is
// the same whenever the token is, so user data that was rendered before a crash still works, and only
// who has the CA's key already can derive it.
func (p *PKI) Seal(token string) (key []byte, sealed map[string][]byte, err error) {
	mac := hmac.New(sha256.New, p.files["ca.key"])
	mac.Write([]byte("certificate key for " + token))
	key = mac.Sum(nil)
	block, err := aes.NewCipher(key)
	if err != nil {
		return nil, nil, err
	}
	gcm, err := cipher.NewGCMWithRandomNonce(block)
	if err != nil {
		return nil, nil, err
	}
	sealed = map[string][]byte{}
	for name, file := range p.files {
		sealed[name] = gcm.Seal(nil, nil, file, nil)
	}
	return key, sealed, nil
}

// EtcdTLS returns what a client of the machines' own etcd connects with. Its certificate is good for an hour.
func (p *PKI) EtcdTLS(now time.Time) (*tls.Config, error) {
	ca, err := p.pair("etcd-ca")
	if err != nil {
		return nil, unusable("kubeadm-config names an external etcd; set spec.etcd.membership to Unmanaged")
	}
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	certificate, err := x509.CreateCertificate(rand.Reader, &x509.Certificate{
		Subject: pkix.Name{CommonName: "remuda"}, NotBefore: now.Add(-time.Hour), NotAfter: now.Add(time.Hour),
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth},
	}, ca.Leaf, key.Public(), ca.PrivateKey)
	if err != nil {
		return nil, fmt.Errorf("issuing a client certificate for etcd: %w", err)
	}
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(p.files["etcd-ca.crt"])
	return &tls.Config{RootCAs: roots, Certificates: []tls.Certificate{{Certificate: [][]byte{certificate}, PrivateKey: key}}}, nil
}
