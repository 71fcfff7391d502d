package sandbox

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"errors"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"time"

	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	certutil "k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"
)

// keyPair is the path of a certificate and its key, without the extensions.
type keyPair string

func (p keyPair) cert() string { return string(p) + ".crt" }
func (p keyPair) key() string  { return string(p) + ".key" }

func (p keyPair) write(certificate []byte, key crypto.Signer) error {
	certPEM, err := certutil.EncodeCertificates(&x509.Certificate{Raw: certificate})
	if err != nil {
		return err
	}
	keyPEM, err := keyutil.MarshalPrivateKeyToPEM(key)
	if err != nil {
		return err
	}
	return errors.Join(keyutil.WriteKey(p.key(), keyPEM), certutil.WriteCert(p.cert(), certPEM))
}

// authority is a CA. It outlives a restart, because user data and kubeconfigs contain its certificate.
type authority struct {
	keyPair
	pem         []byte
	certificate *x509.Certificate
	signer      crypto.PrivateKey
}

// Elliptic-curve keys take microseconds to generate and to use, where RSA would take a second of start-up.
func newKey() (*ecdsa.PrivateKey, error) { return ecdsa.GenerateKey(elliptic.P256(), rand.Reader) }

func loadOrCreateAuthority(files keyPair) (*authority, error) {
	if _, err := os.Stat(files.cert()); errors.Is(err, fs.ErrNotExist) {
		key, err := newKey()
		if err != nil {
			return nil, err
		}
		config := certutil.Config{CommonName: "remuda-sandbox-" + filepath.Base(string(files)), NotBefore: time.Now().Add(-time.Hour)}
		certificate, err := certutil.NewSelfSignedCACert(config, key)
		if err != nil {
			return nil, err
		}
		if err := files.write(certificate.Raw, key); err != nil {
			return nil, err
		}
	}
	pair, err := tls.LoadX509KeyPair(files.cert(), files.key())
	if err != nil {
		return nil, err
	}
	pem, err := certutil.EncodeCertificates(pair.Leaf)
	return &authority{keyPair: files, pem: pem, certificate: pair.Leaf, signer: pair.PrivateKey}, err
}

// issue writes a certificate, next to the authority's own, that is good for a user and for a server on loopback.
func (a *authority) issue(name string, user pkix.Name, hosts ...string) (keyPair, error) {
	key, err := newKey()
	if err != nil {
		return "", err
	}
	names, addresses := []string{"localhost"}, []net.IP{net.IPv4(127, 0, 0, 1)}
	for _, host := range hosts {
		if address := net.ParseIP(host); address != nil {
			addresses = append(addresses, address)
		} else {
			names = append(names, host)
		}
	}
	certificate, err := x509.CreateCertificate(rand.Reader, &x509.Certificate{
		Subject:     user,
		DNSNames:    names,
		IPAddresses: addresses,
		NotBefore:   a.certificate.NotBefore,
		NotAfter:    a.certificate.NotAfter,
		KeyUsage:    x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth, x509.ExtKeyUsageServerAuth},
	}, a.certificate, key.Public(), a.signer)
	if err != nil {
		return "", err
	}
	files := keyPair(filepath.Join(filepath.Dir(string(a.keyPair)), name))
	return files, files.write(certificate, key)
}

// writeKubeconfig writes a self-contained kubeconfig for a user.
func (s *Sandbox) writeKubeconfig(path, name string, user pkix.Name) error {
	files, err := s.ca.issue(name+"-client", user)
	if err != nil {
		return err
	}
	const context = "remuda-sandbox"
	config := &clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{context: s.clusterAt(s.Address(KubeAPIServer))},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{name: {ClientCertificate: files.cert(), ClientKey: files.key()}},
		Contexts:       map[string]*clientcmdapi.Context{context: {Cluster: context, AuthInfo: name}},
		CurrentContext: context,
	}
	if err := clientcmdapi.FlattenConfig(config); err != nil {
		return err
	}
	return clientcmd.WriteToFile(*config, path)
}

func (s *Sandbox) clusterAt(address string) *clientcmdapi.Cluster {
	return &clientcmdapi.Cluster{Server: "https://" + address, CertificateAuthorityData: s.ca.pem}
}
